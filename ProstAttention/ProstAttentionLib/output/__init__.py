"""The result folder and its exports."""
