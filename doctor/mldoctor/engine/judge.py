"""Runs checks over facts, and orders what they find."""

import contextlib
import sys
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from ..measure.stats import MIN_PAIRS
from ..model.facts import Facts
from ..model.findings import SEVERITIES, Finding, Severity, Trial
from ..model.foreign import foreign_error
from ..model.plugin import ANY_PROBE, Check, matches
from ..model.record import Skip, encodable
from ..model.report import CheckResult
from ..registry import Registry


def findings_of(check: Check, facts: Facts) -> list[Finding]:
    """Raises what the check raises. Its findings are validated, since a plugin made them."""
    found = []
    with contextlib.redirect_stdout(sys.stderr):
        for finding in check.judge(facts) or ():
            if not isinstance(finding, Finding):
                raise TypeError(f"a check yields Findings, not {type(finding).__name__}")
            data = encodable(msgspec.to_builtins(replace(finding, id=check.id)))
            found.append(msgspec.convert(data, Finding))
    return found


def judge(check: Check, facts: Facts, registry: Registry) -> tuple[CheckResult, list[Finding]]:
    """A check whose probes did not all run has not passed, whatever it saw of the rest."""
    needed = {n: f for n, f in facts.failures.items() if {n, ANY_PROBE} & set(check.probes)}
    faults = [f"{f.title}: {f.reason}" for f in needed.values() if f.kind == "fault"]
    left_out = [failure.title for failure in needed.values() if failure.kind == "left-out"]
    skipped = f"not examined: {', '.join(left_out)}" if left_out else None
    try:
        if missing := set(check.probes) - {ANY_PROBE, *registry.probes}:
            raise LookupError(f"there is no probe {min(missing)!r}")
        findings = findings_of(check, facts)
        for finding in findings:
            for benchmark in finding.experiment.benchmarks if finding.experiment else ():
                registry.benchmark(benchmark)
    except Skip as skip:
        findings, skipped = [], str(skip)
    except (Exception, SystemExit) as error:
        return CheckResult(check.id, "failed", foreign_error(error)), []
    if findings:
        return CheckResult(check.id, "found"), findings
    if faults:
        return CheckResult(check.id, "failed", "; ".join(faults)), []
    return CheckResult(check.id, "passed" if skipped is None else "skipped", skipped), []


def with_trial(finding: Finding, trial: Trial) -> Finding:
    """The finding, with the severity that the trial leaves it."""
    return replace(finding, trial=trial, severity=_severity(finding, trial))


def _severity(finding: Finding, trial: Trial) -> Severity:
    """The whole interval must cross the threshold, or the answer would change from run to run."""
    if finding.severity == "error" or finding.experiment is None:
        return finding.severity
    if trial.verdict in ("ruled_out", "unsafe"):
        return "note"
    too_few_pairs = trial.verdict == "inconclusive" and trial.pairs < MIN_PAIRS
    if trial.low is None or trial.high is None or too_few_pairs:
        return finding.severity
    if trial.high < finding.experiment.at_least:
        return "note"
    if shows_gain(trial) and trial.low >= finding.experiment.at_least:
        return finding.experiment.if_confirmed
    return finding.severity


def shows_gain(trial: Trial) -> bool:
    """Confirmed, or as clear against a yardstick."""
    return trial.verdict == "confirmed" or (trial.verdict == "untested" and (trial.low or 0) > 1.1)


def accounts_for(finding: Finding, benchmark: str) -> bool:
    """Whether a finding is a reason for a benchmark to be slow."""
    if finding.severity == "note" and finding.trial and finding.trial.speedup:
        return False
    tried = finding.experiment.benchmarks if finding.experiment else ()
    # What slows a product in one precision slows it in the others.
    family = {each.partition("-float")[0] for each in tried}
    return benchmark.partition("-float")[0] in family or matches(benchmark, finding.explains)


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """By severity, then strength of evidence, then gain."""

    def key(finding: Finding) -> tuple[int, int, float, bool]:
        trial = finding.trial
        if trial is None or trial.verdict == "untested":
            evidence = 1 if trial and shows_gain(trial) else 2
        else:
            evidence = {"confirmed": 0, "inconclusive": 3, "unsafe": 4}.get(trial.verdict, 5)
        if finding.symptom_of and not finding.remedy:  # its cause is not known
            evidence += 10
        gain = (trial and trial.speedup) or 0
        about_speed = not finding.id.startswith("python.") or bool(finding.explains)
        return SEVERITIES.index(finding.severity), evidence, -gain, not about_speed

    return tuple(sorted(findings, key=key))
