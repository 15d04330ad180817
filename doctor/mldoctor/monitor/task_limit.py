"""Says whether mldoctor's threads and helper processes could use up a limit that the job shares."""

import contextlib
import os
import sys

import psutil

from ..machine.cgroup import Cgroups
from ..machine.files import read, read_int
from ..model.record import known_or

# mldoctor takes about 20 tasks at most. The rest is for a job that starts a pool between two looks.
SPARE_TASKS = 128
TASKS_ARE_SCARCE = (
    "the limit on processes and threads (ulimit -u, pids.max) leaves too few to spare"
)


def tasks_are_scarce() -> bool:
    """A task is a process or a thread."""
    return _near_cgroup_limit() or _near_user_limit()


def _near_cgroup_limit() -> bool:
    for folder in known_or(Cgroups().levels("pids"), []):
        limit, used = read_int(folder / "pids.max"), read_int(folder / "pids.current")
        if limit is not None and limit - (used or 0) < SPARE_TASKS:
            return True
    return False


def _near_user_limit() -> bool:
    if sys.platform == "win32":
        return False
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    if limit == resource.RLIM_INFINITY:
        return False
    # The count of all users' tasks is much cheaper to read, and is usually low enough.
    load = (read("/proc/loadavg") or "").split()
    all_tasks = int(load[3].partition("/")[2]) if load else len(psutil.pids())
    if limit - all_tasks >= SPARE_TASKS:
        return False
    used = 0
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.uids().real == os.getuid():
                used += process.num_threads() if sys.platform == "linux" else 1
    return limit - used < SPARE_TASKS
