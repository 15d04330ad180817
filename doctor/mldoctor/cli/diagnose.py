"""`mldoctor`: examine, and report."""

import argparse

from ..environments.find import find_python
from ..model.environment import Environment
from ..process.pool import worker_pool
from .progress import progress


def run(arguments: argparse.Namespace) -> int:
    with worker_pool() as pool, progress(arguments) as show:
        environment = Environment.current(find_python(arguments.python))
        pool.start_early(environment)
        from ..libraries.installed import installed_libraries, is_core

        for name, library in installed_libraries().items():
            if is_core(name) and library.probe.module and not arguments.only:
                pool.import_early(environment, library.probe.module, library.probe.path)
        # These take as long to import as the target does to start.
        from ..commands.diagnose import examine
        from ..registry import Registry
        from .output import check_outputs, deliver
        from .settings import options_of

        options = options_of(arguments)
        check_outputs(arguments)
        report = examine(options, Registry.installed(), show, pool=pool)
    return deliver(report, arguments)
