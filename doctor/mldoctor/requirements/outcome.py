"""What verifying a requirement takes besides the facts, and what it gives."""

from collections.abc import Mapping, Sequence

from ..model.record import Record, Unknown


class Extra(Record, frozen=True, kw_only=True):
    """What is looked up only because a requirement asks."""

    imports: Mapping[str, str | None]  # the error, or None for a module that imports
    free_disk_bytes: int | Unknown
    # What each package that is wanted with an extra requires.
    requires: Mapping[str, Sequence[str]] | Unknown = Unknown("its metadata was not read")


class Outcome(Record, frozen=True, kw_only=True):
    met: bool
    found: str
    todo: str = ""
    commands: tuple[str, ...] = ()
