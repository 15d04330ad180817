"""Shares each gap out among the differences that can explain it."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from ..diagnosis.weigh import accounts_for, shows_gain
from ..environments.mixes import INSTALLERS
from ..libraries.installed import installed_libraries
from ..model.findings import Finding, Remedy
from ..model.plugin import Check
from ..model.record import Record
from ..model.report import Gap, Report
from ..report import words
from .differences import Trait, could_slow, differences, differing_packages, expected_cost
from .gaps import Differing

UNEXPLAINED = "compare.unexplained"
MATTERS = 1.2
LEFT_OVER = 1.4  # what remains below this is within the error of the parts
# Any new version is a little faster at some things and slower at others, and noise adds to that.
CIRCUMSTANTIAL = 2.0
PREFERRED = ("blas", "gpu", "version", "python", "cpu")

Checks = Mapping[str, Check]
Reported = tuple[str, ...]  # a side, and the key of a cause that a gap was blamed on


class Cause(Record, frozen=True, kw_only=True):
    finding: Finding
    cost: float  # its part of the gap
    trait: Trait | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return (self.trait.subject,) if self.trait else self.finding.key


class Explanation(Record, frozen=True, kw_only=True):
    gaps: tuple[Gap, ...]
    findings: tuple[Finding, ...]
    set_aside: tuple[str, ...]
    untested: tuple[str, ...]
    reported: frozenset[Reported]


def explain(reports: dict[str, Report], differing: Differing, checks: Checks) -> Explanation:
    """`reports` holds the two sides, by name."""
    gaps, blamed = [], set()
    by_cause: dict[tuple[str, ...], list[tuple[Cause, Gap]]] = {}
    for gap in sorted(differing.gaps, key=lambda gap: -gap.ratio):
        causes = _causes(gap, reports[gap.slower], reports[gap.faster], checks)
        hardware = software = 1.0
        for cause in causes:
            by_cause.setdefault((gap.slower, *cause.key), []).append((cause, gap))
            if cause.trait and cause.trait.hardware:
                hardware *= cause.cost
            else:
                software *= cause.cost
            remedy = cause.finding.remedy
            blamed |= (
                {cause.trait.subject} if cause.trait else set(remedy.variables if remedy else ())
            )
        if any(cause.trait is None for cause in causes):  # a finding speaks for the facts behind it
            sides = reports[gap.slower].facts, reports[gap.faster].facts
            behind = (trait for trait, _ in differences(*sides) if could_slow(trait, gap.benchmark))
            blamed |= {trait.subject for trait in behind if trait.kind not in ("cpu", "python")}
        gaps.append(
            replace(
                gap,
                hardware=hardware,
                software=software,
                unexplained=gap.ratio / hardware / software,
            )
        )
    ordered = sorted(by_cause.values(), key=lambda pairs: -max(cause.cost for cause, _ in pairs))
    findings = [_finding(pairs) for pairs in ordered]
    if unexplained := [gap for gap in gaps if gap.unexplained >= LEFT_OVER]:
        worst = max(unexplained, key=lambda gap: gap.unexplained)
        summary = f"No difference in the facts accounts for {words.times(worst.unexplained)}× on {worst.title}."
        findings.append(
            Finding(
                "note",
                summary,
                tuple(map(_said, unexplained)),
                id=UNEXPLAINED,
                side=worst.slower,
            )
        )
    return Explanation(
        gaps=tuple(gaps),
        findings=tuple(findings),
        set_aside=_set_aside(reports, blamed, bool(differing.gaps or differing.alike)),
        untested=_unexercised(reports, differing),
        reported=frozenset(by_cause),
    )


def own_findings(report: Report, other: Report) -> list[Finding]:
    """The findings that stand on one side alone."""
    shared = {_with_values(finding, other) for finding in other.findings}
    standing = (
        finding
        for finding in report.findings
        if not (finding.trial and finding.trial.verdict in ("ruled_out", "unsafe"))
    )
    return [
        finding
        for finding in standing
        if _with_values(finding, report) not in shared
        and not (finding.symptom_of and not finding.remedy)
    ]


def _with_values(finding: Finding, report: Report) -> tuple[object, ...]:
    """What must be equal for two sides to have one fault: 1 thread and 8 are not the same limit."""
    values = [report.facts.variables.get(change.name) for change in finding.changes]
    return *finding.key, finding.severity, *values


def _causes(gap: Gap, slow: Report, fast: Report, checks: Checks) -> list[Cause]:
    causes: list[Cause] = []
    left = gap.ratio

    def blame(finding: Finding, cost: float | None, trait: Trait | None = None) -> None:
        nonlocal left
        trial = finding.trial
        doubt = trial.high / trial.speedup if trial and trial.high and trial.speedup else 1
        part = left if cost is None or left / cost < LEFT_OVER * doubt else cost
        if left >= MATTERS and (cost or part) >= MATTERS:
            causes.append(Cause(finding=finding, cost=part, trait=trait))
            left /= part

    def cost_of(finding: Finding) -> float | None:
        trial = finding.trial
        return (
            trial.speedup
            if trial and trial.benchmark == gap.benchmark and (trial.speedup or 0) > 0
            else None
        )

    theirs = {finding.id: cost_of(finding) for finding in fast.findings if cost_of(finding)}
    found = [f for f in own_findings(slow, fast) if cost_of(f) or _accounts_for(f, gap.benchmark)]
    relevant = [
        (t, value)
        for t, value in differences(slow.facts, fast.facts)
        if could_slow(t, gap.benchmark)
    ]
    found = [_with_versions(finding, relevant, gap) for finding in found]
    costs = {
        trait.subject: expected_cost(trait, gap.benchmark, slow.facts, fast.facts)
        for trait, _ in relevant
    }
    # What was measured comes first, then what can be worked out, and last what is only suspected.
    for finding in found:
        if cost := cost_of(finding):
            blame(finding, cost / max(theirs.get(finding.id) or 1, 1))
    covered = any(
        finding.id in checks and checks[finding.id].slows == "threads" for finding in found
    )
    for trait, value in relevant:
        if costs[trait.subject] and (trait.hardware or not covered):
            blame(_of_trait(trait, value, gap), costs[trait.subject], trait)
    for finding in found:
        if not cost_of(finding):
            blame(finding, None)
    suspects = [(trait, value) for trait, value in relevant if costs[trait.subject] is None]
    if suspects and left >= CIRCUMSTANTIAL:
        trait, value = min(
            suspects, key=lambda pair: (*PREFERRED, pair[0].kind).index(pair[0].kind)
        )
        doubt = (
            "Of the differences that could cause this, it is the likeliest. That was not proved."
        )
        blame(replace(_of_trait(trait, value, gap), evidence=(doubt,)), None, trait)
    return causes


def _with_versions(finding: Finding, relevant: list[tuple[Trait, str]], gap: Gap) -> Finding:
    """Name both sides' versions of the slow library, unless a setting is at fault."""
    both = [
        f"{trait.subject} is {trait.value} on {gap.slower}, and {other} on {gap.faster}."
        for trait, other in relevant
        if trait.kind == "version" and not finding.changes
    ]
    return replace(finding, summary=" ".join([finding.summary, *both]))


