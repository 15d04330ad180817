"""Lends the terminal to a job that has moved to a process group of its own.

A shell makes its command the leader of a group, so a program such as `timeout` that asks for its own
group stays where it is. Under mldoctor, which is then the leader, it moves, and would lose the terminal.
"""

import contextlib
import os
import signal
import sys
from types import FrameType

import psutil

assert sys.platform != "win32"

BACKGROUND_ACCESS = (signal.SIGTTIN, signal.SIGTTOU)


class Terminal:
    def __init__(self, job: int) -> None:
        self._job = job
        self._descriptor: int | None = None
        self._was_lent = False
        if os.getpgrp() == os.getpid():
            with contextlib.suppress(OSError):
                self._descriptor = os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK)

    def follow_job(self) -> None:
        """Give the job the terminal when mldoctor has it, and stop when Ctrl-Z has stopped the job."""
        if self._descriptor is None:
            return
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(self._job) != self._job or os.getsid(self._job) != os.getsid(0):
                return
            foreground = os.tcgetpgrp(self._descriptor)
            if foreground == os.getpgrp():
                self._lend()
            elif foreground == self._job and _is_stopped(self._job):
                self._take_back()
                os.killpg(0, signal.SIGTSTP)  # this returns after the shell's fg or bg
                os.killpg(self._job, signal.SIGCONT)

    def close(self) -> None:
        if self._descriptor is not None:
            self._take_back()
            os.close(self._descriptor)
            self._descriptor = None

    def _lend(self) -> None:
        if not self._was_lent:
            self._was_lent = True
            for number in BACKGROUND_ACCESS:
                signal.signal(number, self._on_background_access)
        self._give_to(self._job)
        os.killpg(self._job, signal.SIGCONT)  # it may have tried to read already

    def _take_back(self) -> bool:
        with contextlib.suppress(OSError):
            if self._descriptor is not None and os.tcgetpgrp(self._descriptor) == self._job:
                self._give_to(os.getpgrp())
                return True
        return False

    def _give_to(self, group: int) -> None:
        assert self._descriptor is not None
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        try:
            os.tcsetpgrp(self._descriptor, group)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _on_background_access(self, number: int, frame: FrameType | None) -> None:
        """Another program of the pipeline, such as a pager, needs the terminal for a moment."""
        if self._take_back():
            os.killpg(0, signal.SIGCONT)
        else:  # the whole pipeline is in the background
            os.kill(os.getpid(), signal.SIGSTOP)


def _is_stopped(pid: int) -> bool:
    return psutil.Process(pid).status() == psutil.STATUS_STOPPED
