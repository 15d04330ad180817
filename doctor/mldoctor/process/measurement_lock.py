"""Several mldoctors on one machine measure one at a time.

The lock leaves no file behind, and ends with its process however that ends. It works between users,
except on Windows. A holder that is suspended measures nothing, and so is not waited for.
"""

import contextlib
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

notices = logging.getLogger("mldoctor.notice")  # the command shows these on stderr

LOCKED_FOLDER = "/dev"  # it is on every machine and shared by none, which /tmp and homes can be
NOTICE_AFTER_S = 30.0
WAITING = "waiting for another mldoctor to finish measuring"


@contextlib.contextmanager
def taking_turns(patience_s: float, progress: Callable[[str], None]) -> Iterator[bool]:
    """Yields whether the turn came in time."""
    start, has_told = time.monotonic(), False
    with _lock() as take:
        while not (taken := take() or _holder_is_suspended()):
            if (waited_s := time.monotonic() - start) >= patience_s:
                break
            if waited_s >= NOTICE_AFTER_S and not has_told:
                holder = f" (process {pid})" if (pid := _holder()) else ""
                notices.info("%s%s, for up to %.0f s", WAITING, holder, patience_s)
                has_told = True
            progress(WAITING)
            time.sleep(0.1)
        yield taken


def _holder() -> int | None:
    """The process that has the turn. Only Linux tells, and only within one container."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            folder = os.stat(LOCKED_FOLDER)
            file = f"{os.major(folder.st_dev):02x}:{os.minor(folder.st_dev):02x}:{folder.st_ino}"
            locks = Path("/proc/locks").read_text("ascii")
            if held := re.search(rf"(?m)^\d+: FLOCK +\w+ +WRITE +(\d+) {file} ", locks):
                return int(held[1])
    return None


def _holder_is_suspended() -> bool:
    with contextlib.suppress(psutil.Error):
        if pid := _holder():
            return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False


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

        try:
            folder = os.open(LOCKED_FOLDER, os.O_RDONLY)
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
