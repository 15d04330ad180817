"""Gives every run the same files and input, and keeps it from changing the real files."""
