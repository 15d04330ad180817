"""`mldoctor fix`: the confirmed remedies, as lines that a shell can evaluate."""

import argparse
import itertools
import os
import re
import sys
from collections.abc import Iterator

import psutil

from ..commands.diagnose import examine
from ..errors import ignoring
from ..model.report import Report
from ..registry import Registry
from ..report import shell, words
from .complain import complain
from .output import say
from .progress import progress
from .settings import options_of

# These get the lines for sh, and never those for a shell that started them.
OTHER_SHELLS = ("ash", "hush", "mksh", "oksh", "pdksh", "posh", "rbash", "yash", "csh", "tcsh")


def run(arguments: argparse.Namespace) -> int:
    name = arguments.shell or _calling_shell()
    with progress(arguments) as show:
        report = examine(options_of(arguments), Registry.installed(), show)
    lines = script(report, shell.ALIASES.get(name, name))
    say("".join(line + "\n" for line in lines))
    for problem in unfixed(report):  # `eval` hides the comments
        complain(problem)
    return 0


def unfixed(report: Report) -> Iterator[str]:
    """Describe each fault that no live line fixes, and what could not be examined."""
    for finding in report.failing("warning"):
        if not (finding.is_confirmed and finding.remedy and finding.remedy.settings):
            yield f"not fixed: {finding.summary} Run mldoctor for details."
    if failed := [check for check in report.checks if check.status == "failed"]:
        yield f"{words.count(len(failed), 'check')} could not run: {failed[0].reason}"
    if report.left_out:
        yield f"not everything was examined: {report.left_out[0]}"
    if report.facts.untimed:
        yield f"no fix was tried: {report.facts.untimed}"


def script(report: Report, dialect: str) -> Iterator[str]:
    """Only what a trial confirmed is a live line. What installs or writes a file is a comment."""
    comment = shell.DIALECTS[dialect].comment
    yield comment(f"mldoctor fix, for {report.facts.python.executable}")
    remedies = [(f, f.remedy) for f in report.findings if f.remedy and f.severity != "note"]
    for finding, remedy in remedies:
        yield comment(f"{finding.id}: {finding.summary}")
        trial, changes = finding.trial, shell.lines(remedy, dialect)
        if trial and finding.is_confirmed and finding.changes:
            yield comment(f"Confirmed: {words.gain(trial)} on {trial.workload}")
            yield from map(comment, words.other_workloads(trial, only_slower=True))
            yield from changes
            if remedy.preload:
                yield comment(f"It writes a file, so it is left to you: {remedy.text}")
        else:
            yield comment(f"Not confirmed, so left to you: {remedy.text}")
            yield from map(comment, changes)
        yield from (comment(f"# {line}") for line in remedy.alternative)
        yield from map(comment, remedy.commands)
    if not remedies:
        why = f": {report.facts.untimed}" if report.facts.untimed else ""
        yield comment(f"No remedy was confirmed{why}.")


def _calling_shell() -> str:
    """The dialect of the nearest shell above this process, which is the one that reads the lines."""
    for program in itertools.chain(_programs_above(), [os.environ.get("SHELL", "")]):
        name = os.path.basename(program).lower().lstrip("-").removesuffix(".exe")
        name = re.sub(r"[-.\d]+$|-(static|preview)$", "", name)
        if name in shell.DIALECTS or name in shell.ALIASES:
            return name
        if name in OTHER_SHELLS:
            return "sh"
    return "powershell" if sys.platform == "win32" else "sh"


def _programs_above() -> Iterator[str]:
    """The names of each ancestor's program. A shell that runs a script takes the script's name."""
    parents = []
    with ignoring(psutil.Error, OSError):
        parents = psutil.Process().parents()
    for parent in parents:
        with ignoring(psutil.Error, OSError):
            known = parent.as_dict(("exe", "cmdline", "name"))
            yield from filter(None, (known["exe"], *(known["cmdline"] or ())[:1], known["name"]))
