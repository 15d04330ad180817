"""From facts to findings: the checks, then the trials, in the order that lets causes fold."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ..measure.experiments import Bench
from ..model.findings import Finding, Trial
from ..model.job import JOB_CHECKS
from ..model.plugin import Check
from ..model.report import DESELECTED, IGNORED, CheckResult, Status
from ..target.crew import OUT_OF_TIME
from .combine import apart_from_others, combine
from .judge import accounts_for, judge, ranked
from .options import Progress
from .prove import kept_by, prove
from .search import Search


class Inquiry:
    def __init__(self, bench: Bench, progress: Progress, ignore: Mapping[str, str]) -> None:
        self._ignore = ignore
        self._bench = bench
        self._progress = progress
        self._unreported: list[Finding] = []  # a cause that is left out still explains its symptoms
        self.results: dict[str, CheckResult] = {}
        self.findings: list[Finding] = []
        self.combined: Trial | None = None
        self.left_out: list[str] = []

    def run(self, selected: Sequence[Check]) -> None:
        suspects = ranked(self._judge(selected))
        searches = [f for f in suspects if f.experiment and f.experiment.method == "search"]
        causes = [each for each in suspects if not each.symptom_of and each not in searches]
        self.findings = list(ranked(map(self._tried, causes)))
        self._progress("trying remedies together")
        self.findings, self.combined = combine(self.findings, self._bench)
        for template in searches:
            self._search(template)
        untried = {each.summary: each for each in causes}
        self.findings = [
            apart_from_others(each, untried.get(each.summary, each), self.findings, self._bench)
            for each in self.findings
        ]
        # One that comes with a remedy may account for those that have none.
        symptoms = (each for each in suspects if each.symptom_of)
        for symptom in sorted(symptoms, key=lambda each: each.remedy is None):
            self._fold(symptom)
        late = (f for f in self.findings if f.trial and f.trial.reason == OUT_OF_TIME)
        self.left_out += [f"the trial for {finding.id}: {OUT_OF_TIME}" for finding in late]

    def _judge(self, selected: Sequence[Check]) -> list[Finding]:
        suspects = []
        facts = self._bench.facts
        for check in self._bench.registry.checks.values():
            if check.id.startswith(JOB_CHECKS) and not (
                facts.job or (facts.thorough and check in selected)
            ):
                continue
            self.results[check.id], found = judge(check, facts, self._bench.registry)
            ignored = next(
                (why for id, why in self._ignore.items() if check.id.startswith(id)), None
            )
            if check in selected and not ignored:
                suspects += found
            else:
                self.results[check.id] = CheckResult(
                    check.id, "skipped", f"{IGNORED}{ignored}" if ignored else DESELECTED
                )
                self._unreported += [finding for finding in found if not finding.symptom_of]
        return suspects

    def _tried(self, finding: Finding) -> Finding:
        if finding.experiment:
            self._progress(f"trying the remedy for {finding.id}")
        return prove(finding, self._bench, self._bench.facts.untimed)

    def _search(self, template: Finding) -> None:
        self._progress("looking for causes that no check knows")
        search = Search(template, self._bench, self.findings, self._unreported)
        self.findings = search.run()
        self.left_out += [f"the search for unknown causes in {gap}" for gap in search.gaps]
        self._settle(template.id, "skipped" if search.gaps else "passed", "; ".join(search.gaps))

    def _fold(self, symptom: Finding) -> None:
        """A symptom gives way only to a finding that tells it, or to a second measurement."""
        benchmark = symptom.symptom_of or ""
        causes = [each for each in self.findings if accounts_for(each, benchmark)]
        unreported = [each for each in self._unreported if accounts_for(each, benchmark)]
        if any(_tells(each, symptom) for each in causes):
            self._settle(symptom.id, "skipped", "another finding accounts for it")
            return
        on_purpose = [each for each in causes if kept_by(each, self._bench.facts.kept)]
        on_purpose += [each for each in unreported if each.severity != "note"]
        if on_purpose:
            finding = _beside(replace(symptom, severity="note"), on_purpose[0])
        elif causes and symptom.remedy is None:  # a trial would only measure what the note says
            finding = _beside(symptom, causes[0])
        else:
            finding = self._tried(symptom)
            trial = finding.trial
            if finding.severity == "note" and trial and trial.speedup and not trial.shows_loss:
                self._settle(symptom.id, "passed")
                return
        self.findings.append(finding)
        self._settle(symptom.id, "found")

    def _settle(self, check: str, status: Status, reason: str = "") -> None:
        if any(finding.id == check for finding in self.findings):
            status, reason = "found", ""
        self.results[check] = CheckResult(check, status, reason or None)


def _beside(symptom: Finding, cause: Finding) -> Finding:
    return replace(symptom, evidence=(*symptom.evidence, f"The cause may be {cause.id}."))


def _tells(cause: Finding, symptom: Finding) -> bool:
    """Whether the reader loses nothing without the symptom. A note never hides a warning."""
    if cause.severity != "note":
        return True
    is_measured_gap = symptom.experiment is not None
    return symptom.severity == "note" and (cause.symptom_of is not None or not is_measured_gap)
