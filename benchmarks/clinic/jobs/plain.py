"""Jobs that need NumPy at most: plain.py NAME SECONDS [SLEEPING_THREADS]. Each prints its rate."""

import multiprocessing
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

CPUS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def repeat(work, seconds):
    done, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        work()
        done += 1
    return done / (time.perf_counter() - start)


def count():
    total = 0
    for number in range(100_000):
        total += number * number


def python(seconds):
    return repeat(count, seconds)


def products(seconds):
    import numpy

    matrix = numpy.ones((600, 600))
    return repeat(lambda: matrix @ matrix, seconds)


def one_worker(seconds):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(python, seconds).result()


def threads(seconds):
    with ThreadPoolExecutor(4) as pool:
        return sum(pool.map(python, [seconds] * 4))


def processes(seconds):
    with multiprocessing.Pool(2 * CPUS) as pool:
        return sum(pool.map(python, [seconds] * 2 * CPUS, 1))


def pool(seconds):
    with multiprocessing.Pool(CPUS) as workers:
        return sum(workers.map(products, [seconds] * CPUS, 1))


def sleep(seconds):
    return repeat(lambda: time.sleep(0.05), seconds)


def memory(seconds):
    import numpy

    values, random = numpy.ones(600 << 17), numpy.random.default_rng(0)
    return repeat(lambda: values[random.integers(len(values), size=1000)].sum(), seconds)


def start_sleeping_threads(number):
    for _ in range(number):
        threading.Thread(target=threading.Event().wait, daemon=True).start()


if __name__ == "__main__":
    start_sleeping_threads(int(sys.argv[3]) if sys.argv[3:] and sys.argv[3].isdecimal() else 0)
    print(f"{globals()[sys.argv[1]](float(sys.argv[2])):.1f} items/s")
