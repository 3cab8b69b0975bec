"""Measures a model on a cohort: the paper's protocol, PI-CAI's, and what the product shows."""
