"""Starts a process out of reach of the terminal's Ctrl-C, and ends it with all that it started."""

import contextlib
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

import psutil

from . import guardian

# Windows has these two, and the other systems have sessions.
DETACHED = sum(
    getattr(subprocess, name, 0) for name in ("CREATE_NEW_PROCESS_GROUP", "CREATE_NO_WINDOW")
)

if sys.platform != "win32":

    def start(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, start_new_session=True, **options)

    def end(process: subprocess.Popen[bytes]) -> None:
        guardian.kill(process.pid)

else:
    import ctypes

    SUSPENDED = 0x4 if DETACHED else 0
    EXTENDED_LIMITS, KILL_ON_JOB_CLOSE = 9, 0x2000
    SET_QUOTA_AND_TERMINATE = 0x101

    _kernel = ctypes.WinDLL("kernel32")
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = ctypes.c_void_p
    _jobs: dict[int, ctypes.c_void_p] = {}

    def start(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        """In a job object, whose processes end when its handle closes, even if the doctor is killed."""
        process = subprocess.Popen(command, creationflags=DETACHED | SUSPENDED, **options)
        job = _jobs[process.pid] = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, whose flags follow two 64-bit times.
        limits = (ctypes.c_uint32 * (36 if sys.maxsize > 1 << 32 else 28))(
            0, 0, 0, 0, KILL_ON_JOB_CLOSE
        )
        _kernel.SetInformationJobObject(job, EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        handle = ctypes.c_void_p(_kernel.OpenProcess(SET_QUOTA_AND_TERMINATE, False, process.pid))
        _kernel.AssignProcessToJobObject(job, handle)
        _kernel.CloseHandle(handle)
        with contextlib.suppress(psutil.Error):
            psutil.Process(process.pid).resume()
        return process

    def end(process: subprocess.Popen[bytes]) -> None:
        with contextlib.suppress(OSError):
            process.kill()  # first, so that its status is not the job's zero
        if job := _jobs.pop(process.pid, None):
            _kernel.CloseHandle(job)
