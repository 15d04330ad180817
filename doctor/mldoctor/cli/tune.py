"""`mldoctor tune`: find the settings that make a command faster."""

import argparse
import functools

from ..commands.sides import side_as_given
from ..commands.tune import tune
from ..errors import UsageError
from .runs import run_experiment


def run(arguments: argparse.Namespace) -> int:
    if not arguments.words:
        raise UsageError("give -- and the command to tune")
    return run_experiment(arguments, functools.partial(tune, side_as_given(arguments.words)))
