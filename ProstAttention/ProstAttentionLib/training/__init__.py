"""Training. The loop and all that it imports need only torch and NumPy."""
