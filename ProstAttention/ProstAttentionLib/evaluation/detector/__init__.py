"""Measures the gland's outline and the candidates against a cohort's labels."""
