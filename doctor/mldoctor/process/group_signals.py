"""Tells a signal that was sent to the whole process group from one sent to mldoctor alone.

A second process in the group keeps its signals blocked, and says whether one is pending. It ends when
its pipe closes.
"""

import os
import select
import signal
import subprocess
import sys

TIMEOUT_S = 1.0


class GroupSignals:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pids(self) -> list[int]:
        return [self._process.pid] if self._process else []

    def start(self, numbers: list[int]) -> None:
        if sys.platform != "win32":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)  # which it inherits
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-B", "group_signals_process.py"],
                    cwd=os.path.dirname(__file__),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,
                )
            except OSError:
                pass  # then every signal is passed on
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def saw(self, number: int) -> bool:
        if not (self._process and self._process.stdin and self._process.stdout):
            return False
        try:
            self._process.stdin.write(bytes([number]))
            answered = select.select([self._process.stdout], [], [], TIMEOUT_S)[0]
            return bool(answered) and self._process.stdout.read(1) == b"y"
        except OSError:
            return False

    def close(self) -> None:
        if self._process:
            process, self._process = self._process, None
            process.kill()
            process.communicate()
