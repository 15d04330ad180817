"""The doctor's end of one worker. A worker runs only while it answers; else it is suspended."""

import contextlib
import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import psutil

from ..model.foreign import foreign, shortened
from . import apart

WORKER_FILES = Path(__file__).parent.parent / "worker"
# In place of a path: a worker that does mldoctor's own work, which PYTHONPATH must not break.
OWN_PYTHON = "mldoctor's own Python"
MARK = b"\x1emldoctor "
MAX_LINE_BYTES = 16 << 20
KEPT_OUTPUT_BYTES = 4096


class WorkerError(Exception):
    """A request failed. The message says how."""


class WorkerDied(WorkerError):
    pass


class WorkerTimeout(WorkerError):
    pass


class Worker:
    def __init__(
        self, python: str, environment: Mapping[str, str], watch: Callable[[str], None]
    ) -> None:
        command = [python, "-B", str(WORKER_FILES / "boot.py")]
        if python == OWN_PYTHON:
            command = [sys.executable, *command[1:], "--own"]
        try:
            self._process = apart.start(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
            )
        except (OSError, ValueError) as error:
            raise WorkerDied(getattr(error, "strerror", None) or str(error)) from error
        self.pid = self._process.pid
        self._watch = watch
        watch(f"+{self.pid}")
        self.alive = True
        self.hello: dict[str, Any] = {}
        self._suspended: list[psutil.Process] = []
        self._closing = threading.Lock()
        self._output = b""
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._drain = threading.Thread(target=self._keep_last_output, daemon=True)
        self._drain.start()
        threading.Thread(target=self._read_replies, daemon=True).start()

    def send(self, name: str, **arguments: Any) -> None:
        assert self._process.stdin
        if not self.alive:
            raise WorkerDied("its worker has ended")
        self._set_running(True)
        line = json.dumps({"name": name, "arguments": arguments}, default=os.fspath) + "\n"
        with contextlib.suppress(OSError, ValueError):  # `receive` says how it died
            self._process.stdin.write(line.encode())
            self._process.stdin.flush()

    def receive(self, timeout_s: float, suspend: bool = True) -> Any:
        line = self._next_reply(timeout_s)
        if suspend:
            self._set_running(False)
        try:
            reply = json.loads(line)
        except ValueError:
            raise WorkerError("its answer was garbled or too long") from None
        if "error" in reply:
            raise WorkerError(foreign(reply["error"]))
        return reply["value"]

    def close(self) -> None:
        with self._closing:
            if self.alive:
                self.alive = False
                apart.end(self._process)
                with contextlib.suppress(subprocess.TimeoutExpired):  # stuck on a dead mount
                    self._process.wait(2)
                self._watch(f"-{self.pid}")
                with contextlib.suppress(OSError):
                    assert self._process.stdin
                    self._process.stdin.close()

    def _next_reply(self, timeout_s: float) -> bytes:
        # Short waits: a forked child can hold the pipe open after the worker itself has died.
        waited_s = 0.0
        while waited_s < timeout_s:
            try:
                line = self._replies.get(timeout=min(0.25, timeout_s - waited_s))
            except queue.Empty:
                waited_s += 0.25
                if self._process.poll() is None or not self._replies.empty():
                    continue
                line = None
            if line is None:
                raise WorkerDied(self._death())
            return line
        self.close()
        raise WorkerTimeout(f"no answer in {max(timeout_s, 0):.3g} s")

    def _death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self.close()
        self._drain.join(1)
        status = self._process.returncode or 0
        how = f"it exited with status {status}"
        if status < 0:
            how = f"it was killed by signal {-status} ({signal.strsignal(-status)})"
        output = self._output.decode(errors="replace")
        if len(self._output) == KEPT_OUTPUT_BYTES:  # its first word was cut, and may be a secret
            output = re.sub(r"^\S*", "", output)
        lines = [line.strip() for line in output.splitlines()]
        telling = [line for line in lines if "error" in line.lower()] or list(filter(None, lines))
        return f"{how}: {foreign(shortened(telling[-1]))}" if telling else how

    def _set_running(self, running: bool) -> None:
        with contextlib.suppress(OSError, psutil.Error):
            if sys.platform != "win32":
                if self.alive:
                    os.killpg(self.pid, signal.SIGCONT if running else signal.SIGSTOP)
            elif running:
                while self._suspended:
                    self._suspended.pop().resume()
            elif self.hello:  # a virtual environment's python.exe only launches the real one
                self._suspended = [psutil.Process(self.hello["pid"])]
                self._suspended[0].suspend()

    def _read_replies(self) -> None:
        assert self._process.stdout
        with self._process.stdout as stream:
            while line := stream.readline(MAX_LINE_BYTES):
                if line.startswith(MARK):
                    self._replies.put(line[len(MARK) :])
        self._replies.put(None)

    def _keep_last_output(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self._output = (self._output + chunk)[-KEPT_OUTPUT_BYTES:]
