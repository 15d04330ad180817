"""Runs the user's command so that neither it nor its caller can tell that mldoctor is between them."""

import contextlib
import functools
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from types import FrameType

from ..errors import CannotRun
from ..machine.processes import only_ancestors_may_read
from .command_line import runnable, safe_name
from .group_signals import GroupSignals

if sys.platform != "win32":
    import resource

    from .terminal import Terminal

POLL_S = 0.1


def _signals(names: str) -> set[int]:
    return {
        getattr(signal, f"SIG{name}") for name in names.split() if hasattr(signal, f"SIG{name}")
    }


# These cannot be caught, or do not end a process.
NOT_RELAYED = _signals("KILL STOP TSTP TTIN TTOU CONT CHLD URG WINCH INFO")
# With a handler, a real crash would repeat for ever. They are blocked, which a crash overrides.
CRASHES = _signals("SEGV BUS FPE ILL")
STOP_REQUESTS = _signals("INT TERM HUP QUIT BREAK")
RELAYED = set(map(int, signal.valid_signals())) - NOT_RELAYED - CRASHES


class Child:
    """It shares mldoctor's streams and process group, so a terminal's keys reach it directly."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str]) -> None:
        self._group_signals = GroupSignals()
        self._process: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []
        self._pending: deque[int] = deque()
        self._relaying = threading.Lock()
        self._interruptible = False
        # What nohup or a shell has set to be ignored stays so, for the command too.
        relayed = [number for number in RELAYED if signal.getsignal(number) != signal.SIG_IGN]
        for number in relayed:
            signal.signal(number, self._on_signal)
        self._process = _start(command, variables)
        self.pid = self._process.pid
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_BLOCK, CRASHES)
            for number in self._early:
                self._process.send_signal(number)
            self._group_signals.start(relayed)
            self._terminal = Terminal(self.pid)

    @property
    def helper_pids(self) -> list[int]:
        return self._group_signals.pids

    def follow(self, meanwhile: Callable[[], None], seconds: float) -> int | None:
        """Call `meanwhile` ten times a second. Return the command's status, or None if it runs on."""
        assert self._process
        end = time.monotonic() + seconds
        while (status := self._process.poll()) is None and time.monotonic() < end:
            if sys.platform != "win32":
                for number in CRASHES & signal.sigpending():
                    self._relay(signal.sigwait([number]))
                self._terminal.follow_job()
            meanwhile()
            time.sleep(POLL_S)
        if status is not None:
            if sys.platform != "win32":
                self._terminal.close()
            self._group_signals.close()
        return status

    def wait(self) -> int:
        """Wait for the command's status."""
        status = self.follow(lambda: None, math.inf)
        assert status is not None
        return status

    def allow_interrupt(self, allowed: bool) -> None:
        """Let Ctrl-C, SIGTERM and their like raise KeyboardInterrupt, once the command has ended."""
        self._interruptible = allowed

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._process is None:
            self._early.append(number)
        elif self._process.returncode is None:
            self._relay(number)
        elif self._interruptible and number in STOP_REQUESTS:
            self._interruptible = False
            raise KeyboardInterrupt

    def _relay(self, number: int) -> None:
        """One signal at a time: a handler can interrupt another, and would take its answer."""
        self._pending.append(number)
        while self._pending and self._relaying.acquire(blocking=False):
            try:
                if self._pending:
                    self._pass_on(self._pending.popleft())
            finally:
                self._relaying.release()

    def _pass_on(self, number: int) -> None:
        """Pass on a signal that the command did not get. A second Ctrl-C often means `force`."""
        if sys.platform != "win32":  # there, a console's events reach all its processes
            assert self._process
            pid = self._process.pid
            with contextlib.suppress(OSError):
                sent_to_group, group = self._group_signals.saw(number), os.getpgid(pid)
                if sent_to_group and group == os.getpgrp():
                    return
                if sent_to_group and group == pid and os.getpgrp() == os.getpid():
                    os.killpg(group, number)  # alone, it would lead the group that was signalled
                elif not (number == signal.SIGXCPU and _is_over_cpu_limit()):
                    os.kill(pid, number)


def _start(command: Sequence[str], variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    steps: list[Callable[[], object]] = []
    if sys.platform != "win32" and signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
        # While it is ignored, the system throws away the status of every child.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        steps.append(functools.partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN))
    if only_ancestors_may_read():
        steps.append(_readable_by(os.getpid()))

    def prepare() -> None:
        for step in steps:
            step()

    try:
        return subprocess.Popen(
            runnable(command),
            env=variables,
            close_fds=False,
            preexec_fn=prepare if steps else None,
        )
    except OSError as error:
        status = 127 if isinstance(error, FileNotFoundError) else 126
        message = f"{safe_name(command[0])}: cannot run it: {error.strerror}"
        raise CannotRun(message, status) from None


def end_like(status: int) -> int:
    """Die by the signal that ended the command, since a shell's loop stops only for that."""
    if status < 0 and sys.platform != "win32":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the command's core is the one to keep
        with contextlib.suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        os.kill(os.getpid(), -status)
        return 128 - status  # a container's first process is immune
    return status - (1 << 32) if status >= 1 << 31 else status  # a Windows crash, as a C int


def _is_over_cpu_limit() -> bool:
    """Whether mldoctor itself has passed `ulimit -t`, which each process has on its own."""
    if sys.platform != "win32":
        limit_s = resource.getrlimit(resource.RLIMIT_CPU)[0]
        # With each SIGXCPU, Linux raises the limit by a second.
        return limit_s != resource.RLIM_INFINITY and time.process_time() >= limit_s - 1.1
    return False


def _readable_by(pid: int) -> Callable[[], object]:
    """Under Yama, py-spy is no ancestor of the command, which must invite it: see prctl(2)."""
    import ctypes

    prctl, set_ptracer = ctypes.CDLL(None).prctl, 0x59616D61
    return lambda: prctl(set_ptracer, *map(ctypes.c_ulong, (pid, 0, 0, 0)))
