"""Samples a running job, without disturbing it."""
