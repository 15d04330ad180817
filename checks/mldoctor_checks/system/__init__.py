"""Checks of the machine, its storage, threads, BLAS, GPUs and Python."""
