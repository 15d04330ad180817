"""Keeps stdout for the result. All else that is written there, as by a plugin, goes to stderr.

The file descriptor is moved too, since native code and child processes do not use `sys.stdout`.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TextIO

_reserved: TextIO | None = None


def result() -> TextIO:
    """The stream that a command's result is written to."""
    return _reserved or sys.stdout


def reserve_stdout() -> None:
    global _reserved
    stdout = sys.__stdout__
    if _reserved or not stdout or stdout is not sys.stdout:  # it is closed, or a caller captures it
        return
    stderr = sys.stderr or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    stdout.flush()
    _reserved = os.fdopen(os.dup(1), "w", encoding=stdout.encoding, errors=stdout.errors)
    os.dup2(stderr.fileno(), 1)
    sys.stdout = stderr


def release_stdout() -> None:
    global _reserved
    if _reserved and sys.__stdout__:
        sys.stdout = sys.__stdout__
        with contextlib.suppress(OSError):
            sys.stdout.flush()  # what a plugin left in this buffer
        os.dup2(_reserved.fileno(), 1)
        _reserved.close()
        _reserved = None


@contextlib.contextmanager
def original_stdout() -> Iterator[None]:
    """Put stdout back for a moment: for a job to inherit it, or to ask whether it is a terminal."""
    was_reserved = bool(_reserved)
    release_stdout()
    try:
        yield
    finally:
        if was_reserved:
            reserve_stdout()
