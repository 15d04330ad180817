"""`mldoctor compare A B [C ...]`."""

import argparse
import glob
import os

from ..commands.compare import compare
from ..environments.find import is_python
from ..errors import UsageError
from .output import check_outputs, deliver
from .progress import progress
from .settings import options_of


def run(arguments: argparse.Namespace) -> int:
    options = options_of(arguments)
    check_outputs(arguments)
    # cmd and PowerShell leave patterns to the program.
    sources = [path for each in arguments.sources for path in _expanded(each)]
    if len(sources) < 2:
        raise UsageError("compare needs at least two reports or Pythons")
    with progress(arguments) as show:
        report = compare(sources, options, show, redact=arguments.redact)
    return deliver(report, arguments, redact=lambda already_redacted: already_redacted)


def _expanded(source: str) -> list[str]:
    if os.path.isdir(source) and not is_python(source):
        return sorted(glob.glob(os.path.join(glob.escape(source), "*.json"))) or [source]
    return [source] if os.path.exists(source) else sorted(glob.glob(source)) or [source]
