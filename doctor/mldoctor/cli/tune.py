"""`mldoctor tune`: find the settings that make a command faster."""

import argparse

from msgspec.structs import replace

from ..commands.tune import split_command, tune
from ..errors import UsageError
from ..registry import Registry
from ..workloads.metric import Metric
from .complain import complain
from .output import check_outputs, deliver
from .progress import progress
from .settings import options_of

BUDGET_S = 600.0


def run(arguments: argparse.Namespace) -> int:
    if not arguments.words:
        raise UsageError("give -- and the command to tune")
    if arguments.metric_is and arguments.metric is None:
        raise UsageError("--metric-is goes with --metric")
    metric = None if arguments.metric is None else Metric(arguments.metric, arguments.metric_is)
    options = replace(options_of(arguments), budget_s=arguments.budget or BUDGET_S)
    words, environment = split_command(arguments.words)
    check_outputs(arguments)
    complain(
        f"the command will run many times, for up to {options.budget_s:g} s, with no input and its output "
        "hidden. A slow run is stopped part-way. Press Ctrl-C if that is not safe."
    )
    with progress(arguments) as show:
        report = tune(
            words,
            environment,
            metric,
            options,
            Registry.installed(),
            progress=show,
            notify=complain,
        )
    return deliver(report, arguments)
