"""Puts findings to the test: by their remedies, against yardsticks, and by search."""
