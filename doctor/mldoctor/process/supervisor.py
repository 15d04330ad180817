"""Makes sure that no process and no temporary file outlives mldoctor, however it ends."""

import contextlib
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import psutil

from ..errors import CannotExamine
from . import detached, guardian

log = logging.getLogger(__name__)


class Supervisor:
    """Tells the guardian process of each process that mldoctor starts, and owns a temporary folder."""

    def __init__(self) -> None:
        self._pids: set[int] = set()

    def __enter__(self) -> "Supervisor":
        try:
            self.scratch = tempfile.mkdtemp(prefix="mldoctor-")
        except OSError:
            # With nowhere to write, caches are better lost than left. This folder can never exist.
            self.scratch = os.path.join(os.devnull, "mldoctor")
        try:
            self._guardian = subprocess.Popen(
                [sys.executable, "-I", "-S", "-B", guardian.__file__, self.scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
                creationflags=detached.DETACHED,
            )
        except OSError as error:
            with contextlib.suppress(OSError):
                os.rmdir(self.scratch)
            raise CannotExamine(f"cannot start a process: {error}") from error
        return self

    def __exit__(self, *error: object) -> None:
        self._guardian.communicate()

    @property
    def pids(self) -> list[int]:
        """mldoctor's living processes, other than its main one."""
        return [self._guardian.pid, *self._pids.copy()]

    def adopt(self, pid: int, *, ends_itself: bool = False) -> None:
        self._pids.add(pid)
        if not ends_itself:
            self._tell_guardian(f"+{pid}")

    def release(self, pid: int) -> None:
        self._pids.discard(pid)
        self._tell_guardian(f"-{pid}")

    @contextlib.contextmanager
    def helper(
        self, command: Sequence[str], ends_itself: bool = False, **options: Any
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Run one of mldoctor's helper programs. It and all that it starts end with mldoctor.

        One that `ends_itself` when its input closes is left to do so, if mldoctor is killed.
        The temporary folder is deleted only after that.
        """
        options.setdefault("stdin", subprocess.DEVNULL)
        if sys.platform != "win32":
            # Naming a group makes Python use fork. Ctrl-Z during a vfork would hang the terminal.
            options["group"] = os.getegid()
            if ends_itself and self._guardian.stdin:
                options["pass_fds"] = [self._guardian.stdin.fileno()]
        with detached.start(command, **options) as process:
            log.debug("helper %d started: %s", process.pid, os.path.basename(command[0]))
            self.adopt(process.pid, ends_itself=ends_itself)
            try:
                yield process
            finally:
                detached.end(process)
                self.release(process.pid)

    def _tell_guardian(self, line: str) -> None:
        assert self._guardian.stdin
        with contextlib.suppress(OSError, ValueError):
            self._guardian.stdin.write(line.encode() + b"\n")


def pin(pid: int, cpus: tuple[int, ...] | None) -> None:
    """Move a process to these CPUs, where the system allows it. A trial checks that it moved."""
    if cpus and sys.platform != "darwin":
        with contextlib.suppress(psutil.Error, OSError, ValueError):
            psutil.Process(pid).cpu_affinity(list(cpus))
