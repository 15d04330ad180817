"""`mldoctor preflight`: a gate for scripts."""

import argparse

from ..environments.find import find_python
from ..model.environment import Environment
from ..process.pool import worker_pool


def run(arguments: argparse.Namespace) -> int:
    with worker_pool() as pool:
        pool.start_early(Environment.current(find_python(arguments.python)), warm_up=True)
        # These take as long to import as the target does to start.
        from ..commands.preflight import preflight
        from ..requirements.specs import parse_all
        from .output import check_outputs, deliver
        from .settings import configuration_of, options_of

        options = options_of(arguments)
        given = arguments.require or arguments.requirement
        specs = arguments.require if given else configuration_of(arguments).require
        needs = parse_all(specs, arguments.requirement, arguments.extra, arguments.group)
        check_outputs(arguments)
        report = preflight(needs, options, pool)
    return deliver(report, arguments)
