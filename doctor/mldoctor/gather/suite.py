"""The micro-benchmarks, as is."""

import contextlib
import statistics
import time
from collections.abc import Sequence

from msgspec.structs import replace

from ..environments.target import Target
from ..errors import OutOfTime, WorkerError
from ..machine.cgroup import Cgroups, throttling_between
from ..model.facts import Measurement
from ..model.machine import Limits, Machine
from ..model.plugin import Benchmark, Probe
from ..model.target import Pool
from ..workloads.benchmark import BenchmarkWorkload
from .reference import Reference, cpu_workloads

BURSTS = 3
DEEP_BURSTS = 11
SHORT_BURST_S, BURST_S = 0.004, 0.012
SECOND_LOOK_SHARE = 0.7  # of the expected rate
LONG_ENOUGH_S = 0.3

ProbeBenchmark = tuple[Probe, Benchmark]


def measure_cpu(target: Target, machine: Machine, deep: bool) -> tuple[Measurement, ...]:
    try:
        with cpu_workloads(target.pool, target.environment, machine) as (clock, peak):
            clock_rate = _Bursts(clock.prepare(), deep).measurement()
            alone = _Bursts(peak.prepare(), deep).measurement()
            cpus = machine.limits.usable_cpus
            peak.call("set_threads", cpus)
            together = _Bursts(peak.prepare(), deep).measurement() if cpus > 1 else alone
    except WorkerError:
        return ()  # the reference falls back on an estimate, and says so
    return clock_rate, replace(together, threads=cpus, scaling={1: alone.rate, cpus: together.rate})


def in_groups(wanted: Sequence[ProbeBenchmark], may_alternate: bool) -> list[list[ProbeBenchmark]]:
    """Group the benchmarks that do the same work in different libraries. The rest stand alone."""
    groups: list[list[ProbeBenchmark]] = []
    for probe, benchmark in wanted:
        peers = (
            group
            for group in groups
            if may_alternate
            and benchmark.peak_share
            and all(p is not probe and b.peak_share == benchmark.peak_share for p, b in group)
        )
        if group := next(peers, None):
            group.append((probe, benchmark))
        else:
            groups.append([(probe, benchmark)])
    return groups


def measure(
    target: Target,
    limits: Limits,
    group: Sequence[ProbeBenchmark],
    reference: Reference,
    deep: bool,
) -> dict[str, Measurement | WorkerError]:
    """Measure some benchmarks in alternation, so that a change in the machine's speed hits all."""
    found: dict[str, Measurement | WorkerError] = {}
    started: list[tuple[_Bursts, Pool | None]] = []
    for probe, benchmark in group:
        try:
            probed = target.unchanged(probe)
            workload = BenchmarkWorkload(target.pool, limits, [probed.worker], probe, benchmark)
            started.append((_Bursts(workload.prepare(), deep), probed.result.pool))
        except WorkerError as error:
            found[probe.benchmark_id(benchmark)] = error
    while unfinished := [b for b, _ in started if not (b.is_enough or b.workload.id in found)]:
        for bursts in unfinished:
            try:
                bursts.add()
            except WorkerError as error:
                found[bursts.workload.id] = error
    for bursts, pool in started:
        if bursts.workload.id not in found:
            found[bursts.workload.id] = _completed(bursts, pool, limits, reference, deep)
    return found


class _Bursts:
    """The rates of a prepared workload. It has at least one."""

    def __init__(self, workload: BenchmarkWorkload, deep: bool, *, full: bool = False) -> None:
        self.workload = workload
        # Threads that wake on one CPU stall in each small operation, until the system moves them.
        may_stall = workload.benchmark.threaded and len(workload.benchmark.sizes) == 1
        is_same_anyway = workload.throttled or workload.call_s >= BURST_S
        self.are_short = not (deep or full or may_stall or is_same_anyway)
        self._deep = deep
        self._rates: list[float] = []
        self._remaining_s = LONG_ENOUGH_S * (5 if deep else 1)
        self._periods = self._throttled = 0
        self.add()

    @property
    def is_enough(self) -> bool:
        return len(self._rates) >= (DEEP_BURSTS if self._deep else BURSTS) or self._remaining_s <= 0

    def add(self) -> None:
        start = time.monotonic()
        before = Cgroups().throttling_by_level() if self.workload.throttled else None
        try:
            seconds = SHORT_BURST_S if self.are_short else BURST_S
            self._rates.append(self.workload.measure(len(self._rates), seconds))
        except OutOfTime:
            if not self._rates:
                raise
            self._remaining_s = 0
        self._remaining_s -= time.monotonic() - start
        if before and (levels := throttling_between(before, Cgroups().throttling_by_level())):
            periods, throttled = max(levels.values(), key=lambda counts: counts[1])
            self._periods += periods
            self._throttled += throttled

    def measurement(self) -> Measurement:
        """Run the bursts that remain, and sum all up."""
        while not self.is_enough:
            self.add()
        workload, benchmark = self.workload, self.workload.benchmark
        return Measurement(
            id=workload.id,
            title=benchmark.title,
            version=benchmark.version,
            size=workload.size,
            unit=benchmark.unit,
            rate=statistics.median(self._rates),
            low=min(self._rates),
            high=max(self._rates),
            ladder=workload.ladder,
            first_call_s=workload.first_call_s,
            call_s=workload.call_s,
            throttled_share=self._throttled / self._periods if self._periods else None,
        )


def _completed(
    bursts: _Bursts, pool: Pool | None, limits: Limits, reference: Reference, deep: bool
) -> Measurement:
    """The measurement, with its expected rate and its rates at other thread counts."""
    found, workload = bursts.measurement(), bursts.workload
    benchmark = workload.benchmark
    if expected := reference.expected(benchmark):
        if bursts.are_short and found.rate < SECOND_LOOK_SHARE * expected:
            with contextlib.suppress(WorkerError):  # nothing is called slow from short bursts
                found = _Bursts(workload, deep, full=True).measurement()
        basis = "measured peak" if reference.measured and benchmark.peak_share else "estimate"
        found = replace(found, expected=expected, basis=basis)
    if pool is None or not benchmark.threaded:
        return found
    scaling = _sweep(workload, limits, pool.threads, found.rate, deep) if benchmark.sweep else {}
    return replace(found, threads=pool.threads, scaling=scaling)


def thread_counts(limits: Limits, deep: bool) -> list[int]:
    """One, all, all but one, one a core, and half of that, which is one socket or the fast cores."""
    counts = {1, limits.usable_cpus, limits.usable_cores, max(limits.usable_cores // 2, 1)}
    if limits.usable_cpus > 4:  # where one busy process does not stop the measuring
        counts.add(limits.usable_cpus - 1)
    if deep:
        counts |= {2**power for power in range(limits.usable_cpus.bit_length())}
    return sorted(counts)


def _sweep(
    workload: BenchmarkWorkload, limits: Limits, now: int, rate: float, deep: bool
) -> dict[int, float]:
    scaling, is_resized = {now: rate}, False
    with contextlib.suppress(WorkerError):  # not every pool can be resized
        for count in thread_counts(limits, deep):
            if count != now:
                workload.call("set_threads", count)
                is_resized = True
                scaling[count] = _Bursts(workload, deep).measurement().rate
    if is_resized:
        try:
            workload.call("set_threads", now)
        except WorkerError:
            workload.close()  # later trials must not take this worker for an unchanged one
    return dict(sorted(scaling.items())) if len(scaling) > 1 else {}
