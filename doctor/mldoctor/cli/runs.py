"""What tune and compare share, since both run the user's command many times."""

import argparse
import os
from collections.abc import Callable

from msgspec.structs import replace

from ..errors import UsageError
from ..model.options import Options, Progress
from ..model.report import Report
from ..workloads.metric import Metric
from ..workloads.runner import RunOptions
from .complain import complain
from .output import check_outputs, deliver
from .progress import progress
from .settings import options_of

BUDGET_S = 600.0
INTERRUPTED = 130


def run_experiment(
    arguments: argparse.Namespace, experiment: Callable[[Options, RunOptions, Progress], Report]
) -> int:
    if arguments.metric_is and arguments.metric is None:
        raise UsageError("--metric-is goes with --metric")
    metric = None if arguments.metric is None else Metric(arguments.metric, arguments.metric_is)
    budget_s = arguments.budget or BUDGET_S
    options = replace(options_of(arguments), budget_s=budget_s, download=arguments.download)
    for folder in arguments.writable:
        if not os.path.isdir(os.path.expanduser(folder)):
            raise UsageError(f"--writable {folder}: no such folder")
    check_outputs(arguments)
    runs = RunOptions(
        notify=complain,
        metric=metric,
        in_place=arguments.in_place,
        writable=tuple(arguments.writable),
        keep=options.keep,
    )
    with progress(arguments) as show:
        report = experiment(options, runs, show)
    status = deliver(report, arguments)
    return INTERRUPTED if report.tuning and report.tuning.reason_code == "interrupted" else status
