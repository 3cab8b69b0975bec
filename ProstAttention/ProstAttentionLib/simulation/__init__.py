"""Simulated lesions and phantoms, for training and demonstration. They never count as accuracy."""
