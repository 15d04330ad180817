"""Gathers all the facts: those that are read, and then those that are measured."""

import os
from collections.abc import Collection, Sequence

import msgspec
from msgspec.structs import replace

from ..environments.target import Target
from ..errors import WorkerError
from ..libraries.installed import library_with
from ..machine.load import LoadMeter, too_busy
from ..machine.power import PowerMeter
from ..machine.storage import describe_volume
from ..model.environment import Environment
from ..model.facts import Facts, Measurement
from ..model.machine import Limits, ReadTest, Volume
from ..model.options import Options
from ..model.plugin import Benchmark, Probe
from ..model.record import Unknown, known_or, printable
from ..model.target import Python
from ..process.numbered_progress import NumberedProgress
from .devices import IN_USE
from .gpu_load import under_load
from .inspector import Inspector, suspects_first
from .on_demand import worth_measuring
from .reference import Reference
from .studies import Studies
from .suite import in_groups, measure, measure_cpu

# The most that each step takes of the time that remains. The rest is for trials.
INSPECTING_SHARE, STUDIES_SHARE, MEASURING_SHARE = 0.55, 0.5, 0.4


class Gatherer:
    def __init__(
        self, target: Target, limits: Limits, options: Options, progress: NumberedProgress
    ) -> None:
        self._target = target
        self._pool = target.pool
        self._options = options
        self._progress = progress
        self._limits = limits
        self.meter = LoadMeter(self._limits, lambda: target.pool.supervisor.pids)
        self._inspector = Inspector(target, limits, options, progress)
        self.left_out: list[str] = []

    def gather(
        self,
        every_probe: Sequence[Probe],
        wanted: Sequence[Probe],
        study_names: Collection[str] = (),
        why_no_turn: str | None = None,
    ) -> Facts:
        """`study_names` are the studies to make: precision, timing."""
        start, power = self.meter.read(), PowerMeter(known_or(self._limits.affinity, (0,))[0])
        quick = self._options.mode == "quick"
        with self._pool.deadline.share(1 if quick else INSPECTING_SHARE):
            facts = self._inspector.inspect(every_probe, wanted, try_all=True)
        self._progress.advance()
        unexamined = (failure for failure in facts.failures.values() if failure.kind == "left-out")
        self.left_out += [f"{failure.title}: {failure.reason}" for failure in unexamined]
        load = Unknown(why_no_turn) if why_no_turn else self.meter.lasting(start)
        why_untimed = "--quick does not measure" if quick else why_no_turn or too_busy(load)
        facts = replace(facts, device_untimed=why_untimed or self._why_no_device(facts))
        studies = Studies(self._target, facts, self._progress)
        if not why_untimed:
            probes = [probe for probe in wanted if probe.name in facts.probes]
            if not self._options.thorough:
                probes = worth_measuring(probes, self._target.environment.variables)
            start = self.meter.read()
            with self._pool.deadline.share(STUDIES_SHARE):
                facts = replace(
                    facts,
                    timings=studies.timings() if "timing" in study_names else (),
                    precision=studies.precision() if "precision" in study_names else (),
                )
            with self._pool.deadline.share(MEASURING_SHARE):
                facts = replace(facts, benchmarks=self._measure(facts, probes))
            load = self.meter.lasting(start)
            why_untimed = too_busy(load)
        self.left_out += studies.left_out
        with self._pool.deadline.share(MEASURING_SHARE):
            gpus = under_load(self._target, facts, self._options.mode == "deep")
            volumes = self._volumes(facts.python, why_untimed)
        self.left_out += [
            f"--data {volume.path}: {volume.read.reason}"
            for volume in volumes
            if volume.role == "data" and isinstance(volume.read, Unknown)
        ]
        machine = replace(
            facts.machine, gpus=gpus, load=load, power=power.describe(), volumes=volumes
        )
        return replace(facts, machine=machine, untimed=why_untimed)

    def with_benchmarks(
        self, facts: Facts, benchmarks: Collection[str], probes: Sequence[Probe]
    ) -> Facts:
        """The facts, with just these benchmarks."""
        facts, start = replace(facts, device_untimed=self._why_no_device(facts)), self.meter.read()
        found = self._measure(
            facts, [probe for probe in probes if probe.name in facts.probes], benchmarks
        )
        return replace(facts, benchmarks=found, untimed=too_busy(self.meter.lasting(start)))

    def _why_no_device(self, facts: Facts) -> str | None:
        library = library_with("device")
        probed = facts.probes.get(library.name)
        if not self._pool.may_use_gpu:
            return IN_USE
        works = probed and probed.gpu and probed.gpu.works
        return None if works else f"{library.title} has no working GPU here"

    def _measure(
        self, facts: Facts, probes: Sequence[Probe], only: Collection[str] = ()
    ) -> tuple[Measurement, ...]:
        deep = self._options.mode == "deep"
        self._progress("measuring the CPU")
        of_cpu = measure_cpu(self._target, facts.machine, deep)
        reference = Reference.of(facts.machine, of_cpu)
        wanted = {
            probe.benchmark_id(b): (probe, b)
            for probe in suspects_first(probes, facts.variables)
            for b in probe.benchmarks
            if (probe.benchmark_id(b) in only if only else _is_usual(b, deep))
            and not (b.on_device and facts.device_untimed)
        }
        found: dict[str, Measurement | WorkerError] = {}
        for group in in_groups(list(wanted.values()), may_alternate=self._target.has_room()):
            probe, benchmark = group[0]
            self._target.make_room(probe)
            self._progress(f"measuring {benchmark.title}")
            found |= measure(self._target, self._limits, group, reference, deep)
        self.left_out += [
            f"{id}: {printable(str(found[id]))}"
            for id in wanted
            if isinstance(found[id], WorkerError)
        ]
        return (*of_cpu, *(m for id in wanted if isinstance(m := found[id], Measurement)))

    def _volumes(self, python: Python, why_untimed: str | None) -> tuple[Volume, ...]:
        packages = os.path.dirname(next(iter(python.modules.values()), "")) or python.prefix
        volumes = [describe_volume("environment", packages)]
        volumes += [describe_volume("data", os.path.abspath(path)) for path in self._options.data]
        return tuple(
            replace(
                volume,
                path=printable(volume.path),
                read=Unknown(why_untimed) if why_untimed else self._read(volume),
            )
            for volume in volumes
        )

    def _read(self, volume: Volume) -> ReadTest | Unknown:
        self._progress(f"reading from {volume.path}")
        seconds, files = (1.5, 200) if volume.role == "data" else (0.3, 10)
        try:  # in a worker, since a dead mount blocks for ever
            answer = self._pool.call_once(
                Environment.current(), "reading.py", "test", volume.path, seconds, files
            )
        except WorkerError as error:
            return Unknown(f"reading it failed: {error}")
        result: ReadTest | Unknown = msgspec.convert(answer, ReadTest | Unknown)
        return result


def _is_usual(benchmark: Benchmark, deep: bool) -> bool:
    return (benchmark.routine or deep) and not benchmark.trials_only
