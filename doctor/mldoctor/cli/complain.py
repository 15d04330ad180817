"""One line on stderr, for an error or a notice."""

import contextlib
import sys
from collections.abc import Sequence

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
