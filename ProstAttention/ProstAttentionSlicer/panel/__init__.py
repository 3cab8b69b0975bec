"""The module's panel, one file for each section. The logic raises errors; the panel shows them."""
