"""Runs the checks over facts."""

import contextlib
import logging
import os
import sys
from typing import Any

import msgspec
from msgspec.structs import replace

from ..environments.variables import recorded
from ..model.facts import Facts
from ..model.findings import Finding, Trial
from ..model.foreign import foreign_error
from ..model.plugin import ANY_PROBE, Check
from ..model.record import Record, Skip, encodable
from ..model.report import DESELECTED, IGNORED, CheckResult
from ..registry import Registry, Selection
from .weigh import kept_by, ranked

log = logging.getLogger(__name__)


class Evaluation(Record, frozen=True, kw_only=True):
    """What the checks made of the facts. Trials may add to it before it is resolved."""

    facts: Facts
    registry: Registry
    results: dict[str, CheckResult]
    causes: tuple[Finding, ...]
    symptoms: tuple[Finding, ...]  # reported only if no cause tells them
    searches: tuple[Finding, ...]  # each asks for a search for unknown variables
    unreported: tuple[Finding, ...]  # causes that the user left out, which still explain symptoms
    combined: Trial | None = None
    left_out: tuple[str, ...] = ()


class _Recorded(dict[str, str]):
    """The recorded variables. Asking for one that is set, but is never recorded, is an error."""

    def __init__(self, variables: dict[str, str], declared: tuple[str, ...]) -> None:
        super().__init__(variables)
        self._declared = declared

    def __contains__(self, name: object) -> bool:
        if super().__contains__(name):
            return True
        if (
            isinstance(name, str)
            and name in os.environ
            and not recorded({name: ""}, self._declared)
        ):
            if not recorded({name: ""}, (name,)):
                raise LookupError(f"{name} may hold a secret, so a check cannot read it")
            raise LookupError(f"to read {name}, declare it: check(..., variables=[{name!r}])")
        return False

    def __missing__(self, name: str) -> str:
        self.__contains__(name)
        raise KeyError(name)

    def get(self, name: str, default: Any = None, /) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


def evaluate(facts: Facts, registry: Registry, selection: Selection) -> Evaluation:
    """A finding that cannot be tried on these facts already has its untested trial."""
    results, reported, unreported = {}, [], []
    plugins, for_plugins = (
        registry.plugins,
        replace(
            facts,
            variables=_Recorded(facts.variables, registry.variables),
            shell_variables=_Recorded(facts.shell_variables, registry.variables),
        ),
    )
    for check in registry.checks.values():
        if not _is_in_scope(check, facts, selection):
            continue
        result, found = _run(check, for_plugins if check.id in plugins else facts, registry)
        log.info(
            "check %s %s: %s", check.id, result.status, result.reason or [f.summary for f in found]
        )
        if set_aside := _set_aside(check, selection):
            unreported += [finding for finding in found if not finding.symptom_of]
        else:
            reported += found
        results[check.id] = set_aside or result
    results |= {failure.id: failure for failure in selection.unloaded}
    searches = [f for f in reported if f.experiment and f.experiment.method == "search"]
    rest = [finding for finding in ranked(reported, registry) if finding not in searches]
    rest = [_mark_if_untriable(finding, facts, registry) for finding in rest]
    symptoms = [finding for finding in rest if finding.symptom_of]
    return Evaluation(
        facts=facts,
        registry=registry,
        results=results,
        causes=tuple(finding for finding in rest if not finding.symptom_of),
        # One that comes with a remedy may account for those that have none.
        symptoms=tuple(sorted(symptoms, key=lambda symptom: symptom.remedy is None)),
        searches=tuple(searches),
        unreported=tuple(unreported),
    )


def findings_of(check: Check, facts: Facts) -> list[Finding]:
    """A check's findings, validated since a plugin may have made them. Raises what it raises."""
    found = []
    with contextlib.redirect_stdout(sys.stderr):
        for finding in check.judge(facts) or ():
            if not isinstance(finding, Finding):
                raise TypeError(f"a check yields Findings, not {type(finding).__name__}")
            data = encodable(msgspec.to_builtins(replace(finding, id=check.id)))
            found.append(msgspec.convert(data, Finding))
    return found


