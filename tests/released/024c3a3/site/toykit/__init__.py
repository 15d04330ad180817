"""The toy library that the plugin describes. The tests install it in an empty environment."""

import os
import time

__version__ = "1.0"

debug = os.environ.get("TOYKIT_DEBUG") == "1"
threads = int(os.environ.get("TOYKIT_THREADS", "1"))
tracing = False


class Table:
    def __init__(self, kind, shape):
        self.kind, self.shape = kind, shape


def split(text):
    """Split a text. It sleeps, so that the cost of debugging is the same on any CPU."""
    time.sleep(0.06 if debug else 0.006)
    return text.split()


def parse(table):
    """Keep one CPU busy for a moment."""
    return _decode(table.shape[0] * table.shape[1])


def count(size):
    """Keep one CPU busy in another way."""
    return _decode(size)


def _decode(size):
    total = 0
    for number in range(size):
        total += number % 7
    return total
