"""Sets up the two sides of a trial, for each way of testing a finding."""

import contextlib
import statistics
from collections.abc import Callable

from msgspec.structs import replace

from .. import catalog
from ..machine.load import LoadMeter
from ..machine.memory import available_bytes
from ..model.facts import Facts
from ..model.findings import Remedy, Trial
from ..model.record import known_or
from ..model.target import Blas, ProbeResult
from ..registry import Registry
from ..target.lab import Lab, Patient
from ..target.worker import WorkerError
from .reference import Reference, cpu_runners
from .runner import NoRoom, Runner
from .trial import RemedyFailed, blame_remedy, run_trial

QUICK_IMPORT_S = 1.5
MAX_COPIES = 8
COPY_BYTES = 600 << 20
# How far real libraries fall on either side of the share of peak that is expected of them.
ESTIMATE_LOW, ESTIMATE_HIGH = 0.75, 1.3
# The ratio of two BLAS libraries moves this much from run to run, which one run cannot see.
BETWEEN_RUNS = 1.15
PEAK_ESTIMATE = "an estimate from this CPU's measured peak"
NOMINAL_ESTIMATE = "an estimate from this CPU's vector width and clock"


class Bench:
    """Every method returns a Trial, whatever goes wrong in a worker."""

    def __init__(
        self, lab: Lab, registry: Registry, facts: Facts, meter: LoadMeter, deep: bool = False
    ) -> None:
        self.lab = lab
        self.registry = registry
        self.facts = facts
        self.deep = deep
        self._meter = meter

    def runner(self, benchmark: str, *patients: Patient) -> Runner:
        """In the given workers, or else as is."""
        probe, found = self.registry.benchmark(benchmark)
        workers = [patient.worker for patient in patients or [self.lab.as_is(probe)]]
        return Runner(self.lab.crew, self.facts.machine.limits, workers, probe, found)

    def guarded(self, benchmark: str, run: Callable[[], Trial]) -> Trial:
        probe, found = self.registry.benchmark(benchmark)
        self.lab.make_room(probe)
        try:
            return run()
        except RemedyFailed as error:
            reason = f"with the remedy, the benchmark failed: {error}"
            return Trial("unsafe", benchmark, workload=found.title, reason=reason)
        except WorkerError as error:
            return Trial("untested", benchmark, workload=found.title, reason=str(error))

    def compare(
        self, as_is: Runner, other: Runner, same_job: bool = True, least_s: float = 0
    ) -> Trial:
        return run_trial(
            as_is, other, self._meter, deep=self.deep, same_job=same_job, least_s=least_s
        )

    def workers(
        self,
        stack: contextlib.ExitStack,
        benchmark: str,
        remedy: Remedy | None,
        copies: int = 1,
        late: bool = False,
    ) -> list[Patient]:
        """One side's workers, which end with the stack."""
        probe, _ = self.registry.benchmark(benchmark)
        if copies > 1 and copies > min(MAX_COPIES, available_bytes() // COPY_BYTES // 2):
            raise NoRoom(f"{copies} processes at once are too many to try")
        kept = [] if remedy else [self.lab.as_is(probe)]
        with blame_remedy() if remedy else contextlib.nullcontext():
            opening = (self.lab.open(probe, remedy, late=late) for _ in range(copies - len(kept)))
            return [*kept, *map(stack.enter_context, opening)]

    def apply(self, benchmark: str, remedy: Remedy, given: Remedy | None = None) -> Trial:
        """A plain trial of one remedy, against the target as is or with another."""

        def run() -> Trial:
            with contextlib.ExitStack() as stack:
                before = self.runner(benchmark, *self.workers(stack, benchmark, given))
                after = self.runner(benchmark, *self.workers(stack, benchmark, remedy))
                return self.compare(before, after)

        return self.guarded(benchmark, run)

    def cores_are_shared(self) -> bool:
        """Whether the cores now do little more together than one alone, as a hypervisor can arrange."""
        cores = self.facts.machine.limits.usable_cores
        with (
            contextlib.suppress(WorkerError),
            cpu_runners(self.lab.crew, self.facts.machine) as (_, peak),
        ):
            rates = []
            for threads in (1, cores):
                peak.call("set_threads", threads)
                rates.append(statistics.median(map(peak.prepare().burst, range(3))))
            return cores > 1 and rates[1] < 1.4 * rates[0]
        return False

    def against(self, other: "Bench", benchmark: str) -> Trial:
        """Another Python, in the place of a remedy."""
        other.lab.make_room(self.registry.benchmark(benchmark)[0])
        return self.guarded(
            benchmark,
            lambda: self.compare(self.runner(benchmark), other.runner(benchmark), same_job=False),
        )

    def rewrite(self, benchmark: str, better: str) -> Trial:
        def run() -> Trial:
            probe, _ = self.registry.benchmark(better)
            # Apart, neither side's idle threads disturb the other. A slow import is not worth that.
            apart = self.facts.probes[probe.name].import_s < QUICK_IMPORT_S
            with contextlib.ExitStack() as stack:
                patients = [stack.enter_context(self.lab.open(probe))] if apart else []
                rewritten = self.runner(better, *patients)
                rewritten.slot = 1
                return self.compare(self.runner(benchmark), rewritten)

        return self.guarded(benchmark, run)

    def yardstick(self, benchmark: str, given: Remedy | None = None) -> Trial:
        """Against the doctor's own NumPy if that has another good BLAS, else against the CPU."""

        def against(other: Callable[[str, Patient, Remedy | None], Trial]) -> Trial:
            with contextlib.ExitStack() as stack:
                return other(benchmark, self.workers(stack, benchmark, given)[0], given)

        trial = self.guarded(benchmark, lambda: against(self._against_numpy))
        if trial.speedup is None:
            trial = self.guarded(benchmark, lambda: against(self._against_peak))
        if trial.speedup is None and not (self.facts.untimed or given):
            trial = self._against_nominal(benchmark) or trial
        reason = "the remedy is an install" if trial.speedup else trial.reason
        return replace(trial, verdict="untested", reason=reason)

    def _against_numpy(self, benchmark: str, patient: Patient, given: Remedy | None) -> Trial:
        _, found = self.registry.benchmark(benchmark)
        twins = [b for b in catalog.NUMPY.benchmarks if b.peak_share == found.peak_share]
        if not (twins and found.peak_share):
            raise WorkerError("this benchmark has no yardstick")
        with self.lab.open(catalog.NUMPY, given, own=True) as own:
            blas = self._other_good_blas(own.result, patient.result)
            twin = self.runner(catalog.NUMPY.benchmark_id(twins[0]), own)
            trial = self.compare(self.runner(benchmark, patient), twin, same_job=False)
        name = {"openblas": "OpenBLAS", "mkl": "MKL", "accelerate": "Accelerate"}[blas.vendor]
        named = f"{name} {blas.version or ''}".strip()
        if trial.low and trial.high:
            low, high = trial.low / BETWEEN_RUNS, trial.high * BETWEEN_RUNS
            trial = replace(trial, low=round(low, 3), high=round(high, 3))
        return replace(trial, yardstick=f"the same product with {named}, in mldoctor's own NumPy")

    def _other_good_blas(self, own: ProbeResult, patient: ProbeResult) -> Blas:
        def kind(blas: object) -> object:
            return (blas.vendor, blas.version, blas.kernel) if isinstance(blas, Blas) else None

        good = ["openblas", "accelerate"] + ["mkl"] * (self.facts.machine.cpu.vendor == "intel")
        blas = own.blas
        if (
            not isinstance(blas, Blas)
            or blas.vendor not in good
            or kind(blas) == kind(patient.blas)
        ):
            raise WorkerError("mldoctor's own NumPy has no other optimised BLAS")
        return blas

    def _threads(self, probed: ProbeResult) -> int:
        """Another BLAS would obey the same thread settings, so their cost is not counted here."""
        pool, usable = probed.pool, self.facts.machine.limits.usable_cpus
        return min(pool.threads, usable) if pool and pool.layer != "disabled" else usable

    def _against_peak(self, benchmark: str, patient: Patient, given: Remedy | None) -> Trial:
        share = self.registry.benchmark(benchmark)[1].peak_share
        if share is None:
            raise WorkerError("this benchmark has no yardstick")
        with cpu_runners(self.lab.crew, self.facts.machine) as (_, peak):
            peak.call("set_threads", self._threads(patient.result))
            trial = self.compare(self.runner(benchmark, patient), peak, same_job=False)
        return _estimated(trial, share, 1, PEAK_ESTIMATE)

    def _against_nominal(self, benchmark: str) -> Trial | None:
        measured = known_or(self.facts.measurement(benchmark), None)
        reference = Reference.of(self.facts.machine, ())
        probe, found = self.registry.benchmark(benchmark)
        expected = reference.expected(found, self._threads(self.facts.probes[probe.name]))
        if measured is None or expected is None:
            return None
        speedup, low, high = (expected / r for r in (measured.rate, measured.high, measured.low))
        trial = Trial(
            "untested", benchmark, speedup, low, high, measured.title, measured.unit, measured.rate
        )
        return _estimated(trial, 1, 1.5, NOMINAL_ESTIMATE)


def _estimated(trial: Trial, share: float, doubt: float, yardstick: str) -> Trial:
    if not (trial.speedup and trial.low and trial.high and trial.as_is):
        return trial
    return replace(
        trial,
        speedup=round(trial.speedup * share, 3),
        low=round(trial.low * share * ESTIMATE_LOW / doubt, 3),
        high=round(trial.high * share * ESTIMATE_HIGH * doubt, 3),
        with_remedy=trial.as_is * trial.speedup * share,
        yardstick=yardstick,
    )
