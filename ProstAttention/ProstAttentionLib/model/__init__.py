"""A model folder: its networks, classifiers and measured curve."""
