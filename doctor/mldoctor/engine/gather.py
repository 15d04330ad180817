"""Gathers all the facts: those that are read, and then those that are measured."""

import os
from collections.abc import Collection, Sequence

import msgspec
from msgspec.structs import replace

from ..machine.load import LoadMeter, too_busy
from ..machine.power import PowerMeter
from ..machine.storage import describe_volume
from ..measure.reference import Reference
from ..measure.studies import Studies
from ..measure.suite import measure, measure_cpu
from ..model.facts import Facts, Measurement
from ..model.machine import Limits, ReadTest, Volume
from ..model.plugin import Probe
from ..model.record import Unknown, known_or, printable
from ..model.target import Python
from ..target.lab import Lab
from ..target.worker import OWN_PYTHON, WorkerError
from .devices import IN_USE, under_load
from .inspect import Inspector, suspects_first
from .options import Options, Progress


class Gatherer:
    def __init__(self, lab: Lab, limits: Limits, options: Options, progress: Progress) -> None:
        self._lab = lab
        self._crew = lab.crew
        self._options = options
        self._progress = progress
        self._limits = limits
        self.meter = LoadMeter(self._limits, lambda: lab.crew.pids)
        self.inspector = Inspector(lab, limits, options, progress)
        self.left_out: list[str] = []

    def gather(
        self,
        every_probe: Sequence[Probe],
        wanted: Sequence[Probe],
        asked: Collection[str] = (),
        no_turn: str | None = None,
    ) -> Facts:
        """`asked` names the studies to make: precision, timing."""
        start, power = self.meter.read(), PowerMeter(known_or(self._limits.affinity, (0,))[0])
        quick = self._options.mode == "quick"
        with self._crew.share(1 if quick else 0.55):
            facts = self.inspector.inspect(every_probe, wanted)
        unexamined = (each for each in facts.failures.values() if each.kind == "left-out")
        self.left_out += [f"{failure.title}: {failure.reason}" for failure in unexamined]
        load = Unknown(no_turn) if no_turn else self.meter.lasting(start)
        untimed = "--quick does not measure" if quick else no_turn or too_busy(load)
        facts = replace(facts, device_untimed=untimed or self._why_no_device(facts))
        studies = Studies(self._lab, facts, self._progress)
        if not untimed:
            start = self.meter.read()
            with self._crew.share(0.5):
                facts = replace(
                    facts,
                    timings=studies.timings() if "timing" in asked else (),
                    precision=studies.precision() if "precision" in asked else (),
                )
            with self._crew.share(0.4):
                probes = [probe for probe in wanted if probe.name in facts.probes]
                facts = replace(facts, benchmarks=self._measure(facts, probes))
            load = self.meter.lasting(start)
            untimed = too_busy(load)
        self.left_out += studies.left_out
        with self._crew.share(0.4):
            gpus = under_load(self._lab, facts, self._options.mode == "deep")
            volumes = self._volumes(facts.python, untimed)
        machine = replace(
            facts.machine, gpus=gpus, load=load, power=power.describe(), volumes=volumes
        )
        return replace(facts, machine=machine, untimed=untimed)

    def measured(self, facts: Facts, benchmarks: Collection[str], probes: Sequence[Probe]) -> Facts:
        """The facts, with just these benchmarks."""
        facts, start = replace(facts, device_untimed=self._why_no_device(facts)), self.meter.read()
        found = self._measure(
            facts, [probe for probe in probes if probe.name in facts.probes], benchmarks
        )
        return replace(facts, benchmarks=found, untimed=too_busy(self.meter.lasting(start)))

    def _why_no_device(self, facts: Facts) -> str | None:
        torch = facts.probes.get("torch")
        if not self._crew.may_use_gpu:
            return IN_USE
        return (
            None if torch and torch.gpu and torch.gpu.works else "PyTorch has no working GPU here"
        )

    def _measure(
        self, facts: Facts, probes: Sequence[Probe], only: Collection[str] = ()
    ) -> tuple[Measurement, ...]:
        deep = self._options.mode == "deep"
        self._progress("measuring the CPU")
        found = list(measure_cpu(self._crew, facts.machine, deep))
        reference = Reference.of(facts.machine, tuple(found))
        for probe in suspects_first(probes, facts.variables):
            self._lab.make_room(probe)
            usual = (
                b
                for b in probe.benchmarks
                if (probe.benchmark_id(b) in only if only else b.routine or deep)
            )
            for benchmark in (
                each for each in usual if not (each.on_device and facts.device_untimed)
            ):
                self._progress(f"measuring {benchmark.title}")
                try:
                    found.append(
                        measure(self._lab, self._limits, probe, benchmark, reference, deep)
                    )
                except WorkerError as error:
                    self.left_out.append(
                        f"{probe.benchmark_id(benchmark)}: {printable(str(error))}"
                    )
        return tuple(found)

    def _volumes(self, python: Python, untimed: str | None) -> tuple[Volume, ...]:
        packages = os.path.dirname(next(iter(python.modules.values()), "")) or python.prefix
        volumes = [describe_volume("environment", packages)]
        volumes += [describe_volume("data", os.path.abspath(path)) for path in self._options.data]
        return tuple(
            replace(
                each,
                path=printable(each.path),
                read=Unknown(untimed) if untimed else self._read(each),
            )
            for each in volumes
        )

    def _read(self, volume: Volume) -> ReadTest | Unknown:
        self._progress(f"reading from {volume.path}")
        seconds, files = (1.5, 200) if volume.role == "data" else (0.3, 10)
        try:  # in a worker, since a dead mount blocks for ever
            answer = self._crew.once(OWN_PYTHON, "reading", "test", volume.path, seconds, files)
        except WorkerError as error:
            return Unknown(f"reading it failed: {error}")
        result: ReadTest | Unknown = msgspec.convert(answer, ReadTest | Unknown)
        return result
