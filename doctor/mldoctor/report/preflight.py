"""The short result of `preflight`."""

import re

from ..model.report import NOTHING_REQUIRED, Report
from .labels import configuration_remark, python_line
from .words import count, inert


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
        *configuration_remark(report),
    ]
    remarks += (
        [f"{count(warnings, 'warning')} (-v shows {'them' if warnings > 1 else 'it'})"]
        if warnings
        else []
    )
    return [inert(f"mldoctor: ok: {python_line(facts.python)}; {'; '.join(remarks)}")]
