"""The micro-benchmarks, as is."""

import contextlib
import statistics
import time

from msgspec.structs import replace

from ..environments.target import Target
from ..errors import WorkerError
from ..machine.cgroup import Cgroups
from ..model.facts import Measurement
from ..model.machine import Limits, Machine
from ..model.plugin import Benchmark, Probe
from ..workloads.benchmark import BenchmarkWorkload
from .reference import Reference, cpu_workloads

BURSTS = 3
DEEP_BURSTS = 11
BURST_S = 0.012
LONG_ENOUGH_S = 0.3


def measure_cpu(target: Target, machine: Machine, deep: bool) -> tuple[Measurement, ...]:
    try:
        with cpu_workloads(target.pool, target.environment, machine) as (clock, peak):
            clock_rate = _measure(clock, deep)
            alone = _measure(peak, deep)
            cpus = machine.limits.usable_cpus
            peak.call("set_threads", cpus)
            together = _measure(peak, deep) if cpus > 1 else alone
    except WorkerError:
        return ()  # the reference falls back on an estimate, and says so
    return clock_rate, replace(together, threads=cpus, scaling={1: alone.rate, cpus: together.rate})


def measure(
    target: Target,
    limits: Limits,
    probe: Probe,
    benchmark: Benchmark,
    reference: Reference,
    deep: bool,
) -> Measurement:
    probed = target.unchanged(probe)
    workload = BenchmarkWorkload(target.pool, limits, [probed.worker], probe, benchmark)
    pool = probed.result.pool if benchmark.threaded else None
    found = _measure(workload, deep)
    if expected := reference.expected(benchmark):
        basis = "measured peak" if reference.measured and benchmark.peak_share else "estimate"
        found = replace(found, expected=expected, basis=basis)
    if pool is None:
        return found
    scaling = _sweep(workload, limits, pool.threads, found.rate, deep) if benchmark.sweep else {}
    return replace(found, threads=pool.threads, scaling=scaling)


def _measure(workload: BenchmarkWorkload, deep: bool) -> Measurement:
    workload.prepare()
    before = Cgroups().throttling() if workload.throttled else None
    rates = _bursts(workload, deep)
    after = before and Cgroups().throttling()
    periods, throttled = (
        (after[0] - before[0], after[1] - before[1]) if before and after else (0, 0)
    )
    benchmark = workload.benchmark
    return Measurement(
        id=workload.id,
        title=benchmark.title,
        version=benchmark.version,
        size=workload.size,
        unit=benchmark.unit,
        rate=statistics.median(rates),
        low=min(rates),
        high=max(rates),
        ladder=workload.ladder,
        first_call_s=workload.first_call_s,
        call_s=workload.call_s,
        throttled_share=throttled / periods if periods else None,
    )


def _bursts(workload: BenchmarkWorkload, deep: bool) -> list[float]:
    rates: list[float] = []
    end = time.monotonic() + LONG_ENOUGH_S * (5 if deep else 1)
    while len(rates) < (DEEP_BURSTS if deep else BURSTS) and (not rates or time.monotonic() < end):
        rates.append(workload.measure(len(rates), BURST_S))
    return rates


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
                scaling[count] = statistics.median(_bursts(workload, deep))
    if is_resized:
        try:
            workload.call("set_threads", now)
        except WorkerError:
            workload.close()  # later trials must not take this worker for an unchanged one
    return dict(sorted(scaling.items())) if len(scaling) > 1 else {}
