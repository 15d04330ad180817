"""The file of --debug-log: what mldoctor did and decided, redacted line by line."""

import logging
import platform
from collections.abc import Mapping, Sequence

from .. import __version__
from ..errors import UsageError
from ..redaction.redactor import Private, Redactor
from .words import inert

log = logging.getLogger("mldoctor")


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


def start(path: str, *, command: Sequence[str], redact: bool) -> None:
    """`command` is the user's, whose arguments the log must not repeat."""
    try:
        handler = logging.FileHandler(path, "w", encoding="utf-8")
    except OSError as error:
        raise UsageError(f"--debug-log {path}: cannot write there: {error.strerror}") from None
    private = Private.here()._replace(arguments=tuple(command[1:])) if redact else None
    handler.setFormatter(_Formatter(private))
    logging.raiseExceptions = False  # a full disk must not spoil the command or a job's stderr
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    log.info(
        "mldoctor %s in Python %s on %s", __version__, platform.python_version(), platform.system()
    )


def conceal(variables: Mapping[str, str]) -> None:
    """Also hide the values of these variables, which a job has and mldoctor does not."""
    for handler in log.handlers:
        if isinstance(handler.formatter, _Formatter):
            handler.formatter.conceal(variables)
