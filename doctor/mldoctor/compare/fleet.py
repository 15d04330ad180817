"""Many reports: which nodes are alike, and what sets the others apart."""

import statistics
from collections.abc import Iterable

from msgspec.structs import replace

from ..model.facts import Measurement
from ..model.findings import SEVERITIES, Finding
from ..model.report import Comparison, Gap, Group, Report
from ..report import summary, words
from .causes import UNEXPLAINED, Checks, Reported, explain, other_faults
from .differences import Trait, differences, traits
from .gaps import between_runs

# Times slower than nodes with the same facts. Separate runs alone can differ twofold.
STRAGGLER = 2.5


class Nodes:
    """Nodes with the same facts. Only the first one's report is kept whole."""

    def __init__(self, report: Report) -> None:
        self._first = report
        self.names: list[str] = []
        self.rates: dict[str, dict[str, Measurement]] = {}

    def add(self, name: str, report: Report) -> None:
        self.names.append(name)
        for measurement in () if report.facts.untimed else report.facts.benchmarks:
            self.rates.setdefault(measurement.id, {})[name] = measurement

    def typical(self) -> Report:
        """The first report, with each benchmark's median in place of its own."""
        medians = (
            sorted(rate.values(), key=lambda m: m.rate)[len(rate) // 2]
            for rate in self.rates.values()
        )
        facts = replace(self._first.facts, benchmarks=tuple(medians))
        return replace(self._first, facts=replace(facts, untimed=None) if self.rates else facts)


def survey(
    reports: Iterable[tuple[str, Report]], checks: Checks
) -> tuple[Report, Comparison, list[Finding]] | None:
    """The usual node's report, the groups and gaps, and the findings. None without two reports."""
    groups: dict[tuple[frozenset[Trait], frozenset[object]], Nodes] = {}
    for name, report in reports:
        # A warning's key can hold a measured figure, which differs between like nodes.
        faults = frozenset(
            fault.key if fault.severity == "error" else fault.id
            for fault in report.failing("warning")
        )
        signature = (frozenset(traits(report.facts).values()), faults)
        groups.setdefault(signature, Nodes(report)).add(name, report)
    if sum(len(nodes.names) for nodes in groups.values()) < 2:
        return None
    # The largest group is the usual one, and of two as large, that with fewer faults.
    ranked = sorted(groups, key=lambda key: (-len(groups[key].names), len(key[1])))
    usual, *odd = (groups[key] for key in ranked)
    norm, usual_name = usual.typical(), "the usual node"
    described = [Group(tuple(usual.names), "the usual node: " + summary.target_line(norm.facts))]
    gaps: list[Gap] = []
    findings: list[Finding] = []
    reported: set[Reported] = set()
    typical = {words.some(nodes.names): nodes.typical() for nodes in odd}
    for nodes, (name, report) in zip(odd, typical.items(), strict=True):
        pair = {name: report, usual_name: norm}
        explained = explain(pair, between_runs(pair), checks)
        gaps += explained.gaps
        reported |= explained.reported
        findings += [finding for finding in explained.findings if finding.id != UNEXPLAINED]
        said = [
            f"{t.subject}: {t.value}, not {v}" for t, v in differences(report.facts, norm.facts)
        ]
        described.append(
            Group(tuple(nodes.names), "; ".join(said) or "the same facts, and other findings")
        )
    # What is wrong with the usual node shows against every odd group, and is said once.
    findings = list(
        {(f.side, f.id, f.remedy and f.remedy.text): f for f in reversed(findings)}.values()
    )[::-1]
    findings += [found for nodes in groups.values() for found in _stragglers(nodes)]
    findings += other_faults({usual_name: norm, **typical}, checks, reported)
    worst = {gap.slower: gap.ratio for gap in sorted(gaps, key=lambda gap: gap.ratio)}
    findings.sort(
        key=lambda finding: (SEVERITIES.index(finding.severity), -worst.get(finding.side or "", 1))
    )
    names = tuple(name for nodes in groups.values() for name in nodes.names)
    differ = {gap.benchmark for gap in gaps}
    timed = [nodes.rates for nodes in groups.values()]
    alike = tuple(
        benchmark
        for benchmark in usual.rates
        if benchmark not in differ
        and sum(len(rates.get(benchmark, ())) for rates in timed) == len(names)
    )
    return norm, Comparison(names, tuple(gaps), alike, groups=tuple(described)), findings


def _stragglers(nodes: Nodes) -> Iterable[Finding]:
    slow: dict[str, list[tuple[float, str]]] = {}
    for measured in nodes.rates.values():
        usual = statistics.median(measurement.rate for measurement in measured.values())
        for name, measurement in measured.items() if len(measured) >= 3 else ():
            if usual > STRAGGLER * measurement.high > 0:
                slow.setdefault(name, []).append((usual / measurement.rate, measurement.title))
    for name, ratios in slow.items():
        ratio, title = max(ratios)
        yield Finding(
            "warning" if len(ratios) > 1 else "note",
            f"{name} is {words.times(ratio)}× slower on {title} than nodes with the same facts.",
            tuple(
                f"{words.times(ratio)}× slower on {title}."
                for ratio, title in sorted(ratios, reverse=True)[1:]
            ),
            id="compare.straggler",
            side=name,
        )
