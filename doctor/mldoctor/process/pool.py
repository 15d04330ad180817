"""Starts workers in any environment, and asks them things before the deadline."""

import contextlib
import math
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from ..errors import OutOfTime, WorkerError, WorkerTimeout, ignoring
from ..model.environment import Changes, Environment
from ..model.findings import Remedy
from ..model.plugin import WORKER_FILES, Probe
from .deadline import Deadline
from .supervisor import Supervisor, pin
from .worker import Worker

START_TIMEOUT_S = 20.0
CALL_TIMEOUT_S = 20.0
EARLY_IMPORT_S = 3.0  # after this, an early import is begun again with its proper time limit

WorkerFile = str | os.PathLike[str]


@contextlib.contextmanager
def worker_pool(budget_s: float = math.inf) -> Iterator["WorkerPool"]:
    """A pool whose workers all end when the block does."""
    with Supervisor() as supervisor:
        pool = WorkerPool(supervisor, Deadline(budget_s))
        with contextlib.closing(pool):
            yield pool


class WorkerPool:
    def __init__(self, supervisor: Supervisor, deadline: Deadline) -> None:
        self.supervisor = supervisor
        self.deadline = deadline
        self.usable_cores = 1
        self.may_use_gpu = False
        self._workers: list[Worker] = []
        # By interpreter and imported module, each with how many answers it owes.
        self._early: dict[tuple[str, str | None], tuple[Worker, int]] = {}
        self._lock = threading.RLock()
        self._closed = False

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self.end_workers()

    def end_workers(self) -> None:
        for worker in self._workers:
            worker.kill()  # a large one takes a while to go, so they all go at once
        for worker in self._workers:
            worker.close()

    def start(self, environment: Environment, after_start_up: Changes = ()) -> Worker:
        """Start a worker. `after_start_up` is applied again once Python's start-up code has run."""
        worker, owed = self._take_early(environment, None) or (self._launch(environment), 0)
        pin(worker.pid, environment.cpus)
        worker.hello = self.receive(worker, START_TIMEOUT_S, suspend=not owed)
        for _ in range(owed):
            self.receive(worker, START_TIMEOUT_S, suspend=False)
        if after_start_up or sys.platform == "win32":  # there, `pid` may be a launcher's
            pin(worker.hello["pid"], environment.cpus)
        return self._configured(worker, after_start_up)

    def start_early(
        self, environment: Environment, probe: Probe | None = None, *, warm_up: bool = False
    ) -> None:
        """Let a worker start on another core, while mldoctor imports the rest of itself.

        With `probe`, it also imports and probes that library, which must touch no GPU.
        """
        requests: dict[str, dict[str, Any]] = {"configure": self._settings(())}
        if warm_up:
            file = WORKER_FILES / "interpreter.py"
            requests["call"] = {"path": file, "function": "warm_up", "arguments": ()}
        if probe:
            requests |= {
                "import": {"module": probe.module, "without": "", "idle_blas": False},
                "probe": {"path": probe.path},
            }
        with ignoring(WorkerError):  # `start` will meet the same fault, and report it
            worker = self._launch(environment)
            self._early[environment.python, probe.module if probe else None] = worker, len(requests)
            for name, arguments in requests.items():
                worker.send(name, **arguments)

    def start_for(self, environment: Environment, module: str | None) -> Worker:
        """The worker that imported this module early, if all went well with it, or else a new one."""
        if module and (early := self._take_early(environment, module)):
            worker, owed = early
            with ignoring(WorkerError):
                worker.hello = self._early_answer(worker)
                for _ in range(owed):
                    self._early_answer(worker)
                return self._configured(worker, ())
            worker.close()
        return self.start(environment)

    def ask(self, worker: Worker, name: str, timeout_s: float, **arguments: Any) -> Any:
        if self.deadline.remaining_s <= 0:
            raise OutOfTime
        worker.send(name, **arguments)
        return self.receive(worker, timeout_s)

    def receive(self, worker: Worker, timeout_s: float, *, suspend: bool = True) -> Any:
        allowed_s = min(timeout_s, self.deadline.remaining_s)
        try:
            return worker.receive(allowed_s, suspend)
        except WorkerTimeout:
            if allowed_s < timeout_s:
                raise OutOfTime from None
            raise

    def call(
        self,
        worker: Worker,
        file: WorkerFile,
        function: str,
        *arguments: Any,
        timeout_s: float = CALL_TIMEOUT_S,
    ) -> Any:
        """Call a function of a file. A bare file name means one of the worker's own files."""
        path = WORKER_FILES / file
        return self.ask(
            worker, "call", timeout_s, path=path, function=function, arguments=arguments
        )

    def call_once(
        self,
        environment: Environment,
        file: WorkerFile,
        function: str,
        *arguments: Any,
        timeout_s: float = CALL_TIMEOUT_S,
    ) -> Any:
        """Call a function that may hang or crash, in a worker of its own."""
        with contextlib.closing(self.start(environment)) as worker:
            return self.call(worker, file, function, *arguments, timeout_s=timeout_s)

    def _take_early(
        self, environment: Environment, module: str | None
    ) -> tuple[Worker, int] | None:
        key = environment.python, module
        with self._lock:
            fits = key in self._early and self._early[key][0].environment == environment
            return self._early.pop(key) if fits else None

    def _early_answer(self, worker: Worker) -> Any:
        return worker.receive(min(EARLY_IMPORT_S, self.deadline.remaining_s), suspend=False)

    def _launch(self, environment: Environment) -> Worker:
        with self._lock:
            if self._closed or self.deadline.remaining_s <= 0:
                raise OutOfTime
            self._workers.append(Worker(environment, self.supervisor))
            return self._workers[-1]

    def _configured(self, worker: Worker, changes: Changes) -> Worker:
        self.ask(worker, "configure", START_TIMEOUT_S, **self._settings(changes))
        return worker

    def _settings(self, changes: Changes) -> dict[str, Any]:
        return {
            "scratch": self.supervisor.scratch,
            "cores": self.usable_cores,
            "gpu": self.may_use_gpu,
            "variables": Remedy.of("", changes).variables,
        }
