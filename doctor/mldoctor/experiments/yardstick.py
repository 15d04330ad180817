"""Measures what an install would gain, against a good BLAS or against the CPU itself."""

import contextlib
from collections.abc import Callable

from msgspec.structs import replace

from ..environments.target import ProbedWorker
from ..errors import WorkerError
from ..gather.reference import Reference, cpu_workloads
from ..libraries.installed import library_with
from ..model.environment import Changes
from ..model.findings import Trial
from ..model.record import known_or
from ..model.target import Blas, ProbeResult
from .benchmark_trials import BenchmarkTrials

# How far real libraries fall on either side of the share of peak that is expected of them.
ESTIMATE_LOW, ESTIMATE_HIGH = 0.75, 1.3
NOMINAL_DOUBT = 1.5  # a stated clock can be this far from the real one
# The ratio of two BLAS libraries moves this much from run to run, which one run cannot see.
BETWEEN_RUNS = 1.15
GOOD_BLAS = {"openblas": "OpenBLAS", "accelerate": "Accelerate", "mkl": "MKL"}
PEAK_ESTIMATE = "a good BLAS, as estimated from this CPU's measured peak"
NOMINAL_ESTIMATE = "a good BLAS, as estimated from this CPU's vector width and clock"
NO_YARDSTICK = "there is nothing to compare this benchmark with"

Yardstick = Callable[[BenchmarkTrials, str, ProbedWorker, Changes], Trial]


def against_yardstick(trials: BenchmarkTrials, benchmark: str, given: Changes = ()) -> Trial:
    """An untested trial with the figures of the best yardstick that can be measured."""

    def measured(yardstick: Yardstick) -> Trial:
        def run() -> Trial:
            with contextlib.ExitStack() as stack:
                (worker,) = trials.workers(stack, benchmark, given)
                return yardstick(trials, benchmark, worker, given)

        return trials.guarded(benchmark, run)

    trial = measured(_own_blas)
    if trial.speedup is None:
        trial = measured(_measured_peak)
    if trial.speedup is None and not given:
        trial = _nominal_peak(trials, benchmark) or trial
    if trial.speedup is None:
        return replace(trial, verdict="untested")
    return replace(trial, verdict="untested", reason="the fix is an install", reason_code=None)


def _own_blas(
    trials: BenchmarkTrials, benchmark: str, worker: ProbedWorker, given: Changes
) -> Trial:
    """The same matrix multiplication in mldoctor's own Python, if that has another good BLAS."""
    share, probe = trials.registry.benchmark(benchmark)[1].peak_share, library_with("blas").probe
    twins = [twin for twin in probe.benchmarks if twin.peak_share == share]
    if not (twins and share):
        raise WorkerError(NO_YARDSTICK)
    with trials.target.open(probe, given, own_python=True) as own:
        blas = _other_good_blas(
            own.result, worker.result, trials.facts.machine.cpu.vendor == "intel"
        )
        twin = trials.workload(probe.benchmark_id(twins[0]), own)
        trial = trials.compare(trials.workload(benchmark, worker), twin, same_work=False)
    named = f"{GOOD_BLAS[blas.vendor]} {blas.version or ''}".strip()
    yardstick = f"{named} on this machine"
    return _scaled(trial, yardstick, low=1 / BETWEEN_RUNS, high=BETWEEN_RUNS)


def _other_good_blas(own: ProbeResult, examined: ProbeResult, on_intel: bool) -> Blas:
    def build(blas: object) -> object:
        return (blas.vendor, blas.version, blas.kernel) if isinstance(blas, Blas) else None

    blas = own.blas
    if isinstance(blas, Blas) and build(blas) != build(examined.blas):
        is_good_here = blas.vendor in GOOD_BLAS and (blas.vendor != "mkl" or on_intel)
        if is_good_here:
            return blas
    raise WorkerError(f"mldoctor's own {own.title} has no other optimised BLAS")


def _measured_peak(
    trials: BenchmarkTrials, benchmark: str, worker: ProbedWorker, given: Changes
) -> Trial:
    share = trials.registry.benchmark(benchmark)[1].peak_share
    if share is None:
        raise WorkerError(NO_YARDSTICK)
    target = trials.target
    with cpu_workloads(target.pool, target.environment, trials.facts.machine) as (_, peak):
        peak.call("set_threads", _threads(trials, worker.result))
        trial = trials.compare(trials.workload(benchmark, worker), peak, same_work=False)
    return _scaled(trial, PEAK_ESTIMATE, share=share, low=ESTIMATE_LOW, high=ESTIMATE_HIGH)


def _nominal_peak(trials: BenchmarkTrials, benchmark: str) -> Trial | None:
    facts = trials.facts
    measured = known_or(facts.measurement(benchmark), None)
    probe, declared = trials.registry.benchmark(benchmark)
    threads = _threads(trials, facts.probes[probe.name])
    expected = Reference.of(facts.machine, ()).expected(declared, threads)
    if measured is None or expected is None:
        return None
    trial = Trial(
        "untested",
        benchmark,
        speedup=expected / measured.rate,
        low=expected / measured.high,
        high=expected / measured.low,
        workload=measured.title,
        unit=measured.unit,
        as_is=measured.rate,
    )
    low, high = ESTIMATE_LOW / NOMINAL_DOUBT, ESTIMATE_HIGH * NOMINAL_DOUBT
    return _scaled(trial, NOMINAL_ESTIMATE, low=low, high=high)


def _threads(trials: BenchmarkTrials, probed: ProbeResult) -> int:
    """Another BLAS would obey the same thread settings, so their cost is not counted here."""
    pool, usable = probed.pool, trials.facts.machine.limits.usable_cpus
    return min(pool.threads, usable) if pool and pool.layer != "disabled" else usable


def _scaled(trial: Trial, yardstick: str, *, share: float = 1, low: float, high: float) -> Trial:
    """The trial against a share of its yardstick, with its interval widened by these factors."""
    if not (trial.speedup and trial.low and trial.high and trial.as_is):
        return trial
    return replace(
        trial,
        speedup=round(trial.speedup * share, 3),
        low=round(trial.low * share * low, 3),
        high=round(trial.high * share * high, 3),
        with_remedy=trial.as_is * trial.speedup * share,
        yardstick=yardstick,
    )
