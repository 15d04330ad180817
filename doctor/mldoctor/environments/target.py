"""The examined environment, and workers in it that have imported and probed one library."""

import contextlib
from collections.abc import Iterator
from typing import Any

import msgspec

from ..errors import OutOfTime, WorkerError, WorkerKilled, WorkerTimeout
from ..machine.memory import available_bytes
from ..model.environment import Changes, Environment
from ..model.foreign import foreign
from ..model.plugin import Probe
from ..model.record import Record, encodable
from ..model.target import ProbeResult
from ..process.pool import WorkerPool
from ..process.worker import Worker
from .variables import recorded

ROOM_FOR_ANOTHER_BYTES = 2 << 30
TYPED_ANSWERS = ("blas", "pool", "gpu")


class ImportFailed(WorkerError):
    """A library's import raised an error, or crashed."""


class StillImporting(OutOfTime):
    """The budget ended while a library was being imported."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds


class ProbedWorker(Record, frozen=True, kw_only=True):
    worker: Worker
    result: ProbeResult


class Target:
    def __init__(self, pool: WorkerPool, environment: Environment) -> None:
        self.pool = pool
        self.environment = environment
        # By library: the modules that its import goes without.
        self.hidden: dict[str, list[str]] = {}
        self.idle_blas: set[str] = set()  # the libraries whose benchmarks call no BLAS
        self._unchanged: dict[str, ProbedWorker] = {}

    def unchanged(self, probe: Probe, started: Worker | None = None) -> ProbedWorker:
        """The library in the environment as it is. This worker is kept, since imports are slow."""
        kept = self._unchanged.get(probe.name)
        if kept is None or not kept.worker.alive:
            worker = started or self.pool.start_for(self.environment, probe.module)
            try:
                kept = self._unchanged[probe.name] = self._probed(worker, probe)
            except WorkerError as error:
                if isinstance(error, OutOfTime | WorkerTimeout) or not self.hidden.get(probe.name):
                    raise
                del self.hidden[probe.name]  # this release or configuration may need them
                return self.unchanged(probe)
        return kept

    def close(self, probe: Probe) -> None:
        """End a library's worker. It restarts if needed."""
        if kept := self._unchanged.get(probe.name):
            kept.worker.close()

    def has_room(self) -> bool:
        """Whether there is memory for the workers of several libraries at once."""
        return available_bytes() >= ROOM_FOR_ANOTHER_BYTES

    def make_room(self, keep: Probe) -> None:
        """Where memory is short, end the other libraries' workers. They restart if needed."""
        if not self.has_room():
            for name, kept in self._unchanged.items():
                if name != keep.name:
                    kept.worker.close()

    @contextlib.contextmanager
    def open(
        self, probe: Probe, changes: Changes = (), *, late: bool = False, own_python: bool = False
    ) -> Iterator[ProbedWorker]:
        """A new worker for one use. `late` applies the changes again after start-up code."""
        environment = self.environment.with_changes(changes)
        if own_python:
            environment = environment.with_own_python()
        with contextlib.closing(self.pool.start(environment, changes if late else ())) as worker:
            yield self._probed(worker, probe)

    def _probed(self, worker: Worker, probe: Probe) -> ProbedWorker:
        try:
            imported = self._import(worker, probe)
            found = self.pool.ask(worker, "probe", probe.timeout_s, path=probe.path)
            imported["variables"] = recorded(imported["variables"])
            return ProbedWorker(worker=worker, result=_result(probe, worker, imported, found))
        except WorkerError:
            worker.close()
            raise

    def _import(self, worker: Worker, probe: Probe) -> dict[str, Any]:
        if probe.module is None:
            return {"variables": {}}
        allowed_s = self.pool.deadline.remaining_s
        try:
            request = {
                "module": probe.module,
                "without": " ".join(self.hidden.get(probe.name, ())),
                "idle_blas": probe.name in self.idle_blas,
            }
            return dict(self.pool.ask(worker, "import", probe.timeout_s, **request))
        except OutOfTime as error:
            raise (StillImporting(allowed_s) if allowed_s > 0 else error) from None
        except WorkerTimeout:  # a slow disk and a hang look alike
            still = f"import {probe.module} was still running after {probe.timeout_s:g} s"
            raise WorkerTimeout(still) from None
        except WorkerKilled:
            raise
        except WorkerError as error:
            raise ImportFailed(str(error)) from None


def _result(
    probe: Probe, worker: Worker, imported: dict[str, Any], found: dict[str, Any]
) -> ProbeResult:
    answer = found.pop("answer")
    if not isinstance(answer, dict):
        raise WorkerError(f"probe() returned {type(answer).__name__}, not a dict")
    typed = {key: answer.pop(key) for key in TYPED_ANSWERS if key in answer}
    if isinstance(typed.get("blas"), dict):
        typed["blas"] = {"type": "Blas", **typed["blas"]}
    fields = {
        **imported,
        **found,
        **typed,
        "name": probe.name,
        "title": probe.title or probe.name,
        "affinity_at_start": worker.hello["affinity"],
        "values": answer,
    }
    try:
        return msgspec.convert(encodable(fields), ProbeResult)
    except msgspec.ValidationError as error:
        raise WorkerError(f"the probe's answer is malformed: {foreign(error)}") from None
