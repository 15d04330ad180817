"""The doctor's end of one worker. A worker runs only while it answers; else it is suspended."""

import contextlib
import json
import logging
import os
import queue
import re
import signal
import subprocess
import sys
import threading
from typing import Any

import psutil

from ..errors import WorkerDied, WorkerError, WorkerKilled, WorkerTimeout
from ..model.environment import OWN_PYTHON, Environment
from ..model.foreign import foreign, shortened
from ..model.plugin import WORKER_FILES
from . import detached, preload
from .supervisor import Supervisor

log = logging.getLogger(__name__)

MARK = b"\x1emldoctor "
MAX_LINE_BYTES = 16 << 20
KEPT_OUTPUT_BYTES = 4096


class Worker:
    def __init__(self, environment: Environment, supervisor: Supervisor) -> None:
        # With -S, the worker runs Python's start-up code itself, and keeps the user's scripts from it.
        flags = ["-B", "-S"] if environment.variables.get("PYTHONPATH") else ["-B"]
        command = [environment.python, *flags, str(WORKER_FILES / "boot.py")]
        if environment.python == OWN_PYTHON:
            command = [sys.executable, *command[1:], "--own"]
        variables = preload.variables_of(environment, supervisor)
        try:
            self._process = detached.start(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=variables,
            )
        except (OSError, ValueError) as error:
            raise WorkerDied(getattr(error, "strerror", None) or str(error)) from error
        self.pid = self._process.pid
        self.environment = environment
        self._supervisor = supervisor
        supervisor.adopt(self.pid)
        log.debug("worker %d started: %s", self.pid, environment.python)
        self.alive = True
        self.hello: dict[str, Any] = {}
        self._suspended: list[psutil.Process] = []
        self._closing = threading.Lock()
        self._output = b""
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._drain = threading.Thread(target=self._keep_last_output, daemon=True)
        self._drain.start()
        threading.Thread(target=self._read_replies, daemon=True).start()

    @property
    def observed(self) -> Environment:
        """The environment as the worker found it, after Python's start-up code."""
        cpus = self.hello["affinity"]
        return Environment(
            python=self.environment.python,
            variables=self.hello["variables"],
            cpus=cpus and tuple(cpus),
            preloads=preload.loaded_in(self.hello["pid"], self.environment.preloads),
        )

    def send(self, name: str, **arguments: Any) -> None:
        assert self._process.stdin
        if not self.alive:
            raise WorkerDied("its worker has ended")
        if name not in ("burst", "configure"):  # bursts are many, and settings hold values
            log.debug(
                "worker %d: %s %s",
                self.pid,
                name,
                arguments.get("function") or arguments.get("module") or "",
            )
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
            log.info("worker %d failed: %s", self.pid, foreign(reply["error"]))
            raise WorkerError(foreign(reply["error"]))
        return reply["value"]

    def kill(self) -> None:
        """Begin its end. `close` waits for that."""
        with self._closing:
            if self.alive:
                detached.end(self._process)

    def close(self) -> None:
        with self._closing:
            if self.alive:
                self.alive = False
                detached.end(self._process)
                with contextlib.suppress(subprocess.TimeoutExpired):  # stuck on a dead mount
                    self._process.wait(2)
                self._supervisor.release(self.pid)
                log.debug("worker %d ended", self.pid)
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
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(1)
                is_killed = self.alive and self._process.returncode == -9  # and not by `close`
                death = self._death()
                log.info("worker %d died: %s", self.pid, death)
                raise WorkerKilled(death) if is_killed else WorkerDied(death)
            return line
        log.info("worker %d gave no answer in %.3g s", self.pid, timeout_s)
        self.close()
        raise WorkerTimeout(f"no answer in {max(timeout_s, 0):.3g} s")

    def _death(self) -> str:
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
