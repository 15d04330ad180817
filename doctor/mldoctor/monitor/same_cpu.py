"""Keeps py-spy on the CPU of the thread that it reads, on Linux.

From another CPU, a stack changes while it is read, and the sample is lost. That happens to three of
four samples in quick Python code, and to none in a long compiled call, so the shares come out wrong.
On the same CPU, the thread stands still for the moment of the reading, and needs no signal.
"""

import os
import sys
from collections.abc import Mapping

from ..errors import ignoring
from .counters import procfs

LAST_CPU, POLICY = 39, 41  # fields of proc_pid_stat(5)


def python_thread(pid: int, active_s: Mapping[int, float]) -> int:
    """Of a process's active threads, the one most likely to run Python: the first, or the busiest."""
    return pid if pid in active_s else max(active_s, key=active_s.__getitem__, default=pid)


def move_beside(helper: int, pid: int, thread: int) -> None:
    if sys.platform == "linux":
        with ignoring(OSError, LookupError):  # either process may have ended
            fields = procfs.stat(f"/proc/{pid}/task/{thread}")
            cpu = int(fields[LAST_CPU])
            # A real-time thread would never let the helper run.
            is_real_time = int(fields[POLICY]) in (os.SCHED_FIFO, os.SCHED_RR)
            if cpu in os.sched_getaffinity(0) and not is_real_time:
                for task in os.listdir(f"/proc/{helper}/task"):
                    os.sched_setaffinity(int(task), [cpu])
