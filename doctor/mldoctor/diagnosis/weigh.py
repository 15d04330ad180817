"""How much a finding weighs: its severity after a trial, what it accounts for, and its rank."""

import enum
from collections.abc import Iterable

from msgspec.structs import replace

from ..libraries.installed import slowed_alike
from ..model.facts import Facts
from ..model.findings import CONFIRMED_ABOVE, SEVERITIES, Finding, Severity, Trial
from ..model.plugin import matches
from ..registry import Registry


class Evidence(enum.IntEnum):
    """From the strongest to the weakest."""

    CONFIRMED = enum.auto()
    YARDSTICK = enum.auto()
    FACTS = enum.auto()
    INCONCLUSIVE = enum.auto()
    UNSAFE = enum.auto()
    RULED_OUT = enum.auto()


def with_trial(finding: Finding, trial: Trial) -> Finding:
    """The finding, with the severity that the trial leaves it, and without a needless install."""
    tried = replace(finding, trial=trial, severity=_severity(finding, trial))
    return replace(tried, remedy=None) if matches_its_yardstick(tried) else tried


def matches_its_yardstick(finding: Finding) -> bool:
    """Whether a library that was suspected to be slow measured about as fast as a good one."""
    experiment, trial = finding.experiment, finding.trial
    if not (experiment and experiment.method == "yardstick" and trial and trial.high):
        return False
    return finding.severity == "note" and trial.high < experiment.at_least and not trial.shows_loss


def _severity(finding: Finding, trial: Trial) -> Severity:
    """The whole interval must cross the threshold, or the answer would change from run to run."""
    if finding.severity == "error" or finding.experiment is None:
        return finding.severity
    if trial.verdict in ("ruled_out", "unsafe"):
        return "note"
    if (
        trial.low is None
        or trial.high is None
        or trial.reason_code in ("too-few-pairs", "shared-core")
    ):
        return finding.severity
    if trial.high < finding.experiment.at_least:
        return "note"
    if shows_gain(trial) and trial.low >= finding.experiment.at_least:
        return finding.experiment.if_confirmed
    return finding.severity


def shows_gain(trial: Trial) -> bool:
    """Whether a gain is confirmed, or is as clear against a yardstick, which leaves a trial untested."""
    by_yardstick = trial.verdict == "untested" and (trial.low or 0) > CONFIRMED_ABOVE
    return trial.verdict == "confirmed" or by_yardstick


def kept_by(finding: Finding, facts: Facts) -> list[str]:
    """The variables of a finding's remedy that the user set on purpose."""
    return [change.name for change in finding.changes if change.name in facts.kept]


def accounts_for(finding: Finding, benchmark: str) -> bool:
    """Whether a finding is a reason for a benchmark to be slow."""
    if finding.severity == "note" and finding.trial and finding.trial.speedup:
        return False
    if matches(benchmark, finding.explains):
        return True
    others = finding.trial.others if finding.trial else ()
    if any(other.benchmark == benchmark and other.verdict == "ruled_out" for other in others):
        return False
    tried = finding.experiment.benchmarks if finding.experiment else ()
    return bool(slowed_alike(benchmark) & set(tried))


def ranked(findings: Iterable[Finding], registry: Registry) -> list[Finding]:
    """By severity, then strength of evidence, then gain."""

    def key(finding: Finding) -> tuple[int, bool, bool, Evidence, float, bool]:
        cause_is_unknown = bool(finding.symptom_of) and not finding.remedy
        gain = (finding.trial and finding.trial.speedup) or 0
        about_python = registry.scope_of(finding.id) in ("interpreter", "shell")
        costs_no_time = about_python and not finding.explains
        severity = SEVERITIES.index(finding.severity)
        evidence = _evidence(finding.trial)
        return severity, finding.is_background, cause_is_unknown, evidence, -gain, costs_no_time

    return sorted(findings, key=key)


def _evidence(trial: Trial | None) -> Evidence:
    if trial is None or trial.verdict == "untested":
        return Evidence.YARDSTICK if trial and shows_gain(trial) else Evidence.FACTS
    return Evidence[trial.verdict.upper()]
