"""Runs one command line, and turns a failure into an error line and an exit status."""

import argparse
import contextlib
import errno
import importlib
import logging
import sys

from ..errors import CannotExamine, CannotRun, UsageError
from ..model.foreign import foreign_error
from . import progress, streams
from .arguments import parse
from .complain import complain, show_traceback

log = logging.getLogger(__name__)

SHOW_PROGRESS = ("diagnose", "fix", "compare", "tune")
THREAD_STACK_BYTES = 1 << 20
M_ARENA_MAX = -8  # from glibc's malloc.h


def run(words: list[str], started: float) -> int:
    arguments = argparse.Namespace()
    try:
        arguments = parse(words)
        arguments.started = started
        _start_log(arguments)
        streams.reserve_stdout()
        if arguments.command == "fix":  # it has no -o, but it has --debug-log
            _open_log(arguments)
        _show_notices(arguments)
        _fit_address_space_limit()
        if arguments.command in SHOW_PROGRESS:
            progress.show(arguments, "starting")
        return int(importlib.import_module(f".{arguments.command}", __package__).run(arguments))
    except UsageError as error:
        message, status = str(error), 2
    except CannotExamine as error:
        message, status = str(error), 3
    except CannotRun as error:
        message, status = str(error), error.status
    except KeyboardInterrupt:
        message, status = "interrupted", 130
    except Exception as error:
        log.info("a fault in mldoctor itself", exc_info=True)
        show_traceback(arguments)
        message, status = _unexpected(error), 3
    log.info("exit status %d: %s", status, message)
    if status != 2:  # it may have failed before it checked its outputs
        with contextlib.suppress(UsageError):
            _open_log(arguments)
    complain(message, getattr(arguments, "words", ()), getattr(arguments, "redact", True))
    return status


def _start_log(arguments: argparse.Namespace) -> None:
    if path := getattr(arguments, "debug_log", None):
        from ..report import debug_log

        words, redact = getattr(arguments, "words", ()), getattr(arguments, "redact", True)
        arguments.held_log = debug_log.DebugLog(path, command=words, redact=redact)
        log.info("command: %s", arguments.command)


def _open_log(arguments: argparse.Namespace) -> None:
    if getattr(arguments, "held_log", None):
        from .output import check_outputs

        check_outputs(arguments)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


def _show_notices(arguments: argparse.Namespace) -> None:
    """Say on stderr why a run takes long, also where there is no terminal to show progress."""
    if not getattr(arguments, "quiet", False):
        notices = logging.getLogger("mldoctor.notice")
        notices.setLevel(logging.INFO)
        notices.handlers = [_Notices()]


def _fit_address_space_limit() -> None:
    """Under `ulimit -v`, keep each thread from reserving 72 MB. No child inherits these settings."""
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            import ctypes
            import threading

            threading.stack_size(THREAD_STACK_BYTES)
            if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has no arenas
                mallopt(M_ARENA_MAX, 1)


def _unexpected(error: Exception) -> str:
    said = foreign_error(error)
    no_thread = isinstance(error, RuntimeError) and "new thread" in str(error)  # it has no errno
    refused = isinstance(error, OSError) and error.errno in (errno.ENOMEM, errno.EAGAIN)
    if isinstance(error, MemoryError) or no_thread or refused:
        return f"there is too little memory, or no process is free ({said}); see `ulimit -v -u`"
    return f"a fault in mldoctor itself ({said}); MLDOCTOR_DEBUG=1 shows where"
