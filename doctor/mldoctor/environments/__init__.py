"""The environment under examination: finding its Python, and loading its libraries."""
