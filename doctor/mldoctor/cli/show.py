"""`mldoctor show REPORT`: render a saved report."""

import argparse

from ..report.reader import load
from ..report.redact import redacted_as_far_as_known
from .output import check_outputs, deliver


def run(arguments: argparse.Namespace) -> int:
    check_outputs(arguments)
    return deliver(load(arguments.report), arguments, redacted_as_far_as_known)
