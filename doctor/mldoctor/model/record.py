"""What every fact and finding is made of."""

from typing import Any, NoReturn, TypeVar

import msgspec

from .foreign import Own

T = TypeVar("T")


class Record(msgspec.Struct, frozen=True):
    """Typed, immutable data that can be saved as JSON and validated when read."""


class Unknown(Record, frozen=True, tag_field="type", tag="unknown"):
    """A fact that could not be learnt, and why."""

    reason: Own

    def __bool__(self) -> NoReturn:
        raise TypeError(f"an unknown fact is neither true nor false ({self.reason})")


class Skip(Exception):
    """Raised by a check that does not apply, or cannot tell. The message is the reason."""


def known(fact: T | Unknown) -> T:
    """The fact. If it is unknown, the calling check is skipped with its reason."""
    if isinstance(fact, Unknown):
        raise Skip(fact.reason)
    return fact


def known_or(fact: T | Unknown, fallback: T) -> T:
    return fallback if isinstance(fact, Unknown) else fact


NOT_GATHERED = Unknown("not gathered")


def printable(text: str) -> str:
    """Bytes that did not decode, as escapes that any encoding can carry."""
    return text.encode("utf-8", "backslashreplace").decode()


def encodable(value: Any) -> Any:
    """JSON data with every string fit for UTF-8, which paths and variables need not be."""
    if isinstance(value, dict):
        return {encodable(key): encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encodable(item) for item in value]
    return printable(value) if isinstance(value, str) else value
