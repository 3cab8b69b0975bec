"""The files that results are stored in."""
