"""What the user asked of an examination."""

from collections.abc import Callable
from typing import Literal

from .record import Record

Progress = Callable[[str], None]  # is told each step as it begins
Mode = Literal["quick", "default", "deep"]

BUDGETS_S = {"quick": 60.0, "default": 90.0, "deep": 600.0}


class Options(Record, frozen=True, kw_only=True):
    python: str | None = None
    mode: Mode = "default"
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    ignore: dict[str, str] = {}
    variables: tuple[str, ...] = ()  # the prefixes of the variables that plugins read
    busy_gpu: bool = False
    download: bool = False
    budget_s: float | None = None
    started: float | None = None  # when the command began, by time.monotonic

    @property
    def thorough(self) -> bool:
        """Whether slow extras are wanted: with --deep, or for checks that are asked for by name."""
        return self.mode == "deep" or bool(self.only)


def silent(step: str) -> None:
    """A Progress that shows nothing."""
