"""Tries one finding's remedy, and checks that the remedy really took effect."""

import contextlib
import logging
from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from ..diagnosis.evaluate import findings_of
from ..diagnosis.weigh import shows_gain, with_trial
from ..environments.target import ProbedWorker
from ..environments.variables import recorded
from ..errors import WorkerError, ignoring
from ..model.environment import Changes, PinCpus, names_of
from ..model.findings import Finding, Trial
from ..model.record import printable
from .benchmark_trials import BenchmarkTrials

log = logging.getLogger(__name__)

AFTER_START_UP = "the same Python, with the fix applied after its start-up code"
VERDICT_ORDER = ("unsafe", "confirmed", "inconclusive", "untested", "ruled_out")


def try_remedy(
    finding: Finding, benchmarks: list[str], copies: int, trials: BenchmarkTrials
) -> Finding:
    """The finding as the first decisive benchmark leaves it, or else as the best-ranked one does."""
    outcomes: list[tuple[Finding, Trial]] = []
    # The benchmarks of one library share their workers.
    for _, group in groupby(benchmarks, key=lambda id: trials.registry.benchmark(id)[0].name):
        with contextlib.ExitStack() as stack:
            sides = _Sides(finding, copies, trials, stack)
            for benchmark in group:
                annotated, trial = sides.outcome(benchmark)
                tried = with_trial(annotated, trial)
                if trial.verdict == "unsafe" or (tried.severity != "note" and shows_gain(trial)):
                    return tried
                outcomes.append((tried, trial))
    return min(outcomes, key=lambda outcome: _verdict_rank(outcome[1]))[0]


def _verdict_rank(trial: Trial) -> tuple[int, float]:
    return VERDICT_ORDER.index(trial.verdict), -(trial.speedup or 0)


class _Sides:
    """The workers of one library, without and with a finding's remedy."""

    def __init__(
        self, finding: Finding, copies: int, trials: BenchmarkTrials, stack: contextlib.ExitStack
    ) -> None:
        self._finding = finding
        self._copies = copies
        self._trials = trials
        self._stack = stack
        self._before: list[ProbedWorker] = []
        self._after: list[ProbedWorker] = []
        self._undone_by: str | None = None

    def outcome(self, benchmark: str) -> tuple[Finding, Trial]:
        """The trial, and the finding with any evidence of what undoes its remedy."""
        finding = self._finding
        trial = self._trials.guarded(benchmark, lambda: self._trial(benchmark))
        obstacle = self._undone_by
        no_gain = trial.verdict in ("ruled_out", "inconclusive")
        if (
            not obstacle
            and no_gain
            and persists(finding, finding.changes, self._after[0], self._trials)
        ):
            files = self._start_up_files(self._after[0], self._after[0].result.name)
            obstacle = f"Start-up code, or the import itself, overrides the setting ({files})"
        if not obstacle or trial.verdict == "unsafe":
            return finding, trial
        assert finding.remedy
        remedy = replace(
            finding.remedy,
            text=f"First remove the code that overrides the setting. {finding.remedy.text}",
        )
        finding = replace(finding, evidence=(*finding.evidence, f"{obstacle}."), remedy=remedy)
        reason = f"the fix had no effect. {obstacle}"
        if trial.verdict == "confirmed":
            return finding, replace(
                trial, verdict="untested", yardstick=AFTER_START_UP, reason=reason
            )
        return finding, Trial("untested", benchmark, reason=reason, reason_code=trial.reason_code)

    def _trial(self, benchmark: str) -> Trial:
        trials = self._trials
        if not (self._after and all(probed.worker.alive for probed in self._before + self._after)):
            self._start_workers(benchmark)
        before = trials.workload(benchmark, *self._before)
        after = trials.workload(benchmark, *self._after)
        if self._finding.severity == "warning":
            return trials.compare_patiently(before, after, self._finding.changes)
        return trials.compare(before, after)

    def _start_workers(self, benchmark: str) -> None:
        def start(changes: Changes, late: bool = False) -> list[ProbedWorker]:
            return self._trials.workers(
                self._stack, benchmark, changes, copies=self._copies, late=late
            )

        changes = self._finding.changes
        self._before, self._after = start(()), start(changes)
        self._undone_by = next(self._undoers(self._after[0]), None)
        if self._undone_by:
            log.info("the remedy of %s was undone: %s", self._finding.id, self._undone_by)
            self._after = start(changes, late=True)

    def _undoers(self, probed: ProbedWorker) -> Iterator[str]:
        """What undid a change before the worker's own code began."""
        for change in self._finding.changes:
            if not change.took_effect(probed.worker.observed):
                files = self._start_up_files(probed, change.name.split()[-1])
                yield f"Python's start-up code sets {change.name} itself ({files})"

    def _start_up_files(self, probed: ProbedWorker, word: str) -> str:
        files = []
        with ignoring(WorkerError):
            files = self._trials.target.pool.call(
                probed.worker, "interpreter.py", "start_up_files_naming", word
            )
        return printable(", ".join(files)) or "a wrapper script, sitecustomize or a .pth file"


def persists(
    finding: Finding, changes: Changes, probed: ProbedWorker, trials: BenchmarkTrials
) -> bool:
    """Whether a check, shown a worker that has these changes, still finds the same fault."""
    facts, limits = trials.facts, trials.facts.machine.limits
    for change in changes:
        if isinstance(change, PinCpus):
            limits = replace(limits, affinity=change.cpus, cpus=len(change.cpus))
    changed = replace(
        facts,
        machine=replace(facts.machine, limits=limits),
        variables=recorded(probed.worker.observed.variables, tuple(facts.variables)),
        probes={probed.result.name: probed.result},
        benchmarks=(),
    )
    check = trials.registry.checks[finding.id]
    try:
        other_faults = {other.key for other in findings_of(check, facts)} - {finding.key}
        again = [found for found in findings_of(check, changed) if found.key not in other_faults]
    except Exception:  # a check that cannot judge these facts has not found the fault in them
        log.debug("%s could not judge the changed facts", finding.id, exc_info=True)
        return False
    ours = names_of(finding.changes)
    same_fault = (found for found in again if names_of(found.changes) <= ours)
    return any(found.severity != "note" or found.experiment for found in same_fault)
