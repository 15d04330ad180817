"""A report's answer in one line, and the one rule for when it gets a tick."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from ..diagnosis.weigh import matches_its_yardstick
from ..model.findings import CLEAR_LOSS, CONFIRMED_ABOVE, Finding
from ..model.job import JOB_CHECKS, Job, Tuning
from ..model.record import Record, Unknown
from ..model.report import GATE, Comparison, Report
from .words import count, some, times

Sign = Literal["✓", "?", "·"]

TICK: Sign = "✓"
NEXT_STEP = (
    "This covers the environment, not your code. For a slow job, run: mldoctor watch -- COMMAND"
)
FIND_THE_PACKAGE = "To find which package slows your job, run: mldoctor compare A B -- COMMAND"
DECIDED = ("confirmed", "ruled_out", "unsafe")
PROVE_THE_REWRITE = (
    "To prove that a change is faster and keeps the results, run: "
    "mldoctor compare --commands 'python old.py' 'python new.py'"
)
BUILD_CHECKS = ("build.", "blas.")  # the groups of checks that find a slow build


class ReportVerdict(Record, frozen=True, kw_only=True):
    text: str
    mark: Sign | None = None  # None if the text only counts the warnings and errors
    finding: Finding | None = None  # the note that the text repeats
    next_step: str | None = None


def verdict(report: Report) -> ReportVerdict:
    severities = [finding.severity for finding in report.findings]
    faults = [count(severities.count(s), s) for s in ("error", "warning") if s in severities]
    if report.comparison:
        answer = (
            ReportVerdict(text=" and ".join(faults))
            if faults
            else _of_comparison(report, report.comparison)
        )
        return _with_next_step(answer, report.comparison)
    if report.tuning and not any(f.trial for f in report.failing("warning")):
        return _of_tuning(report.tuning, report.findings)
    step = PROVE_THE_REWRITE if any(map(_asks_for_a_rewrite, report.findings)) else None
    if faults:
        return ReportVerdict(text=" and ".join(faults), next_step=step)
    if report.facts.job:  # a tick is for an environment, and a job's own code can always be slow
        return replace(_of_job(report, report.facts.job), next_step=step)
    return _of_environment(report)


def _asks_for_a_rewrite(finding: Finding) -> bool:
    remedy = finding.remedy
    is_advice = remedy is not None and not (remedy.applicable or remedy.commands)
    return is_advice and finding.location is not None and finding.share is not None


def doubts(report: Report) -> Iterator[str]:
    """Why a report with no warning is still no all-clear. A tick needs this to be empty."""
    if not report.comparison and (project := report.facts.python.of_project):
        yield f"this project has its own Python, which was not examined: {project.path}"
    if builds := [f for f in _slow_builds(report) if not f.is_background]:
        notes = (
            "a note names a slow build"
            if len(builds) == 1
            else f"{len(builds)} notes name slow builds"
        )
        yield f"{notes}. {builds[0].summary.rstrip('.')}"
    for finding in report.findings:
        if slow := _measured_slow(finding):
            yield slow
    if failed := sum(check.status == "failed" for check in report.checks):
        yield f"{count(failed, 'check')} could not run"
    if report.left_out:
        yield f"not everything was examined ({report.left_out[0]})"
    if report.comparison:
        if untested := len(report.comparison.untested):
            yield f"the benchmarks do not use {count(untested, 'package')} in which the two differ"
        return
    if report.facts.untimed and report.mode not in ("quick", "preflight"):
        yield f"speed was not measured: {report.facts.untimed}"
    if aside := sum(check.reason_code in ("deselected", "ignored") for check in report.checks):
        yield f"you left out {count(aside, 'check')}"
    if not any(check.status == "passed" for check in report.checks):
        yield "no check applied here"
    if suspects := [finding.id for finding in report.findings if may_be_a_fault(finding)]:
        yield f"mldoctor could not rule out {suspects[0]} (see the notes)"


def _slow_builds(report: Report) -> list[Finding]:
    """The notes about a slow build, without those that blame a variable or that a trial cleared."""
    return [
        finding
        for finding in (() if report.comparison else report.findings)
        if finding.id.startswith(BUILD_CHECKS)
        and not (finding.remedy and finding.remedy.unset)
        and not (finding.trial and finding.trial.verdict == "ruled_out")
        and not matches_its_yardstick(finding)
    ]


def _measured_slow(finding: Finding) -> str | None:
    trial = finding.trial
    if trial and trial.speedup and trial.shows_loss:
        if finding.experiment and finding.experiment.method == "rewrite":
            gain = times(trial.speedup)
            return f"if your code runs {trial.workload}, that can be {gain}× faster (see the notes)"
        return f"{trial.workload} ran {times(trial.speedup)}× slower than it could (see the notes)"
    if finding.symptom_of and not finding.remedy:
        return "a benchmark was much slower than is normal for this CPU (see the notes)"
    return None


def may_be_a_fault(finding: Finding) -> bool:
    """Whether a note could have become a warning, if a trial had given a clear answer."""
    experiment, trial = finding.experiment, finding.trial
    if experiment is None or experiment.if_confirmed == "note" or trial is None:
        return False
    if trial.verdict in ("ruled_out", "unsafe"):
        return False
    if finding.background and trial.speedup:  # its wide interval would put nearly everyone in doubt
        return trial.speedup >= experiment.at_least
    return trial.high is None or trial.high >= experiment.at_least


def _unless_in_doubt(report: Report, found: str, all_clear: str) -> tuple[Sign, str]:
    doubt = next(doubts(report), None)
    return ("?", f"{found}, but {doubt}.") if doubt else (TICK, all_clear)


def _of_environment(report: Report) -> ReportVerdict:
    facts = report.facts
    if measured := not facts.untimed and _libraries(report, (m.id for m in facts.benchmarks)):
        all_clear = f"No slowdown found in what was measured: {measured}."
    else:
        examined = _libraries(report, facts.probes) or "this environment"
        all_clear = f"No fault found in the settings of {examined}. Speed was not measured."
    if common := _slow_builds(report):  # any other kind is a doubt
        all_clear += f" {common[0].summary}"
    if facts.python.optimised is False:
        all_clear += " Python itself is not an optimised build."
    mark, text = _unless_in_doubt(report, "No fault was found", all_clear)
    return ReportVerdict(mark=mark, text=text, next_step=NEXT_STEP)


def _libraries(report: Report, ids: Iterable[str]) -> str:
    """List the libraries that these probes or benchmarks belong to."""
    names = {id.partition(".")[0] for id in ids}
    titles = [probe.title for name, probe in report.facts.probes.items() if name in names]
    return some(titles, most=len(titles))


def _of_comparison(report: Report, comparison: Comparison) -> ReportVerdict:
    if gate := next((check for check in report.checks if check.id == GATE), None):
        return ReportVerdict(mark=TICK if gate.status == "passed" else "?", text=str(gate.reason))
    if comparison.of != "benchmarks" and report.findings:
        last = report.findings[-1]
        is_decided = last.trial and last.trial.sides and last.trial.verdict in DECIDED
        return ReportVerdict(mark="·" if is_decided else "?", text=last.summary, finding=last)
    if report.tuning and report.tuning.unfinished:
        why = report.tuning.unfinished
        return ReportVerdict(mark="?", text=f"Could not tell which is faster: {why}.")
    if report.tuning:
        within = f"to within {CLEAR_LOSS}× in {report.tuning.measure}"
        found = f"Your command runs equally fast in both, {within}"
        mark, text = _unless_in_doubt(report, found, f"{found}.")
        return ReportVerdict(mark=mark, text=text)
    if comparison.gaps:
        return ReportVerdict(mark="?", text="Could not tell what causes the gaps below.")
    if not comparison.alike:
        return ReportVerdict(
            mark="?", text="Could not tell which is faster: no timings could be compared."
        )
    found = "No difference was found in the benchmarks"
    if any(finding.side for finding in report.findings):
        return ReportVerdict(mark="?", text="No cause was found for the differences in the notes.")
    measured = _libraries(report, comparison.alike)
    mark, text = _unless_in_doubt(
        report, found, f"{found} of {measured}." if measured else f"{found}."
    )
    return ReportVerdict(mark=mark, text=text)


def _with_next_step(answer: ReportVerdict, comparison: Comparison) -> ReportVerdict:
    if comparison.untested and comparison.of != "command":
        return replace(answer, next_step=FIND_THE_PACKAGE)
    return answer


def _of_job(report: Report, job: Job) -> ReportVerdict:
    if isinstance(job.steady, Unknown):
        return ReportVerdict(
            mark="?", text=f"Could not tell what limits the job: {job.steady.reason}."
        )
    # A note with a trial is shown whole, since its fix must not be read without the outcome.
    first = next((finding for finding in report.findings if not finding.trial), None)
    if first is None or not first.id.startswith(JOB_CHECKS):
        return ReportVerdict(mark="?", text="Could not tell what limits the job.")
    if first.remedy is None:
        return ReportVerdict(mark="?", text=first.summary, finding=first)
    return ReportVerdict(mark="·", text=f"{first.summary} {first.remedy.text}", finding=first)


def _of_tuning(tuning: Tuning, findings: Sequence[Finding]) -> ReportVerdict:
    if tuning.unfinished:
        return ReportVerdict(
            mark="?", text=f"Could not tell whether anything helps: {tuning.unfinished}."
        )
    trials = [finding.trial for finding in findings if finding.trial]
    if unsafe := [trial for trial in trials if trial.verdict == "unsafe"]:
        was_faster = any((trial.speedup or 0) > CONFIRMED_ABOVE for trial in unsafe)
        what = "made the job faster, but it" if was_faster else "that was tried"
        return ReportVerdict(mark="·", text=f"A change {what} is not safe (see the notes).")
    if any(trial.verdict == "inconclusive" for trial in trials):
        text = "A change may make the job faster, but that could not be confirmed (see the notes)."
        return ReportVerdict(mark="?", text=text)
    if not tuning.attempts:
        return ReportVerdict(mark="·", text="The job has no thread pool or suspect setting to try.")
    return ReportVerdict(mark="·", text="No setting that was tried made the job faster.")
