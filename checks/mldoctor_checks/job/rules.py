"""Weighs the libraries' rules against a job's profile, and puts those that hold into words."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from mldoctor import Finding, Remedy, known_or

from ..common import LIBRARIES

if TYPE_CHECKING:
    from mldoctor.model.findings import Trial
    from mldoctor.model.job import Activity, Job
    from mldoctor.model.rule import Rule

LEAST_SAMPLES = 6
LEAST_LOOKS = 5
# Of a rule's samples. Calls on large arrays are hardly ever seen on lines that only check arguments.
SMALL_CALLS_OVERHEAD, LEAST_OVERHEAD_SAMPLES = 0.06, 3
CLEAR_GAIN = 1.2
FIELD = re.compile(r"\{([\w.]+)\}")


class Hit(NamedTuple):
    rule: "Rule"
    share: float
    fields: dict[str, str]  # for the rule's sentences
    trial: "Trial | None"

    def job_gain(self, operation_gain: float) -> float:
        """Amdahl's law."""
        return 1 / (1 - self.share + self.share / operation_gain)

    @property
    def is_warning(self) -> bool:
        """A note stays one whatever it gains. A fix that has a trial needs a clear gain in it."""
        trial = self.trial
        if self.rule.severity == "note":
            return False
        if trial and trial.verdict != "untested":
            return trial.verdict == "confirmed" and self.job_gain(trial.speedup or 1) >= CLEAR_GAIN
        return not (trial and self.rule.trial)

    def finding(self) -> Finding:
        def filled(text: str) -> str:
            return FIELD.sub(lambda field: self.fields.get(field[1]) or "the job", text)

        evidence, trial = [filled(self.rule.cause)], self.trial
        if trial and trial.speedup and trial.verdict == "confirmed":
            gain = self.job_gain(trial.speedup)
            evidence.append(
                f"With the fix, the whole job should be about {gain:.{0 if gain >= 10 else 1}f}× "
                f"faster (an estimate). The bars show one operation alone: {trial.workload}."
            )
        return Finding(
            "warning" if self.is_warning else "note",
            f"{self.share:.0%} of the time goes to {filled(self.rule.does)}.",
            tuple(evidence),
            Remedy(self.rule.fix),
            trial=trial,
            share=round(self.share, 3),
            subject=self.rule.name,
        )


def profile(job: "Job") -> list["Activity"]:
    """What the job was waiting for, from the end of start-up to its own end."""
    phases = (phase for phase in job.phases if not phase.is_start_up)
    found = [activity for phase in phases for activity in phase.leading]
    found = found or [a for a in known_or(job.activities, ()) if a.role == "main"]
    return [activity for activity in found if activity.doing != "importing"]


def hits(job: "Job", situation: Collection[str]) -> list[Hit]:
    """A sample explains one finding at most: the specific rules choose first, the largest first."""
    activities = profile(job)
    whole = sum(activity.weight for activity in activities) or 1
    rules = [rule for library in LIBRARIES.values() for rule in library.rules().rule]
    rules = [rule for rule in rules if rule.needs is None or rule.needs in situation]
    found: list[Hit] = []
    while True:
        weighed = filter(None, (_weigh(rule, job, activities, whole) for rule in rules))
        best = max(weighed, key=lambda hit: (not hit.rule.general, hit.share), default=None)
        if best is None:
            return found
        found.append(best)
        # A rule with the same fix is another way to see the same fault.
        rules = [rule for rule in rules if rule.fix != best.rule.fix]
        if best.is_warning and not best.rule.seen:
            activities = [a for a in activities if not _counts_for(a, best.rule)]


def _counts_for(activity: "Activity", rule: "Rule") -> bool:
    return any(match.rule == rule.name for match in activity.rules)


def _weigh(rule: "Rule", job: "Job", activities: list["Activity"], whole: float) -> Hit | None:
    shares, fields = [], {}
    if rule.seen:
        observations = job.seen_inside
        fitting = [observation for observation in observations if rule.fits(observation.values)]
        if (looks := sum(observation.looks for observation in fitting)) < LEAST_LOOKS:
            return None
        if rule.seen_sets_share or not rule.when:
            shares.append(looks / sum(observation.looks for observation in observations))
        fields = {**fitting[0].values, "place": _heaviest((o.place, o.looks) for o in fitting)}
    if rule.when:
        own = [activity for activity in activities if _counts_for(activity, rule)]
        samples = sum(activity.samples for activity in own)
        overhead = sum(activity.overhead_samples for activity in own)
        are_small = overhead >= max(SMALL_CALLS_OVERHEAD * samples, LEAST_OVERHEAD_SAMPLES)
        if samples < LEAST_SAMPLES or (rule.small_calls and not are_small):
            return None
        shares.append(sum(activity.weight for activity in own) / whole)
        matches = [(m, a.weight) for a in own for m in a.rules if m.rule == rule.name]
        place = _heaviest((match.place, weight) for match, weight in matches)
        call = _heaviest((match.call, weight) for match, weight in matches if match.place == place)
        fields |= {"place": place, "call": call or "the library"}
    if min(shares) < rule.least_share:
        return None
    trial = next((tried.trial for tried in job.trials if tried.rule == rule.name), None)
    return Hit(rule, min(shares), fields, trial)


def _heaviest(weighted: Iterable[tuple[str, float]]) -> str:
    totals: Counter[str] = Counter()
    for name, weight in weighted:
        totals[name] += weight  # type: ignore[assignment]
    return totals.most_common(1)[0][0]
