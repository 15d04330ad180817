"""Runs a comparison of saved reports, of Pythons on this machine, or of both."""

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from .. import __version__
from ..compare.causes import explain, other_faults
from ..compare.fleet import survey
from ..compare.gaps import Differing, between_runs, in_alternation, shared
from ..compare.jobs import compare_jobs
from ..diagnosis.resolve import by_severity
from ..environments.find import find_python, is_python
from ..errors import UsageError
from ..model.findings import Finding
from ..model.options import Options, Progress
from ..model.record import printable
from ..model.report import Comparison, Report
from ..redaction.redactor import Private, Redactor
from ..registry import Registry
from ..report.reader import load
from ..report.redact import redacted, redacted_as_far_as_known
from ..report.words import count
from .diagnose import PROGRESS_STEPS, examine, examine_python
from .session import open_session

LEAST_BUDGET_S = 0.001  # with which a Python is still started and described
WITH_RANK = re.compile(r"-\d+\.\w+$")  # as {host}-{rank} gives
OF_A_JOB = "it is the report of a job, which can be compared only with one other such report"


def compare(
    sources: Sequence[str], options: Options, progress: Progress, *, redact: bool = True
) -> Report:
    """Each side is redacted before it is compared, so that the files' names stay as they are."""
    start, registry = time.monotonic(), Registry.installed()
    pythons = [source for source in sources if is_python(source)]
    names = names_of_sources(sources, pythons)
    waiting = list(pythons)
    redactions: list[bool] = []
    unread: list[str] = []
    left_out: list[str] = []
    named_after_host: dict[str, bool | None] = {}

    def budget_of_next_python() -> float | None:
        """Those that are left share what is left of --budget."""
        if options.budget_s is None:
            return None
        left_s = options.budget_s - (time.monotonic() - (options.started or start))
        return max(left_s / len(waiting), LEAST_BUDGET_S)

    def accepted(name: str, report: Report, clean: Callable[[Report], Report]) -> Report:
        report = clean(report) if redact else report
        redactions.append(report.redacted)
        named_after_host[name] = report.named_after_host
        left_out.extend(f"{name}, {missed}" for missed in _unexamined(report))
        return report

    def read(name: str, source: str) -> Report:
        if source in pythons:
            own = replace(options, python=source, started=None, budget_s=budget_of_next_python())
            waiting.pop()
            return accepted(name, examine(own, registry, progress), redacted)
        report = load(source)
        if report.comparison:
            raise UsageError(
                f"{source}: it is itself a comparison; give the reports that it came from"
            )
        if report.facts.job and (len(sources) > 2 or pythons):
            raise UsageError(f"{source}: {OF_A_JOB}")
        return accepted(name, report, redacted_as_far_as_known)

    def readable() -> Iterator[tuple[str, Report]]:
        for name, source in zip(names, sources, strict=True):
            try:
                yield name, read(name, source)
            except UsageError as error:
                why = str(error).removeprefix(f"{source}: ")
                unread.append(f"{name}: {Redactor(Private.here()).own(why) if redact else why}")

    findings: Sequence[Finding]
    if len(sources) > 2:
        surveyed = survey(readable(), registry.checks)
        if surveyed is None:
            raise UsageError(f"fewer than two reports could be read; {unread[0]}")
        first, comparison, findings = surveyed
    else:
        if len(pythons) == 2:
            reports, differing = _side_by_side(sources, names, options, progress)
            reports = [accepted(n, r, redacted) for n, r in zip(names, reports, strict=True)]
        else:  # a bad file is refused before any Python is examined
            by_source: dict[str, Report] = {}
            for name, source in sorted(
                zip(names, sources, strict=True), key=lambda side: side[1] in pythons
            ):
                by_source[source] = by_source.get(source) or read(name, source)
            reports = [by_source[source] for source in sources]
            differing = between_runs(dict(zip(names, reports, strict=True)))
        first = reports[0]
        comparison, findings = _of_two(dict(zip(names, reports, strict=True)), differing, registry)
        # A trial's reason can quote a worker, and the trials between two Pythons are in no report.
        clean = Redactor(Private.here()).own if redact and differing.paired else str
        left_out += map(clean, differing.left_out) if comparison.of == "benchmarks" else ()
    host_names = tuple(
        name
        for name, source in zip(names, sources, strict=True)
        if source not in pythons and _holds_a_host(name, named_after_host.get(name), len(names))
    )
    return Report(
        __version__,
        "compare",
        replace(first.facts, job=None),
        (),
        tuple(findings),
        left_out=(*unread, *left_out),
        seconds=round(time.monotonic() - start, 2),
        redacted=all(redactions),
        comparison=replace(comparison, host_names=host_names),
    )


def _holds_a_host(name: str, is_known_to: bool | None, sides: int) -> bool:
    """Where a file does not say, it is taken to if it looks like one of a cluster's."""
    return (sides > 2 or bool(WITH_RANK.search(name))) if is_known_to is None else is_known_to


def _of_two(
    reports: dict[str, Report], differing: Differing, registry: Registry
) -> tuple[Comparison, Sequence[Finding]]:
    of_jobs = [name for name, report in reports.items() if report.facts.job]
    if len(of_jobs) == 2:
        return compare_jobs(reports, registry.checks)
    if of_jobs:
        raise UsageError(f"{of_jobs[0]}: {OF_A_JOB}")
    found = explain(reports, differing, registry.checks)
    names, alike = tuple(reports), differing.alike
    comparison = Comparison(names, found.gaps, alike, found.set_aside, untested=found.untested)
    faults = other_faults(reports, registry.checks, found.reported)
    return comparison, by_severity([*found.findings, *faults])


def _unexamined(report: Report) -> list[str]:
    """What a side's own examination missed, which the comparison then misses too."""
    failed = [check for check in report.checks if check.status == "failed"]
    if not failed:
        return list(report.left_out)
    return [f"{count(len(failed), 'failed check')}: {failed[0].reason}", *report.left_out]


def _side_by_side(
    sources: Sequence[str], names: list[str], options: Options, progress: Progress
) -> tuple[list[Report], Differing]:
    for source in sources:
        find_python(source)
    steps = 2 * PROGRESS_STEPS + 1  # examine each side, and compare them
    with open_session(options, Registry.installed(), progress, pythons=3, steps=steps) as session:
        with session.pool.deadline.share(1 / 3):
            first, one = examine_python(session, sources[0])
        with session.pool.deadline.share(1 / 2):
            second, other = examine_python(session, sources[1])
        if first.facts.untimed or second.facts.untimed:
            return [first, second], between_runs({names[0]: first, names[1]: second})
        trials = []
        for measured, _ in shared(first.facts, second.facts):
            session.progress(f"comparing {measured.title}")
            trials.append(one.against(other, measured.id))
    return [first, second], in_alternation(names[0], names[1], trials)


def names_of_sources(sources: Sequence[str], pythons: list[str]) -> list[str]:
    """Files without their folders, and Pythons by their environment's folder."""

    def name(source: str) -> str:
        if source not in pythons:
            return "stdin" if source == "-" else os.path.basename(source)
        path = PurePath(find_python(source))
        return Redactor(Private.here()).name(
            (path.parent.parent if path.parent.name in ("bin", "Scripts") else path.parent).name
            or source
        )

    names, seen = [printable(name(source)) for source in sources], Counter[str]()
    repeated = {label for label, count in Counter(names).items() if count > 1}
    for index, label in enumerate(names):
        seen[label] += 1
        names[index] = f"{label} ({seen[label]})" if label in repeated else label
    return names
