"""Runs the trials of an evaluation, in the order that lets causes account for symptoms."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..diagnosis.evaluate import Evaluation, triable_benchmarks
from ..diagnosis.fold import is_unexplained
from ..diagnosis.weigh import ranked, shows_gain, with_trial
from ..model.findings import Finding, Trial
from ..model.options import Progress
from ..model.report import CheckResult
from ..report.words import other_workloads
from .benchmark_trials import BenchmarkTrials
from .combine import changes_of, combine, was_applied
from .policy import BRIEF
from .remedy import try_remedy
from .unknown_variables import Search
from .workarounds import try_workaround, with_preload_commands
from .yardstick import against_yardstick


def prove(evaluation: Evaluation, trials: BenchmarkTrials, progress: Progress) -> Evaluation:
    """The evaluation, with a trial for each finding that can have one, and with what a search adds."""
    untried = {cause.key: cause for cause in evaluation.causes}
    causes = ranked(
        (_tried(cause, trials, progress) for cause in evaluation.causes), trials.registry
    )
    progress("trying the fixes together")
    warnings = {key for key, cause in untried.items() if cause.severity == "warning"}
    causes, combined = combine(causes, warnings, trials)
    evaluation = _searched(
        replace(evaluation, causes=tuple(causes), combined=combined), trials, progress
    )
    causes = [
        _without_other_faults(cause, untried.get(cause.key, cause), evaluation.causes, trials)
        for cause in evaluation.causes
    ]
    evaluation = _with_symptoms_tried(replace(evaluation, causes=tuple(causes)), trials, progress)
    return replace(
        evaluation,
        causes=tuple(_concluded(cause, trials) for cause in evaluation.causes),
        symptoms=tuple(_concluded(symptom, trials) for symptom in evaluation.symptoms),
    )


def _concluded(finding: Finding, trials: BenchmarkTrials) -> Finding:
    """Add to a finding what follows from its last trial."""
    finding = with_preload_commands(finding, trials.target.environment.variables)
    return replace(finding, evidence=(*finding.evidence, *other_workloads(finding.trial)))


def _with_symptoms_tried(
    evaluation: Evaluation, trials: BenchmarkTrials, progress: Progress
) -> Evaluation:
    """Try each symptom that no cause, and no earlier symptom, accounts for."""
    so_far = replace(evaluation, symptoms=())
    for symptom in evaluation.symptoms:
        if is_unexplained(symptom, so_far):
            symptom = _tried(symptom, trials, progress)
        so_far = replace(so_far, symptoms=(*so_far.symptoms, symptom))
    return so_far


def _tried(finding: Finding, trials: BenchmarkTrials, progress: Progress) -> Finding:
    experiment = finding.experiment
    benchmarks = triable_benchmarks(finding, trials.facts, trials.registry)
    if experiment is None or finding.trial or not benchmarks:
        return finding
    if finding.workaround:
        variables = trials.target.environment.variables
        return try_workaround(finding, variables, lambda each: _tried(each, trials, progress))
    progress(f"trying the fix for {finding.id}")
    if finding.background:  # nearly everyone waits for this trial
        trials = trials.with_policy(BRIEF)
    if experiment.method == "rewrite":
        return with_trial(finding, trials.rewrite(benchmarks[0], benchmarks[-1]))
    if experiment.method == "yardstick":
        measured = []
        for benchmark in benchmarks:
            measured.append(against_yardstick(trials, benchmark))
            if shows_gain(measured[-1]):
                break
        return with_trial(finding, max(measured, key=lambda trial: trial.low or 0))
    if not finding.changes:
        reason = "mldoctor cannot apply this fix"
        return with_trial(finding, Trial("untested", benchmarks[0], reason=reason))
    return try_remedy(finding, benchmarks, experiment.copies, trials)


def _searched(evaluation: Evaluation, trials: BenchmarkTrials, progress: Progress) -> Evaluation:
    for template in evaluation.searches:
        progress("looking for causes that no check knows")
        search = Search(template, trials, evaluation.causes, evaluation.unreported)
        causes, gaps = search.run(), search.gaps
        result = CheckResult(template.id, "skipped" if gaps else "passed", "; ".join(gaps) or None)
        left_out = (f"the search for unknown causes in {gap}" for gap in gaps)
        evaluation = replace(
            evaluation,
            causes=tuple(causes),
            results=evaluation.results | {template.id: result},
            left_out=(*evaluation.left_out, *left_out),
        )
    return replace(evaluation, searches=())


def _without_other_faults(
    finding: Finding, untried: Finding, others: Sequence[Finding], trials: BenchmarkTrials
) -> Finding:
    """Measure a yardstick again with the library's other faults fixed, since it gains from them too."""
    trial, experiment = finding.trial, finding.experiment
    if not (experiment and experiment.method == "yardstick" and trial and shows_gain(trial)):
        return finding
    probe, _ = trials.registry.benchmark(trial.benchmark)
    faults = [other for other in others if was_applied(other) and other.severity != "note"]
    faults = [
        f for f in faults if f.trial and trials.registry.benchmark(f.trial.benchmark)[0] is probe
    ]
    if not faults:
        return finding
    again = against_yardstick(trials, trial.benchmark, changes_of(faults))
    untried = replace(untried, evidence=finding.evidence, workaround=None)
    return with_trial(untried, replace(again, given=tuple(fault.id for fault in faults)))
