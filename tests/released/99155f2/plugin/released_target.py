"""The plugin's file for the target. Its clock is simulated, so that gains are exact."""

import os
import time

now = [0.0]
time.perf_counter = lambda: now[0]


def probe():
    return {"slow": "RELEASED_SLOW" in os.environ}


def _taking(seconds):
    def run():
        now[0] += seconds
        return 1.0

    return run, 1


def work(size):
    return _taking(0.064 if probe()["slow"] else 0.016)


def better_work(size):
    return _taking(0.016)
