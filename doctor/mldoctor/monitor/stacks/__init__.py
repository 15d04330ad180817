"""Samples of a running job's Python stacks, and what they show."""
