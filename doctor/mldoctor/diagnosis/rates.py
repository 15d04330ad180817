"""Gives each benchmark one rate in a report, however often it was timed."""

import statistics

from msgspec.structs import replace

from ..model.facts import Measurement
from ..model.findings import Finding, Trial
from ..model.report import Report


def with_one_rate_each(report: Report) -> Report:
    """Take each benchmark's rate from its longest trial, which timed it best.

    Other trials of the same work keep their gains, which then start from that rate.
    """
    trials = [f.trial for f in report.findings if f.trial and _ran_alone(f)]
    timed = [t for t in (*trials, report.combined) if t and t.rates and t.size and not t.given]
    longest = {trial.benchmark: trial for trial in sorted(timed, key=lambda trial: trial.pairs)}

    def aligned(trial: Trial | None) -> Trial | None:
        if trial is None or trial not in timed or trial.size != longest[trial.benchmark].size:
            return trial
        rate = longest[trial.benchmark].as_is or 0
        return replace(trial, as_is=rate, with_remedy=rate * (trial.speedup or 0))

    benchmarks = (_retimed(m, longest.get(m.id)) for m in report.facts.benchmarks)
    return replace(
        report,
        facts=replace(report.facts, benchmarks=tuple(benchmarks)),
        findings=tuple(replace(f, trial=aligned(f.trial)) for f in report.findings),
        combined=aligned(report.combined),
    )


def _ran_alone(finding: Finding) -> bool:
    return finding.experiment is None or finding.experiment.copies == 1


def _retimed(first: Measurement, trial: Trial | None) -> Measurement:
    """The measurement at the trial's rate. Its range takes in the first rate, which may differ."""
    if not (trial and trial.as_is and trial.size):
        return first
    rates = [as_is for as_is, _ in trial.rates]
    usual = [first.rate, trial.as_is, *(statistics.quantiles(rates) if len(rates) > 2 else rates)]
    retimed = replace(first, rate=trial.as_is, low=min(usual), high=max(usual))
    if first.scaling and first.threads:
        retimed = replace(retimed, scaling={**first.scaling, first.threads: trial.as_is})
    if trial.size == first.size:
        return retimed
    passed = {**first.ladder, first.size: first.rate}
    ladder = {size: rate for size, rate in passed.items() if size < trial.size}
    return replace(retimed, size=trial.size, ladder=ladder, first_call_s=None, call_s=None)
