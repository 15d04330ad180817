"""Code that runs inside the target Python: CPython 3.6 or newer, with nothing installed for it.

A worker loads this package by its path, and a library's probe may import it. mldoctor's own
process never does.
"""
