"""Sets up the two sides of a trial on a benchmark."""

import contextlib
import copy
from collections.abc import Callable

from msgspec.structs import replace

from ..environments.target import ProbedWorker, Target
from ..errors import RunFailed, blaming_the_remedy
from ..machine.load import LoadMeter
from ..machine.memory import available_bytes
from ..model.environment import Changes, PinCpus
from ..model.facts import Facts
from ..model.findings import Trial
from ..model.record import known_or
from ..process.preload import CannotPreload
from ..registry import Registry
from ..workloads.benchmark import BenchmarkWorkload, NoRoom
from . import policy
from .loop import failed_trial, rough_gain, run_trial
from .shared_cores import despite_shared_cores, share_one_core

ESTABLISHED_S = 3.0  # a shorter trial may not cancel a warning
BUDGET_SHARE = 0.1  # the most that one such trial takes
QUICK_IMPORT_S = 1.5
MAX_COPIES = 8
COPY_BYTES = 600 << 20


class BenchmarkTrials:
    """Runs trials in one target. A method that returns a Trial does so whatever a worker does."""

    def __init__(
        self,
        target: Target,
        registry: Registry,
        facts: Facts,
        meter: LoadMeter,
        *,
        deep: bool = False,
    ) -> None:
        self.target = target
        self.registry = registry
        self.facts = facts
        self.deep = deep
        self.deadline = target.pool.deadline
        self._meter = meter
        self._usual = policy.BENCHMARK

    def with_policy(self, usual: policy.Policy) -> "BenchmarkTrials":
        """The same, with trials of another length."""
        other = copy.copy(self)
        other._usual = usual
        return other

    def workload(self, benchmark: str, *workers: ProbedWorker) -> BenchmarkWorkload:
        """The benchmark in the given workers, or else in the unchanged environment."""
        probe, declared = self.registry.benchmark(benchmark)
        processes = [probed.worker for probed in workers or [self.target.unchanged(probe)]]
        return BenchmarkWorkload(
            self.target.pool, self.facts.machine.limits, processes, probe, declared
        )

    def workers(
        self,
        stack: contextlib.ExitStack,
        benchmark: str,
        changes: Changes,
        *,
        copies: int = 1,
        late: bool = False,
    ) -> list[ProbedWorker]:
        """One side's workers, which end with the stack."""
        probe, _ = self.registry.benchmark(benchmark)
        if copies > 1 and copies > min(MAX_COPIES, available_bytes() // COPY_BYTES // 2):
            raise NoRoom(f"{copies} processes at once are too many to try")
        workers = [] if changes else [self.target.unchanged(probe)]
        with blaming_the_remedy() if changes else contextlib.nullcontext():
            while len(workers) < copies:
                workers.append(stack.enter_context(self.target.open(probe, changes, late=late)))
        for library in workers[0].worker.environment.preloads:
            if not library.took_effect(workers[0].worker.observed):
                raise CannotPreload(f"Python did not load {library.name} from the temporary folder")
        return workers

    def guarded(self, benchmark: str, run: Callable[[], Trial]) -> Trial:
        """The trial that `run` gives, or one that says why it failed."""
        probe, declared = self.registry.benchmark(benchmark)
        self.target.make_room(probe)
        try:
            return run()
        except RunFailed as error:
            return failed_trial(Trial("untested", benchmark, workload=declared.title), error)

    def compare(
        self,
        before: BenchmarkWorkload,
        after: BenchmarkWorkload,
        *,
        same_work: bool = True,
        least_s: float = 0,
    ) -> Trial:
        """Run one trial. Raises RunFailed if a side fails."""
        before.prepare_beside(after, same_work=same_work)
        chosen = replace(policy.DEEP_BENCHMARK if self.deep else self._usual, least_s=least_s)
        return run_trial(before, after, chosen, self.deadline, self._meter)

    def compare_patiently(
        self, before: BenchmarkWorkload, after: BenchmarkWorkload, changes: Changes
    ) -> Trial:
        """A longer trial, for `changes` that the facts alone say will help."""
        least_s = min(ESTABLISHED_S, self.deadline.remaining_s * BUDGET_SHARE)

        def run() -> Trial:
            return self.compare(before, after, least_s=least_s)

        if least_s and before.benchmark.threaded and not before.throttled:
            return despite_shared_cores(run, lambda: self.cores_are_shared(changes))
        return run()

    def screen(self, before: BenchmarkWorkload, after: BenchmarkWorkload, pairs: int) -> float:
        """A rough gain between two prepared workloads. Raises RunFailed if a side fails."""
        return rough_gain(before, after, policy.rough(pairs), self.deadline)

    def apply(
        self, benchmark: str, changes: Changes, given: Changes = (), *, patiently: bool = False
    ) -> Trial:
        """A trial of some changes, against the unchanged environment or against other changes."""

        def run() -> Trial:
            with contextlib.ExitStack() as stack:
                before = self.workload(benchmark, *self.workers(stack, benchmark, given))
                after = self.workload(benchmark, *self.workers(stack, benchmark, changes))
                if patiently:
                    return self.compare_patiently(before, after, changes)
                return self.compare(before, after)

        return self.guarded(benchmark, run)

    def against(self, other: "BenchmarkTrials", benchmark: str) -> Trial:
        """A trial of another target, in the place of a remedy."""
        other.target.make_room(self.registry.benchmark(benchmark)[0])

        def run() -> Trial:
            return self.compare(
                self.workload(benchmark), other.workload(benchmark), same_work=False
            )

        return self.guarded(benchmark, run)

    def rewrite(self, benchmark: str, better: str) -> Trial:
        """A trial of a better way to write the same work."""

        def run() -> Trial:
            probe, _ = self.registry.benchmark(better)
            with contextlib.ExitStack() as stack:
                workers = []
                # Apart, neither side's idle threads disturb the other. A slow import is not worth it.
                if self.facts.probes[probe.name].import_s < QUICK_IMPORT_S:
                    workers.append(stack.enter_context(self.target.open(probe)))
                rewritten = self.workload(better, *workers)
                rewritten.slot = 1
                return self.compare(self.workload(benchmark), rewritten)

        return self.guarded(benchmark, run)

    def cores_are_shared(self, changes: Changes) -> bool:
        """Whether the cores that `changes` leave now do little more together than one alone."""
        machine = self.facts.machine
        limits, pins = machine.limits, tuple(c for c in changes if isinstance(c, PinCpus))
        for pin in pins:
            cpus = len(pin.cpus)
            cores = min(cpus, known_or(machine.cpu.physical_cores, limits.cores))
            limits = replace(limits, cpus=cpus, cores=cores)
        environment = self.target.environment.with_changes(pins)
        return share_one_core(self.target.pool, environment, machine, limits.usable_cores)
