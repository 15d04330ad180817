"""The probe's file, which imports a neighbour."""

from . import repeats


def probe():
    return {"checked": repeats.COUNT > 1}


def add_up(size):
    return lambda: max(sum(range(size)) for _ in range(repeats.COUNT)), size


add_again = add_up