def _accounts_for(finding: Finding, benchmark: str) -> bool:
    """Beside a real gap, a note whose trial showed a gain counts as much as a warning."""
    rewrite = finding.experiment and finding.experiment.method == "rewrite"
    proven = finding.trial and shows_gain(finding.trial) and not rewrite
    return bool(finding.severity != "note" or proven) and accounts_for(
        replace(finding, trial=None), benchmark
    )


def _of_trait(trait: Trait, other: str, gap: Gap) -> Finding:
    remedy = None if trait.hardware else Remedy(f"Match {gap.faster}, and compare again.")
    summary = words.sentence(f"{trait.subject}: {trait.value}, against {other} on {gap.faster}")
    return Finding("warning", summary, remedy=remedy, id=f"compare.{trait.kind}")


def _finding(pairs: list[tuple[Cause, Gap]]) -> Finding:
    pairs = sorted(pairs, key=lambda pair: -pair[0].cost)
    cause, gap = pairs[0]
    part = (
        ""
        if cause.cost > gap.ratio * 0.99
        else f" This accounts for {words.times(cause.cost)}× of that."
    )
    return replace(
        cause.finding,
        severity="error" if cause.finding.severity == "error" else "warning",
        summary=f"{gap.slower} is {words.times(gap.ratio)}× slower on {gap.title}. {cause.finding.summary}{part}",
        evidence=(*(_said(gap) for _, gap in pairs), *cause.finding.evidence),
        side=gap.slower,
    )


def _said(gap: Gap) -> str:
    slow, fast = (words.rate(rate, gap.unit) for rate in (gap.slow_rate, gap.fast_rate))
    return words.sentence(f"{gap.title}: {slow} on {gap.slower}, and {fast} on {gap.faster}")


def other_faults(
    reports: Mapping[str, Report], checks: Checks, reported: Collection[Reported] = ()
) -> list[Finding]:
    """List each warning and error that explains no gap, once, with the sides that have it.

    A fault matters even if no benchmark shows it, or if every side has it.
    """
    about_the_shell = {id for id, check in checks.items() if check.scope == "shell"}
    faults: dict[tuple[object, ...], dict[str, Finding]] = {}
    for name, report in reports.items():
        for finding in report.failing("warning"):
            is_relevant = finding.severity == "error" or finding.id not in about_the_shell
            if is_relevant and (name, *finding.key) not in reported:
                faults.setdefault(_with_values(finding, report), {})[name] = finding
    findings = []
    for by_side in faults.values():
        side, finding = next(iter(by_side.items()))
        where = "every side" if len(by_side) == len(reports) else words.some(list(by_side))
        findings.append(replace(finding, summary=f"On {where}: {finding.summary}", side=side))
    return findings


def described_differences(reports: Mapping[str, Report], but: Collection[str] = ()) -> list[str]:
    """Other than those of packages. `but` are subjects to leave out."""
    (first, one), (second, other) = reports.items()
    return [
        words.sentence(f"{trait.subject}: {trait.value} on {first}, {value} on {second}")
        for trait, value in differences(one.facts, other.facts)
        if trait.subject not in but
    ]


def _set_aside(reports: dict[str, Report], blamed: set[str], measured: bool) -> tuple[str, ...]:
    said = described_differences(reports, but=blamed)
    if said and not measured:
        return "With no timings to compare, these are not ruled out.", *said
    return tuple(said)


def _unexercised(reports: dict[str, Report], differing: Differing) -> tuple[str, ...]:
    """The packages that differ, and that no benchmark ran on both sides."""
    timed = {
        id.partition(".")[0] for id in (*differing.alike, *(g.benchmark for g in differing.gaps))
    }
    probes = [library.probe for name, library in installed_libraries().items() if name in timed]
    spared = {*INSTALLERS, *(name for probe in probes for name in probe.distributions)}
    return tuple(said for name, said in differing_packages(reports).items() if name not in spared)
