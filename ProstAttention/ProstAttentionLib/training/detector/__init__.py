"""Trains the networks that find the gland and its lesions."""
