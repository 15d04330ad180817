"""Experiments on the user's command: one way to run it, and the searches that use that."""
