"""Measures the classifiers on labelled lesions."""
