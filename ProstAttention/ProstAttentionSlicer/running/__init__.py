"""Runs the core's commands in another process, and installs what they need."""
