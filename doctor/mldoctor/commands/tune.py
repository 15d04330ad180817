"""`tune`: watch one run of a command, then try the changes that might make it faster."""

import math
import time
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ..diagnosis.resolve import by_severity
from ..environments.download import Downloader
from ..environments.variables import labelled, recorded
from ..errors import CannotExamine, CannotMix, UsageError
from ..experiments.candidates import candidates, variables_in
from ..experiments.command_trials import CommandTrials, Proof
from ..experiments.first_run import watch_first_run
from ..experiments.growth import seconds_by_stack
from ..experiments.newest import try_newest_releases
from ..experiments.switches import remedy_for, why_not_triable, worth_a_run
from ..experiments.tuning import find_safe_gain
from ..machine.cgroup import Cgroups
from ..machine.memory import describe_memory
from ..model.environment import Changes, described, names_of
from ..model.facts import Facts
from ..model.findings import CONFIRMED_ABOVE, Finding, Remedy
from ..model.job import JOB_CHECKS, TUNE_GAIN, Attempt
from ..model.options import Options, Progress
from ..model.record import known_or
from ..model.report import CheckResult, Report
from ..monitor.counters.contents import Contents
from ..process.pool import WorkerPool
from ..registry import Registry
from ..report.words import times
from ..workloads.runner import RunOptions
from ..workloads.side import Side
from .runs import open_trials
from .session import open_session
from .sides import copy_of
from .watch import examine_job

BUDGET_FOR_RELEASES = 0.5
PROGRESS_STEPS = 2  # watch one run, and try the changes


def tune(side: Side, options: Options, runs: RunOptions, progress: Progress) -> Report:
    start, registry = time.monotonic(), Registry.installed()
    with open_session(options, registry, progress, steps=PROGRESS_STEPS) as session:
        pool, trials = session.pool, open_trials(session, runs, side)
        watcher = watch_first_run(pool, trials, side)
        report = examine_job(watcher, watcher.job(side.command[0], 0), pool, options, registry)
        given = recorded(side.environment.variables)
        if watcher.contents.variables is None:  # it was too short to be seen
            report = replace(report, facts=replace(report.facts, variables=given))
        session.progress.advance()

        findings = []
        if options.download:
            downloader = Downloader(pool, side.environment.variables, runs.notify)
            python = watcher.contents.python
            findings = _try_releases(pool, trials, side, python, downloader, report.facts)
        variables = side.environment.variables
        switches = worth_a_run(registry.switches, report.facts, variables)
        every = candidates(report, switches)
        untried = _untriable(every, side, watcher.contents, pool)
        triable = {changes: kind for changes, kind in every.items() if changes not in untried}
        free_bytes = known_or(describe_memory(Cgroups()).available_bytes, math.inf)
        found = find_safe_gain(trials, side, triable, free_bytes)

    if untried and not trials.unfinished:
        changes, why = next(iter(untried.items()))
        trials.record_unfinished("not-triable", f"{labelled(changes)} was not tried: {why}")
    gains = [
        finding
        for changes, proof in found
        if (finding := _gain(changes, proof, remedy_for(changes, switches, variables)))
    ]
    tuning = trials.tuning(
        [Attempt(labelled(c), 0, remark=f"not tried: {why}") for c, why in untried.items()]
    )
    if gains:
        check = CheckResult(TUNE_GAIN, "found")
    else:
        check = CheckResult(
            TUNE_GAIN, "skipped" if tuning.unfinished else "passed", tuning.unfinished
        )
    verdict = found[-1][1].trial.verdict if found else None
    is_undecided = verdict in ("inconclusive", "untested") or (not gains and trials.unfinished)
    findings += reversed(gains)
    unsafe = names_of(c for part, proof in found if proof.trial.verdict == "unsafe" for c in part)
    settled = unsafe if is_undecided else trials.tried
    findings += _still_standing(report.findings, settled, verdict == "confirmed")
    return replace(
        report,
        mode="tune",
        checks=(check, *report.checks),
        findings=tuple(by_severity(findings)),
        seconds=round(time.monotonic() - start, 2),
        tuning=tuning,
    )


def _untriable(
    every: Iterable[Changes], side: Side, seen: Contents, pool: WorkerPool
) -> dict[Changes, str]:
    """Find the changes that no run could have, each with the reason."""
    # A script that sets a variable before it starts Python would set it again. A pool that sets
    # one for its workers usually gives way to the user's value.
    given = recorded(side.environment.variables)
    at_start = recorded(seen.first_variables or seen.variables or {})
    own = {name for name, value in at_start.items() if value != given.get(name)}
    reasons = {}
    for changes in every:
        if own & variables_in(changes):
            reasons[changes] = "the command sets it"
        elif why := why_not_triable(side.environment.with_changes(changes), pool.supervisor):
            reasons[changes] = why
    return reasons


def _try_releases(
    pool: WorkerPool,
    trials: CommandTrials,
    side: Side,
    python: str | None,
    downloader: Downloader,
    facts: Facts,
) -> list[Finding]:
    """`python` is the one that the command was seen to run."""
    findings = []
    with pool.deadline.share(BUDGET_FOR_RELEASES), trials.until_stopped():
        try:
            if python is None:
                raise CannotExamine("no Python was seen in the job")
            copy = copy_of(side, python, pool, downloader)
            stacks = seconds_by_stack(watch_first_run(pool, trials, copy).job(side.command[0], 0))
            if not stacks:
                raise CannotExamine("no profile shows which packages take the time")
            for finding in try_newest_releases(trials, copy, stacks, downloader, facts):
                findings.append(finding)
        except (CannotExamine, CannotMix, UsageError) as error:
            trials.record_unfinished("not-triable", f"not every newer release was tried: {error}")
    return findings


def _gain(changes: Changes, proof: Proof, remedy: Remedy) -> Finding | None:
    """None if new runs showed that the changes were only lucky in the screening."""
    trial = proof.trial
    if trial.verdict == "ruled_out" or (trial.speedup or CONFIRMED_ABOVE) < CONFIRMED_ABOVE:
        return None
    summary = f"The most promising change was {described(changes)}."
    if trial.verdict == "confirmed":
        summary = f"Your command is faster with this change: {described(changes)}."
    elif trial.verdict == "unsafe" and proof.shows_gain:
        summary = f"Your command is {times(trial.speedup or 1)}× faster with this change: {described(changes)}."
    finding = proof.finding(TUNE_GAIN, summary, remedy)
    # A preload is unsupported, so nothing less than proof is a reason to advise it.
    is_advised = trial.verdict == "confirmed" or (trial.verdict != "unsafe" and not remedy.preload)
    return finding if is_advised else replace(finding, remedy=None)


def _still_standing(findings: Sequence[Finding], tried: set[str], is_proved: bool) -> list[Finding]:
    """Keep the first run's findings, without those whose remedy the runs have tried.

    What was observed of the job stays as its diagnosis, unless a confirmed remedy changes it.
    """
    kept = []
    for finding in findings:
        is_diagnosis = finding.id.startswith(JOB_CHECKS) and not is_proved
        if not names_of(finding.changes) & tried:
            kept += [finding] if is_diagnosis or finding.severity != "note" else []
        elif is_diagnosis:
            evidence = (*finding.evidence, "Its usual fix was tried, and is not advised here.")
            kept.append(replace(finding, evidence=evidence, remedy=None, severity="note"))
    return kept
