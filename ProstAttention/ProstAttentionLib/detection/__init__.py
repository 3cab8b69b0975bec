"""From an exam to the gland and its candidate lesions."""
