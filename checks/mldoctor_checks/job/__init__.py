"""Checks of what a watched job shows."""
