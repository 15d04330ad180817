"""The command line over the configuration."""

import argparse

from .. import config
from ..model.options import Options


def options_of(arguments: argparse.Namespace) -> Options:
    """It also fills in `fail_on`."""
    configured = config.load(arguments.config)
    arguments.fail_on = getattr(arguments, "fail_on", None) or configured.fail_on
    return Options(
        python=getattr(arguments, "python", None),
        mode=arguments.mode or "default",
        only=tuple(arguments.only),
        skip=tuple(arguments.skip),
        keep=(*configured.keep, *arguments.keep),
        data=tuple(arguments.data),
        ignore={id: why for id, why in configured.ignore.items() if id not in arguments.only},
        busy_gpu=arguments.busy_gpu,
        budget_s=arguments.budget,
        started=arguments.started,
    )
