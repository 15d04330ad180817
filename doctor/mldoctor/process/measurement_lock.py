"""Several mldoctors on one machine measure one at a time.

The lock leaves no file behind, and ends with its process however that ends. It works between users,
except on Windows.
"""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def taking_turns(patience_s: float, progress: Callable[[str], None]) -> Iterator[bool]:
    """Yields whether the turn came in time."""
    deadline = time.monotonic() + patience_s
    with _lock() as take:
        while not (taken := take()) and time.monotonic() < deadline:
            progress("waiting for another mldoctor to finish measuring")
            time.sleep(0.1)
        yield taken


if sys.platform == "win32":

    @contextlib.contextmanager
    def _lock() -> Iterator[Callable[[], bool]]:
        import ctypes

        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateMutexW.restype = ctypes.c_void_p
        mutex = ctypes.c_void_p(kernel.CreateMutexW(None, False, "mldoctor-measuring"))
        timed_out = 0x102
        try:
            yield lambda: bool(kernel.WaitForSingleObject(mutex, 0) != timed_out)
        finally:
            kernel.ReleaseMutex(mutex)
            kernel.CloseHandle(mutex)

else:

    @contextlib.contextmanager
    def _lock() -> Iterator[Callable[[], bool]]:
        import fcntl

        # /dev is on every machine and shared by none, which /tmp and home folders can be.
        try:
            folder = os.open("/dev", os.O_RDONLY)
        except OSError:
            yield lambda: True
            return

        def take() -> bool:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                return not isinstance(error, BlockingIOError)  # without locks there are no turns
            return True

        try:
            yield take
        finally:
            os.close(folder)
