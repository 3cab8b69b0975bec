"""Trains the classifiers that give second opinions. Only XmasNet needs torch."""
