"""Decides which symptoms are reported beside their causes."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..model.findings import Finding
from ..model.report import CheckResult
from .evaluate import Evaluation
from .weigh import accounts_for, kept_by


def fold(evaluation: Evaluation) -> tuple[list[Finding], list[CheckResult]]:
    """The findings that stand, and the results of the checks whose symptoms gave way."""
    standing, dropped = list(evaluation.causes), []
    for symptom in evaluation.symptoms:
        if _is_redundant(symptom, standing):
            dropped.append(CheckResult(symptom.id, "skipped", "another finding accounts for it"))
        elif explained := _beside_likely_cause(symptom, standing, evaluation):
            standing.append(explained)
        elif _measured_fine(symptom):
            dropped.append(CheckResult(symptom.id, "passed"))
        else:
            standing.append(symptom)
    return standing, dropped


def is_unexplained(symptom: Finding, evaluation: Evaluation) -> bool:
    """Whether no finding so far speaks for a symptom, so that it is worth a trial."""
    standing, _ = fold(evaluation)
    is_redundant = _is_redundant(symptom, standing)
    return not is_redundant and _beside_likely_cause(symptom, standing, evaluation) is None


def _causes(symptom: Finding, findings: Sequence[Finding]) -> list[Finding]:
    benchmark = symptom.symptom_of or ""
    return [finding for finding in findings if accounts_for(finding, benchmark)]


def _is_redundant(symptom: Finding, standing: Sequence[Finding]) -> bool:
    """Whether the reader loses nothing without the symptom. A note never hides a warning."""
    causes = _causes(symptom, standing)
    if any(cause.severity != "note" for cause in causes):
        return True
    if symptom.severity != "note":
        return False
    is_measured_gap = symptom.experiment is not None
    return any(cause.symptom_of or not is_measured_gap for cause in causes)


def _beside_likely_cause(
    symptom: Finding, standing: Sequence[Finding], evaluation: Evaluation
) -> Finding | None:
    """The symptom, pointing to a note or to a cause that the user set aside."""
    notes = _causes(symptom, standing)
    unreported = _causes(symptom, evaluation.unreported)
    set_aside = [cause for cause in notes if kept_by(cause, evaluation.facts)]
    set_aside += [cause for cause in unreported if cause.severity != "note"]
    if set_aside:
        cause, severity = set_aside[0], "note"
    elif notes and symptom.remedy is None:  # a trial would only measure what the note says
        cause, severity = notes[0], symptom.severity
    else:
        return None
    evidence = (*symptom.evidence, f"The cause may be {cause.id}.")
    return replace(symptom, severity=severity, evidence=evidence, trial=None)


def _measured_fine(symptom: Finding) -> bool:
    trial = symptom.trial
    return bool(symptom.severity == "note" and trial and trial.speedup and not trial.shows_loss)
