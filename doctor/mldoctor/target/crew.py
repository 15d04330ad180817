"""All the workers of one command, with the time that they may take."""

import contextlib
import importlib.util
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import psutil

from ..errors import CannotExamine
from ..model.findings import Remedy
from . import apart, guardian
from .worker import WORKER_FILES, Worker, WorkerError, WorkerTimeout

START_TIMEOUT_S = 20.0
AHEAD_S = 3.0
OUT_OF_TIME = "no time was left in the budget"


class OutOfTime(WorkerError):
    """The budget ended a request, which says nothing about the target."""


class Crew:
    def __init__(self, budget_s: float = math.inf, usable_cores: int = 1) -> None:
        self.usable_cores = usable_cores
        self._early: dict[str, Worker] = {}
        self._ahead: dict[tuple[str, str | None], Worker] = {}
        self.may_use_gpu = False
        self.variables: Mapping[str, str] = os.environ  # the patient's: the user's, or a job's
        self.cpus: tuple[int, ...] | None = None  # a job's affinity
        self._helpers: set[int] = set()
        self.deadline = time.monotonic() + budget_s
        self._workers: list[Worker] = []
        self._lock = threading.RLock()
        self._closed = False

    def __enter__(self) -> "Crew":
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
                creationflags=apart.DETACHED,
            )
        except OSError as error:
            with contextlib.suppress(OSError):
                os.rmdir(self.scratch)
            raise CannotExamine(f"cannot start a process: {error}") from error
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._closed = True
        self.dismiss()
        self._guardian.communicate()

    def dismiss(self) -> None:
        for worker in self._workers:
            worker.close()

    @property
    def remaining_s(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def pids(self) -> list[int]:
        workers = (worker.pid for worker in self._workers if worker.alive)
        return [self._guardian.pid, *self._helpers.copy(), *workers]

    @contextlib.contextmanager
    def share(self, part: float) -> Iterator[None]:
        """Allow only a part of the remaining time."""
        deadline = self.deadline
        self.deadline -= max(self.remaining_s, 0) * (1 - part)
        try:
            yield
        finally:
            self.deadline = deadline

    @contextlib.contextmanager
    def at_least(self, seconds: float) -> Iterator[None]:
        """For a step without which there would be no report at all."""
        deadline = self.deadline
        self.deadline = max(deadline, time.monotonic() + seconds)
        try:
            yield
        finally:
            self.deadline = deadline

    def start(self, python: str, remedy: Remedy | None = None, late: bool = False) -> Worker:
        """A worker with the user's environment. `late` repeats the remedy after start-up code."""
        changes = remedy.variables if remedy else {}
        early = None if remedy else self._early.pop(python, None)
        worker = early or self._launch(python, changes)
        cpus = remedy.cpus if remedy else self.cpus
        move(worker.pid, cpus)
        worker.hello = self.receive(worker, START_TIMEOUT_S)
        if late or sys.platform == "win32":  # there, `pid` may be a virtual environment's launcher
            move(worker.hello["pid"], cpus)
        return self._configured(worker, changes if late else {})

    def head_start(self, python: str) -> None:
        """Let the first worker boot on another core while the doctor imports the rest of itself."""
        with contextlib.suppress(WorkerError):  # `start` will meet the same fault, and report it
            self._early[python] = self._launch(python, {})

    def import_ahead(self, python: str, module: str) -> None:
        """The same for a second worker, which also probes a framework that touches no GPU."""
        with contextlib.suppress(WorkerError):
            worker = self._ahead[python, module] = self._launch(python, {})
            worker.send("configure", **self._settings({}))
            worker.send("import", module=module)
            worker.send("probe", path=WORKER_FILES / f"for_{module}.py")

    def start_for(self, python: str, module: str | None) -> Worker:
        """The worker that has imported a module ahead, if all went well with that, or else a new one."""
        if worker := self._ahead.pop((python, module), None):
            with contextlib.suppress(WorkerError):
                worker.hello = worker.receive(min(AHEAD_S, self.remaining_s), suspend=False)
                for _ in ("configure", "import", "probe"):
                    worker.receive(min(AHEAD_S, self.remaining_s), suspend=False)
                return self._configured(worker, {})
            worker.close()
        return self.start(python)

    def _configured(self, worker: Worker, variables: Mapping[str, str | None]) -> Worker:
        self.ask(worker, "configure", START_TIMEOUT_S, **self._settings(variables))
        return worker

    def _settings(self, variables: Mapping[str, str | None]) -> dict[str, Any]:
        spec = importlib.util.find_spec("threadpoolctl")
        return {
            "scratch": self.scratch,
            "threadpoolctl": spec and spec.origin,
            "cores": self.usable_cores,
            "gpu": self.may_use_gpu,
            "variables": variables,
        }

    def _launch(self, python: str, changes: Mapping[str, str | None]) -> Worker:
        with self._lock:
            if self._closed or self.remaining_s <= 0:
                raise OutOfTime(OUT_OF_TIME)
            self._workers.append(
                Worker(python, changed(self.variables, changes), self._tell_guardian)
            )
            return self._workers[-1]

    def ask(self, worker: Worker, name: str, timeout_s: float, **arguments: Any) -> Any:
        if self.remaining_s <= 0:
            raise OutOfTime(OUT_OF_TIME)
        worker.send(name, **arguments)
        return self.receive(worker, timeout_s)

    def receive(self, worker: Worker, timeout_s: float) -> Any:
        allowed_s = min(timeout_s, self.remaining_s)
        try:
            return worker.receive(allowed_s)
        except WorkerTimeout:
            if allowed_s < timeout_s:
                raise OutOfTime(OUT_OF_TIME) from None
            raise

    def call(
        self, worker: Worker, file: str, function: str, *arguments: Any, timeout_s: float = 20
    ) -> Any:
        """Call a function of one of the built-in worker files."""
        path = WORKER_FILES / f"{file}.py"
        return self.ask(
            worker, "call", timeout_s, path=path, function=function, arguments=arguments
        )

    def once(
        self, python: str, file: str, function: str, *arguments: Any, timeout_s: float = 20
    ) -> Any:
        """Call a function that may hang or crash, in a worker of its own."""
        with contextlib.closing(self.start(python)) as worker:
            return self.call(worker, file, function, *arguments, timeout_s=timeout_s)

    @contextlib.contextmanager
    def helper(
        self, command: Sequence[str], ends_itself: bool = False, **options: Any
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Another program. Like a worker, it and all that it starts end with the doctor.

        One that `ends_itself` when its input closes is left to do so, if the doctor is killed.
        """
        options.setdefault("stdin", subprocess.DEVNULL)
        with apart.start(command, **options) as process:
            if not ends_itself:
                self._tell_guardian(f"+{process.pid}")
            self._helpers.add(process.pid)
            try:
                yield process
            finally:
                apart.end(process)
                self._helpers.discard(process.pid)
                self._tell_guardian(f"-{process.pid}")

    def _tell_guardian(self, line: str) -> None:
        assert self._guardian.stdin
        with contextlib.suppress(OSError, ValueError):
            self._guardian.stdin.write(line.encode() + b"\n")


def changed(variables: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**variables, **changes}.items() if value is not None}


def move(pid: int, cpus: tuple[int, ...] | None) -> None:
    if cpus and sys.platform != "darwin":
        with contextlib.suppress(psutil.Error, OSError, ValueError):  # the trial sees it not take
            psutil.Process(pid).cpu_affinity(list(cpus))
