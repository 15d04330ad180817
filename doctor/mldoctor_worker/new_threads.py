"""A benchmark that any library can have: threads that start after its import."""

import hashlib
import threading

from .timing import Workload


def new_threads(size: int) -> Workload:
    """A thread inherits the CPUs of the one that starts it, as a data loader's workers do."""
    block = bytes(size << 20)  # hashing this much releases the GIL

    def run() -> None:
        threads = [threading.Thread(target=hashlib.sha256, args=(block,)) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    return run, 4 * len(block)
