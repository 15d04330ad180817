"""What runs in the examined Python."""

import toykit


def probe():
    return {
        "debug": toykit.debug,
        "tracing": toykit.tracing,
        "splitter": "old",
        "pool": {"kind": "toykit", "threads": toykit.threads},
    }


def split(size):
    return lambda: len(toykit.split("word " * size)), size


def split_once(size):
    return lambda: len(("word " * size).split()), size


def stream(size):
    data = bytearray(size)
    return lambda: len(bytes(data)), size
