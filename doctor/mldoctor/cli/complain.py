"""One line on stderr, for an error or a notice."""

import argparse
import contextlib
import os
import sys
from collections.abc import Sequence

from ..model.foreign import foreign
from . import progress


def complain(message: str, command: Sequence[str] = (), redact: bool = True) -> None:
    """Print one line on stderr. `command` is the user's, whose arguments it must not repeat."""
    from ..redaction.redactor import Private, Redactor

    progress.clear()
    if redact:
        message = Redactor(Private.here()._replace(arguments=tuple(command[1:]))).own(message)
    line = "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in message
    )
    if sys.stderr is not None:  # print would write to stdout, which may be a job's
        with contextlib.suppress(OSError):
            print(f"mldoctor: {line}", file=sys.stderr, flush=True)


def show_traceback(arguments: argparse.Namespace) -> None:
    """With MLDOCTOR_DEBUG set, print the traceback of the exception that is being handled."""
    if os.environ.get("MLDOCTOR_DEBUG"):
        import traceback

        command, redact = getattr(arguments, "words", ()), getattr(arguments, "redact", True)
        for line in traceback.format_exc().splitlines():
            complain(foreign(line), command, redact)
