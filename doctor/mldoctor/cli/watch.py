"""`mldoctor watch`: say what limits a running job."""

import argparse
import contextlib
import functools
import logging
import math
import os
import sys
import time

import psutil

from ..commands.watch import examine_job
from ..errors import CannotExamine, UsageError, ignoring
from ..machine.processes import program_name
from ..model.foreign import foreign_error
from ..model.options import Options
from ..monitor.inject.deep import Injection
from ..monitor.task_limit import tasks_are_scarce
from ..monitor.watcher import Watcher
from ..process.child import Child, end_like
from ..process.command_line import given_variables
from ..process.pool import WorkerPool, worker_pool
from ..process.supervisor import Supervisor
from ..registry import Registry
from ..report.redact import redacted
from . import streams
from .complain import complain, show_traceback
from .output import check_outputs, deliver
from .progress import progress
from .settings import options_of

log = logging.getLogger(__name__)
notice = logging.getLogger("mldoctor.notice")

DURATION_S = 30.0


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.words) == (arguments.pid is not None):
        raise UsageError("give either --pid PID, or -- and the command to run")
    if arguments.looks_inside and not arguments.words:
        raise UsageError("--deep needs the command to run; it cannot enter a running process")
    options, registry = options_of(arguments), Registry.installed()
    registry.selection(options)  # refuse a wrong id before the job starts
    check_outputs(arguments)
    return (_command if arguments.words else _process)(arguments, options, registry)


def _command(arguments: argparse.Namespace, options: Options, registry: Registry) -> int:
    with contextlib.ExitStack() as stack:
        variables, observer = given_variables(), None
        if arguments.looks_inside:  # its files must be there before the job starts
            observer = Injection(stack.enter_context(Supervisor()).scratch)
            variables = observer.added_to(variables)
        with streams.original_stdout():
            child = Child(arguments.words, variables)
        _watch_and_report(child, observer, arguments, options, registry)
        child.allow_interrupt(False)
        if observer:
            observer.stop()
        status = child.wait()
    return end_like(status)


def _watch_and_report(
    child: Child,
    observer: Injection | None,
    arguments: argparse.Namespace,
    options: Options,
    registry: Registry,
) -> None:
    report = None
    try:
        with contextlib.ExitStack() as stack:
            pool = _pool_if_spare(stack)
            helpers, is_deep = child.helper_pids, observer is not None
            with Watcher(
                pool, child.pid, from_birth=True, helpers=helpers, is_deep=is_deep
            ) as watcher:
                status = child.follow(watcher.poll, arguments.duration or math.inf)
            child.allow_interrupt(True)
            job, contents = watcher.job(arguments.words[0], status), watcher.contents
            if observer:
                job = observer.with_observations(job, watcher.folders)
                contents.variables = contents.variables and observer.removed_from(
                    contents.variables
                )
            report = examine_job(
                watcher, job, pool or stack.enter_context(worker_pool()), options, registry
            )
        redact = functools.partial(redacted, arguments=arguments.words[1:])
        # stdout is the job's, even when stderr is closed.
        with open(os.devnull, "w") as nowhere:
            deliver(report, arguments, redact, stream=sys.stderr or nowhere)
        if status is None:
            notice.info("the job runs on, and is no longer watched")
    except KeyboardInterrupt:
        complain("interrupted before the report")
    except Exception as error:
        log.info("no report", exc_info=True)
        show_traceback(arguments)
        why = error if isinstance(error, UsageError | CannotExamine) else foreign_error(error)
        complain(
            f"{why}; the job is not affected"
            if report
            else f"no report, and the job is not affected: {why}"
        )


def _pool_if_spare(stack: contextlib.ExitStack) -> WorkerPool | None:
    """Helpers run beside the job only if it cannot need their place."""
    return None if tasks_are_scarce() else stack.enter_context(worker_pool())


def _process(arguments: argparse.Namespace, options: Options, registry: Registry) -> int:
    try:
        process = psutil.Process(arguments.pid)
        process.status()
    except (psutil.NoSuchProcess, ValueError, OverflowError):
        raise UsageError(f"--pid {arguments.pid}: there is no such process") from None
    except psutil.AccessDenied:
        raise UsageError(f"--pid {arguments.pid}: you are not permitted to read it") from None
    name = program_name(process.pid)
    interrupted, end = False, time.monotonic() + (arguments.duration or DURATION_S)
    with contextlib.ExitStack() as stack, progress(arguments) as show:
        pool = _pool_if_spare(stack)
        with Watcher(pool, process.pid, from_birth=False) as watcher:
            try:
                while (left_s := end - time.monotonic()) > 0 and _lives(process):
                    show(f"watching {name} for {left_s:.0f} s more; Ctrl-C reports now")
                    watcher.poll()
                    time.sleep(min(left_s, 0.5))
            except KeyboardInterrupt:
                interrupted = True
        job = watcher.job(name, None)
        report = examine_job(
            watcher, job, pool or stack.enter_context(worker_pool()), options, registry
        )
    status = deliver(report, arguments)
    return 130 if interrupted else status


def _lives(process: psutil.Process) -> bool:
    with ignoring(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
