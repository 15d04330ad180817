"""The command line over the configuration."""

import argparse

from .. import config
from ..model.options import Options
from .complain import complain


def configuration_of(arguments: argparse.Namespace) -> config.Config:
    """Read the command's configuration, once. `show` has none."""
    redact = getattr(arguments, "redact", True)
    if "configuration" not in arguments:
        arguments.configuration = (
            config.load(arguments.config, lambda notice: complain(notice, redact=redact))
            if "config" in arguments
            else config.Config()
        )
    configuration: config.Config = arguments.configuration
    return configuration


def options_of(arguments: argparse.Namespace) -> Options:
    """It also fills in `fail_on`."""
    configured = configuration_of(arguments)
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
