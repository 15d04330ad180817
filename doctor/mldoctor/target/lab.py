"""Workers with a framework imported and probed: those kept as is, and those with a remedy."""

import contextlib
from collections.abc import Iterator
from typing import Any

import msgspec

from ..machine.memory import available_bytes
from ..model.findings import Remedy
from ..model.foreign import foreign
from ..model.plugin import Probe
from ..model.record import Record, encodable
from ..model.target import ProbeResult
from .crew import OUT_OF_TIME, Crew, OutOfTime
from .variables import recorded
from .worker import OWN_PYTHON, Worker, WorkerError, WorkerTimeout

ROOM_FOR_ANOTHER_BYTES = 2 << 30
TYPED_ANSWERS = ("blas", "pool", "gpu")


class ImportFailed(WorkerError):
    pass


class StillImporting(OutOfTime):
    """The budget ended while a framework was being imported."""

    def __init__(self, seconds: float) -> None:
        super().__init__(OUT_OF_TIME)
        self.seconds = seconds


class Patient(Record, frozen=True):
    worker: Worker
    result: ProbeResult


class Lab:
    def __init__(self, crew: Crew, python: str) -> None:
        self.crew = crew
        self.python = python
        self._as_is: dict[str, Patient] = {}

    def as_is(self, probe: Probe, started: Worker | None = None) -> Patient:
        """The framework in the user's own environment. It is kept, since imports are slow."""
        if probe.name not in self._as_is or not self._as_is[probe.name].worker.alive:
            worker = started or self.crew.start_for(self.python, probe.module)
            self._as_is[probe.name] = self._examine(worker, probe)
        return self._as_is[probe.name]

    def make_room(self, keep: Probe) -> None:
        """Where memory is short, end the other frameworks' workers. They restart if needed."""
        if available_bytes() < ROOM_FOR_ANOTHER_BYTES:
            for name, patient in self._as_is.items():
                if name != keep.name:
                    patient.worker.close()

    @contextlib.contextmanager
    def open(
        self, probe: Probe, remedy: Remedy | None = None, *, late: bool = False, own: bool = False
    ) -> Iterator[Patient]:
        """A new worker for one use. `own` runs the doctor's Python in place of the target."""
        worker = self.crew.start(OWN_PYTHON if own else self.python, remedy, late)
        with contextlib.closing(worker):
            yield self._examine(worker, probe)

    def _examine(self, worker: Worker, probe: Probe) -> Patient:
        try:
            imported = self._import(worker, probe)
            found = self.crew.ask(worker, "probe", probe.timeout_s, path=probe.path)
            return Patient(worker, _result(probe, worker, imported, found))
        except WorkerError:
            worker.close()
            raise

    def _import(self, worker: Worker, probe: Probe) -> dict[str, Any]:
        if probe.module is None:
            return {"variables": {}}
        allowed_s = self.crew.remaining_s
        try:
            return dict(self.crew.ask(worker, "import", probe.timeout_s, module=probe.module))
        except OutOfTime as error:
            raise (StillImporting(allowed_s) if allowed_s > 0 else error) from None
        except WorkerTimeout:  # a slow disk and a hang look alike
            still = f"import {probe.module} was still running after {probe.timeout_s:g} s"
            raise WorkerTimeout(still) from None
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
        "variables": recorded(imported["variables"]),
        "values": answer,
    }
    try:
        return msgspec.convert(encodable(fields), ProbeResult)
    except msgspec.ValidationError as error:
        raise WorkerError(f"the probe's answer is malformed: {foreign(error)}") from None