def triable_benchmarks(finding: Finding, facts: Facts, registry: Registry) -> list[str]:
    """The benchmarks of a finding's experiment that can run here. A rewrite needs both of its own."""
    examined = _examined_benchmarks(finding, facts, registry)
    triable = [
        id for id in examined if not (facts.device_untimed and registry.benchmark(id)[1].on_device)
    ]
    experiment = finding.experiment
    if experiment and experiment.method == "rewrite" and len(triable) < len(experiment.benchmarks):
        return []
    return triable


def _examined_benchmarks(finding: Finding, facts: Facts, registry: Registry) -> list[str]:
    benchmarks = finding.experiment.benchmarks if finding.experiment else ()
    return [id for id in benchmarks if registry.benchmark(id)[0].name in facts.probes]


def _is_in_scope(check: Check, facts: Facts, selection: Selection) -> bool:
    job = facts.job
    if check.scope == "job":
        return job is not None or (facts.thorough and check.id in selection.chosen)
    if job is None or check.scope == "environment":
        return True
    return check.scope == "interpreter" and job.python_examined


def _set_aside(check: Check, selection: Selection) -> CheckResult | None:
    if why := selection.ignored.get(check.id):
        return CheckResult(check.id, "skipped", f"{IGNORED}{why}", reason_code="ignored")
    if check.id not in selection.chosen:
        return CheckResult(check.id, "skipped", DESELECTED, reason_code="deselected")
    return None


def _run(check: Check, facts: Facts, registry: Registry) -> tuple[CheckResult, list[Finding]]:
    """A check whose probes did not all run has not passed, whatever it saw of the rest."""
    if problem := registry.problem_with(check):
        return CheckResult(check.id, "failed", problem), []
    needed = [f for name, f in facts.failures.items() if {name, ANY_PROBE} & set(check.probes)]
    faults = [f"{failure.title}: {failure.reason}" for failure in needed if failure.kind == "fault"]
    left_out = [failure.title for failure in needed if failure.kind == "left-out"]
    skipped = f"not examined: {', '.join(left_out)}" if left_out else None
    try:
        findings = findings_of(check, facts)
        for finding in findings:
            triable_benchmarks(finding, facts, registry)  # raises for one that does not exist
    except Skip as skip:
        findings, skipped = [], str(skip)
    except (Exception, SystemExit) as error:
        log.info("check %s raised an error", check.id, exc_info=True)
        return CheckResult(check.id, "failed", foreign_error(error)), []
    if findings:
        return CheckResult(check.id, "found"), findings
    if faults:
        return CheckResult(check.id, "failed", "; ".join(faults)), []
    return CheckResult(check.id, "passed" if skipped is None else "skipped", skipped), []


def _mark_if_untriable(finding: Finding, facts: Facts, registry: Registry) -> Finding:
    """Give a finding an untested trial if the facts forbid a real one. --keep also makes it a note."""
    benchmarks = _examined_benchmarks(finding, facts, registry)
    if kept := kept_by(finding, facts):
        reason = f"{' and '.join(kept)} is set on purpose (--keep)"
        finding = replace(finding, severity="error" if finding.severity == "error" else "note")
        if not benchmarks:
            return replace(finding, evidence=(*finding.evidence, reason))
        trial = Trial("untested", benchmarks[0], reason=reason, reason_code="kept")
        return replace(finding, trial=trial)
    if not benchmarks:
        return finding
    why = facts.untimed
    if not why and not triable_benchmarks(finding, facts, registry):
        needs_device = any(registry.benchmark(id)[1].on_device for id in benchmarks)
        why = facts.device_untimed if needs_device else "one of its libraries was not examined"
    return replace(finding, trial=Trial("untested", benchmarks[0], reason=why)) if why else finding
