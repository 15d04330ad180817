"""`tune`, from a command to a report."""

import itertools
import os
import time
from collections.abc import Sequence

from msgspec.structs import replace

from ..engine.examine import Examination
from ..engine.options import Options, Progress
from ..errors import CannotExamine, CannotRun, UsageError
from ..measure.stats import CONFIRMED_ABOVE
from ..model.findings import SEVERITIES, Finding, Remedy, Trial
from ..model.foreign import foreign
from ..model.job import JOB_CHECKS, TUNE_GAIN, Attempt, Tuning
from ..model.report import CheckResult, Report
from ..registry import Registry
from ..target.crew import Crew
from ..target.variables import recorded
from .candidates import candidates
from .command import ASSIGNMENT, given_variables, runnable
from .contest import Contest
from .examine import examine_job
from .metric import Metric
from .runs import Command, Notify, Run
from .watcher import Watcher


def split_command(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The variables of a leading `env A=1` join the others, so that they can be tuned too."""
    rest = words[1:] if os.path.basename(words[0]) == "env" else words
    given = list(itertools.takewhile(ASSIGNMENT.match, rest))
    if not given or len(given) == len(rest) or rest[len(given)].startswith("-"):
        rest, given = words, []
    variables = given_variables() | dict(word.split("=", 1) for word in given)
    try:
        return runnable(rest[len(given) :], variables.get("PATH")), variables
    except CannotRun as error:
        raise UsageError(str(error)) from None


def tune(
    words: Sequence[str],
    variables: dict[str, str],
    metric: Metric | None,
    options: Options,
    registry: Registry,
    progress: Progress,
    notify: Notify,
) -> Report:
    """`notify` tells the user of a wait for the command to clean up."""
    start = time.monotonic()
    with Examination(options, registry, progress) as examination:
        crew = examination.crew
        command = Command(crew, words, variables, metric, notify)
        progress("run 1, to see what it uses")  # it also fills the caches
        first, watcher = _first_run(command, crew)
        report = examine_job(watcher, watcher.job(words[0], 0), crew, options, registry)
        given = recorded(variables)
        if watcher.contents.variables is None:  # it was too short to be seen
            report = replace(report, facts=replace(report.facts, variables=given))
        remedies, fixed = _within_reach(candidates(report), report.facts.variables, given)
        crowded = any(each.id == "job.other-process" for each in report.findings)
        why = examination.no_turn or ("another process is taking the CPUs" if crowded else None)
        contest = Contest(command, crew, first.seconds, progress)
        best = None if why else contest.best(remedies)
        trial = contest.confirm(best) if best else None
    proved = best if trial and trial.verdict == "confirmed" else None
    attempts = [] if why else [_attempt(contest, each, proved) for each in remedies]
    measured = [each for each, attempt in zip(remedies, attempts, strict=False) if attempt.speedup]
    why = why or _unfinished(first, contest.failure, trial, attempts, bool(fixed))
    attempts += [Attempt(each.text, 0, remark="not tried: the command sets it") for each in fixed]
    gain = []
    if best and trial and _is_worth_showing(trial) and not contest.failure:
        gain = [_gain(best, trial, metric)]
    findings = gain + _remaining(report.findings, measured, proved, finished=not why)
    check = (
        CheckResult(TUNE_GAIN, "found")
        if gain
        else CheckResult(TUNE_GAIN, "skipped" if why else "passed", why)
    )
    measure = f"the {metric.kind} that it prints" if metric else "the time of a run"
    return replace(
        report,
        mode="tune",
        checks=(check, *report.checks),
        findings=tuple(sorted(findings, key=lambda each: SEVERITIES.index(each.severity))),
        seconds=round(time.monotonic() - start, 2),
        tuning=Tuning(measure, command.runs, tuple(attempts), why),
    )


def _first_run(command: Command, crew: Crew) -> tuple[Run, Watcher]:
    watchers = []

    def watching(pid: int) -> Watcher:
        watchers.append(Watcher(crew, pid, from_birth=True, stacks=False))
        return watchers[0]

    first = command.run(None, crew.remaining_s, watching)
    if first.status:
        said = f". Its last line was {foreign(command.last_line)}" if command.last_line else ""
        raise CannotExamine(f"the command cannot be tuned as it is: it {first.failure}{said}")
    if first.failure:
        raise UsageError("the command cannot be tuned: --metric matched no number in its output")
    return first, watchers[0]


def _unfinished(
    first: Run, failure: str | None, trial: Trial | None, attempts: list[Attempt], fixed: bool
) -> str | None:
    """Why it would be wrong to say that nothing helps."""
    if failure:
        return (
            f"the command is flaky: one run {failure}, and another with the same settings succeeded"
        )
    if trial and trial.verdict == "inconclusive" and _is_worth_showing(trial):
        return trial.reason or "the runs vary too much"
    if not first.rate or any(not each.runs for each in attempts):
        return f"the budget allows too few runs of {first.seconds:.0f} s"
    return "the command sets some variables itself" if fixed else None


def _within_reach(
    remedies: list[Remedy], seen: dict[str, str], given: dict[str, str]
) -> tuple[list[Remedy], list[Remedy]]:
    """A variable that the job has and was not given is set by a script, which would set it again."""
    own = {name for name in seen if seen[name] != given.get(name)}
    fixed = [each for each in remedies if own & set(each.variables)]
    return [each for each in remedies if each not in fixed], fixed


def _attempt(contest: Contest, remedy: Remedy, proved: Remedy | None) -> Attempt:
    confirmed = proved is not None and (
        bool(remedy.variables.items() & proved.variables.items())
        or bool(remedy.cpus and remedy.cpus == proved.cpus)
    )
    return replace(contest.attempt(remedy), confirmed=confirmed)


def _is_worth_showing(trial: Trial) -> bool:
    """Not if new runs showed that the remedy was only lucky in the screening."""
    if trial.verdict == "ruled_out":
        return False
    return trial.speedup is None or trial.speedup >= CONFIRMED_ABOVE


def _remaining(
    findings: Sequence[Finding], measured: list[Remedy], proved: Remedy | None, finished: bool
) -> list[Finding]:
    """The first run's findings, without those whose remedy the runs have settled.

    What was observed of the job stays as its diagnosis, unless a confirmed remedy changes it.
    """
    kept = []
    for finding in findings:
        observed = finding.id.startswith(JOB_CHECKS)
        tested = any(_overlap(finding.remedy, each) for each in measured)
        if finding.severity == "note":
            if observed and not proved:
                kept.append(finding)
        elif not tested or not (finished or proved):
            kept.append(finding)
        elif observed and not proved:
            tried = "Its usual fix was tried, and did not make the command faster."
            kept.append(
                replace(finding, evidence=(*finding.evidence, tried), remedy=None, severity="note")
            )
    return kept


def _overlap(first: Remedy | None, second: Remedy) -> bool:
    """Whether both change the same variable, or both change the CPUs."""
    if first is None:
        return False
    return bool(first.variables.keys() & second.variables.keys() or (first.cpus and second.cpus))


def _gain(remedy: Remedy, trial: Trial, metric: Metric | None) -> Finding:
    unit = "1/s" if metric is None else "1/" if metric.kind == "time" else ""
    trial = replace(trial, workload="your command", unit=unit)
    remedy, change = replace(remedy, text="Run it with this."), remedy.text
    if trial.verdict != "confirmed":
        return Finding(
            "note", f"The most promising was {change}.", (), remedy, id=TUNE_GAIN, trial=trial
        )
    how = (
        f"That is from {trial.pairs} pairs of runs, in alternation. Its results were not compared."
    )
    return Finding(
        "warning", f"It is faster with {change}.", (how,), remedy, id=TUNE_GAIN, trial=trial
    )
