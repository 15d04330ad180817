"""A whole report in a line or two: its subject, its verdict and its tally."""

import re

from ..model.facts import Facts
from ..model.job import Job
from ..model.record import Unknown, known_or
from ..model.report import NOTHING_REQUIRED, Report
from ..model.target import Python
from .words import count, inert, some


def subject(report: Report) -> str:
    return (
        "comparing " + some(report.comparison.names)
        if report.comparison
        else target_line(report.facts)
    )


def target_line(facts: Facts) -> str:
    cpu, limits, gpus = facts.machine.cpu, facts.machine.limits, facts.machine.gpus
    usable = f"{limits.throttling_quota or limits.cpus:.3g}"
    total = known_or(cpu.logical_cores, limits.cpus)
    names = [] if isinstance(gpus, Unknown) else [gpu.name for gpu in gpus]
    cards = ", ".join(f"{names.count(name)} × {name}" for name in dict.fromkeys(names))
    return " · ".join(
        [
            _job(facts.job) if facts.job else _python(facts.python),
            f"{known_or(cpu.model, 'unknown CPU')}, {usable} of {count(total, 'CPU')} usable",
            "GPU unknown" if isinstance(gpus, Unknown) else cards or "no NVIDIA GPU",
        ]
    )


def _python(python: Python) -> str:
    instead = f" (not this project's {python.of_project.path})" if python.of_project else ""
    return f"{python.executable} {python.version}{instead}"


def _job(job: Job) -> str:
    status = job.exit_status or 0
    ending = f", ended by signal {-status}" if status < 0 else f", exit status {status}"
    return job.program + ending if status else job.program


def tally(report: Report) -> str:
    statuses = [check.status for check in report.checks]
    severities = [finding.severity for finding in report.findings]
    names = report.comparison.names if report.comparison else ()
    parts = [f"{len(names)} compared" if names else f"{statuses.count('passed')} passed"]
    if report.tuning:
        parts = [count(report.tuning.runs, "run")]
    parts += [
        count(severities.count(s), s) for s in ("error", "warning", "note") if s in severities
    ]
    parts += [f"{statuses.count(s)} {s}" for s in ("failed", "skipped") if s in statuses]
    return " · ".join([*parts, *_configuration(report)])


def _configuration(report: Report) -> list[str]:
    return [f"settings from {report.configuration}"] if report.configuration else []


def preflight_lines(report: Report, fail_on: str) -> list[str]:
    """One line if all is well, and otherwise one for each failure."""
    lines = [
        f"mldoctor: {c.id} could not run: {c.reason}" for c in report.checks if c.status == "failed"
    ]
    for finding in report.gating(fail_on):
        remedy = finding.remedy
        todo = [remedy.text, "; ".join(remedy.commands)] if remedy else []
        lines.append(
            " ".join(filter(None, [f"mldoctor: {finding.summary}", *finding.evidence[:1], *todo]))
        )
    if lines:
        return list(map(inert, lines))
    facts, warnings = report.facts, len(report.failing("warning"))
    met = sum(check.id.startswith("require.") for check in report.checks)
    ignored = [f"{c.id} {c.reason}" for c in report.checks if c.reason_code == "ignored"]
    required = (re.match(r"(?i)require\.import\s*=+\s*(.*)", check.id) for check in report.checks)
    imported = [
        *(name for name in facts.probes if name != "python"),
        *(m[1] for m in required if m),
    ]
    tried = (
        f"imports tried: {', '.join(dict.fromkeys(imported))}"
        if imported
        else "imports were not tried"
    )
    nothing = next((c.reason for c in report.checks if c.id == NOTHING_REQUIRED), None)
    remarks = [
        nothing or f"{count(met, 'requirement')} met",
        tried,
        *ignored,
        *_configuration(report),
    ]
    remarks += (
        [f"{count(warnings, 'warning')} (-v shows {'them' if warnings > 1 else 'it'})"]
        if warnings
        else []
    )
    return [inert(f"mldoctor: ok: {_python(facts.python)}; {'; '.join(remarks)}")]
