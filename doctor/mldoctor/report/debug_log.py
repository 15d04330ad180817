"""The file of --debug-log: what mldoctor did and decided, redacted line by line."""

import io
import logging
import os
import platform
import re
from collections.abc import Mapping, Sequence
from typing import TextIO

from .. import __version__
from ..errors import UsageError, ignoring
from ..redaction.redactor import Private, Redactor
from .words import inert

log = logging.getLogger("mldoctor")

FIRST_LINE = re.compile(rb" *[\d.]+ mldoctor: mldoctor \S+ in Python ")
STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}


class _Formatter(logging.Formatter):
    """A line can repeat anything that a worker said, so all of it counts as foreign text."""

    def __init__(self, private: Private | None) -> None:
        super().__init__()
        self._private = private
        self._redactors = [Redactor(private)] if private else []

    def conceal(self, variables: Mapping[str, str]) -> None:
        if self._private:
            self._redactors.insert(0, Redactor(self._private._replace(variables=variables)))

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for redactor in self._redactors:
            text = redactor.message(text)
        start = f"{record.relativeCreated / 1e3:8.3f} {record.name.removeprefix('mldoctor.')}: "
        return start + "\n    ".join(map(inert, text.split("\n")))


class DebugLog:
    """Starts logging. Lines stay in memory until `open`, when the command's inputs are known."""

    def __init__(self, path: str, *, command: Sequence[str], redact: bool) -> None:
        """`command` is the user's, whose arguments the log must not repeat."""
        self.path = path
        # A stream is shared and not opened again, which would empty the file behind it.
        self.file = os.dup(STREAMS[path]) if path in STREAMS else os.path.expanduser(path)
        self._held = io.StringIO()
        self._handler: logging.StreamHandler[TextIO] = logging.StreamHandler(self._held)
        private = Private.here()._replace(arguments=tuple(command[1:])) if redact else None
        self._handler.setFormatter(_Formatter(private))
        logging.raiseExceptions = False  # a full disk must not spoil the command or a job's stderr
        log.addHandler(self._handler)
        log.setLevel(logging.DEBUG)
        python, system = platform.python_version(), platform.system()
        log.info("mldoctor %s in Python %s on %s", __version__, python, system)

    def open(self) -> None:
        """Write to the file from now on. It replaces only an empty file or an earlier debug log."""
        try:
            if isinstance(self.file, str) and _holds_something_else(self.file):
                raise UsageError(
                    f"--debug-log {self.path}: this file exists and is not a debug log; "
                    "choose another name"
                )
            stream = open(self.file, "w", encoding="utf-8")  # noqa: SIM115
        except OSError as error:
            raise UsageError(
                f"--debug-log {self.path}: cannot write there: {error.strerror}"
            ) from None
        with ignoring(OSError):
            self._handler.setStream(stream)
            stream.write(self._held.getvalue())
            stream.flush()


def _holds_something_else(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        head = file.read(200)
    return bool(head) and not FIRST_LINE.match(head)


def conceal(variables: Mapping[str, str]) -> None:
    """Also hide the values of these variables, which a job has and mldoctor does not."""
    for handler in log.handlers:
        if isinstance(handler.formatter, _Formatter):
            handler.formatter.conceal(variables)
