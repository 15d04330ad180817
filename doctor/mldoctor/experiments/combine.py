"""Tries remedies together, because two faults can hide each other."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from ..diagnosis.evaluate import triable_benchmarks
from ..diagnosis.weigh import with_trial
from ..environments.minimise import minimise
from ..model.environment import Changes, merged, names_of
from ..model.findings import Finding, Trial
from .benchmark_trials import BenchmarkTrials


def changes_of(findings: Iterable[Finding]) -> Changes:
    """The changes of several remedies. Where they disagree, the earlier wins."""
    return merged(*(finding.changes for finding in findings))


def was_applied(finding: Finding) -> bool:
    """Whether a finding's own remedy was measured, in one process."""
    experiment, trial = finding.experiment, finding.trial
    if not (experiment and trial) or experiment.method != "apply" or experiment.copies != 1:
        return False
    return trial.verdict in ("confirmed", "inconclusive", "ruled_out")


def combine(
    findings: list[Finding], warnings: Collection[tuple[str, ...]], trials: BenchmarkTrials
) -> tuple[list[Finding], Trial | None]:
    """The findings with any hidden ones confirmed, and the measured gain of all at once.

    `warnings` are those that were warnings before their own trials.
    """
    applied = [finding for finding in findings if was_applied(finding)]
    benchmarks = [triable_benchmarks(finding, trials.facts, trials.registry) for finding in applied]
    shared = Counter(benchmark for listed in benchmarks for benchmark in listed).most_common(1)
    if not shared or shared[0][1] < 2:
        return findings, None
    benchmark = shared[0][0]
    group = [f for f, listed in zip(applied, benchmarks, strict=True) if benchmark in listed]
    at_stake = [f for f in group if f.key in warnings and not f.is_confirmed]

    @functools.cache
    def gain(changes: Changes, given: Changes) -> Trial:
        """An unclear trial is repeated, since a fault that is not confirmed here stays ruled out."""
        run = functools.partial(trials.apply, benchmark, changes, given, patiently=bool(at_stake))
        trial = run()
        is_unclear = trial.verdict == "inconclusive" and trial.reason_code != "shared-core"
        return run() if is_unclear else trial

    everything = changes_of(group)
    together = gain(everything, ())
    if together.reason_code == "shared-core":
        return _undecided(findings, {finding.key: together for finding in at_stake}), None
    if together.verdict != "confirmed":
        return findings, None
    proved, undecided = {}, {}
    for finding in _hidden(group, lambda given: gain(everything, given)):
        others = [other for other in group if other is not finding]
        trial = gain(everything, changes_of(others))
        if trial.verdict == "confirmed":
            trial = replace(trial, given=tuple(other.id for other in others))
            proved[id(finding)] = with_trial(finding, trial)
        elif trial.verdict == "inconclusive" and finding in at_stake:
            undecided[finding.key] = trial
    findings = _undecided([proved.get(id(finding), finding) for finding in findings], undecided)
    needed = [finding for finding in group if finding.is_confirmed or id(finding) in proved]
    if len(needed) < 2:
        return findings, None
    together = gain(changes_of(needed), ())
    return findings, replace(together, given=tuple(finding.id for finding in needed))


def _undecided(findings: list[Finding], unclear: Mapping[tuple[str, ...], Trial]) -> list[Finding]:
    """Make these warnings again. Their own trials ruled them out only while another fault hid them."""
    return [
        replace(f, trial=unclear[f.key], severity="warning") if f.key in unclear else f
        for f in findings
    ]


def _hidden(group: Sequence[Finding], gain_over: Callable[[Changes], Trial]) -> list[Finding]:
    """The findings that no trial confirmed alone, and without which the whole gain is not reached."""
    confirmed = changes_of(finding for finding in group if finding.is_confirmed)
    doubtful = [finding for finding in group if not finding.is_confirmed]

    def reaches_the_whole_gain(changes: Changes) -> bool | None:
        rest = gain_over(merged(confirmed, changes))
        return {"ruled_out": True, "confirmed": False}.get(rest.verdict)

    if not doubtful or reaches_the_whole_gain(()):
        return []
    needed = names_of(minimise(changes_of(doubtful), reaches_the_whole_gain))
    return [finding for finding in doubtful if needed & names_of(finding.changes)]
