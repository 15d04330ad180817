"""`mldoctor preflight`: a gate for scripts."""

import argparse

from ..environments.find import find_python
from ..model.environment import Environment
from ..process.pool import worker_pool


def run(arguments: argparse.Namespace) -> int:
    with worker_pool() as pool:
        # The guardian process starts during these imports, and then leaves its core to the worker.
        from .output import check_outputs, deliver
        from .settings import configuration_of, options_of

        environment = Environment.current(find_python(arguments.python))
        pool.start_early(environment, warm_up=True)
        options, configured = options_of(arguments), configuration_of(arguments).require
        if arguments.fail_on == "warning" and not arguments.only:
            from ..libraries.installed import library_with

            pool.start_early(environment, library_with("blas").probe)
        # These take as long to import as the target does to start.
        from ..commands.preflight import preflight, with_replaced
        from ..report.preflight import for_lines
        from ..requirements.specs import parse_all

        specs = arguments.require or configured
        needs = parse_all(specs, arguments.requirement, arguments.extra, arguments.group)
        check_outputs(arguments)
        is_short = arguments.format == "text" and not (arguments.verbose or arguments.output)
        fail_on = arguments.fail_on or "error"
        report = preflight(needs, options, pool, fail_on, list_skipped=not is_short)
    replaced = [spec for spec in configured if spec not in specs]
    report = with_replaced(report, replaced)
    return deliver(for_lines(report) if is_short else report, arguments)
