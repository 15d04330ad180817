"""`mldoctor fix`: the confirmed remedies, as lines that a shell can evaluate."""

import argparse
import os
import sys
from collections.abc import Iterator

import psutil

from ..commands.diagnose import examine
from ..errors import ignoring
from ..model.report import Report
from ..registry import Registry
from ..report import shell, words
from .output import say
from .progress import progress
from .settings import options_of


def run(arguments: argparse.Namespace) -> int:
    name = arguments.shell or _calling_shell()
    with progress(arguments) as show:
        report = examine(options_of(arguments), Registry.installed(), show)
    lines = script(report, shell.ALIASES.get(name, name))
    say("".join(line + "\n" for line in lines))
    return 0


def script(report: Report, dialect: str) -> Iterator[str]:
    """Only what a trial confirmed is a live line. All else is a comment, installs included."""
    yield shell.comment(f"mldoctor fix, for {report.facts.python.executable}", dialect)
    worth_it = [
        finding for finding in report.findings if finding.remedy and finding.severity != "note"
    ]
    for finding in worth_it:
        trial, remedy = finding.trial, finding.remedy
        assert remedy
        yield shell.comment(f"{finding.id}: {finding.summary}", dialect)
        changes = shell.lines(remedy, dialect)
        if trial and trial.verdict == "confirmed" and changes:
            yield shell.comment(f"Confirmed: {words.gain(trial)} on {trial.workload}", dialect)
            yield from changes
        else:
            for line in (f"Not confirmed, so left to you: {remedy.text}", *changes):
                yield shell.comment(line, dialect)
        yield from (shell.comment(command, dialect) for command in remedy.commands)
    if not worth_it:
        why = f": {report.facts.untimed}" if report.facts.untimed else ""
        yield shell.comment(f"No remedy was confirmed{why}.", dialect)


def _calling_shell() -> str:
    names = [os.environ.get("SHELL", "")]
    with ignoring(psutil.Error, OSError):
        names[:0] = [parent.name() for parent in psutil.Process().parents()[:3]]
    for name in names:
        name = os.path.basename(name).lower().lstrip("-").removesuffix(".exe")
        if name in shell.DIALECTS or name in shell.ALIASES:
            return name
    return "powershell" if sys.platform == "win32" else "sh"
