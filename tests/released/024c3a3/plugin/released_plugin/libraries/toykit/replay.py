"""The job's operation, as it is and with the fix. Both sleep, so the gain is the same on any CPU."""

import time


def use(values):
    rows, columns = values["toykit.shape"]
    return f"parsing a {values['toykit.kind']} table of {rows} by {columns}"


def as_is(size):
    return lambda: time.sleep(0.06), 1


def as_numbers(size):
    return lambda: time.sleep(0.006), 1
