"""Times the product and its baselines side by side."""
