"""Visits every text in a record, with the kind that its field declares."""

import functools
import re
import typing
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from ..model.foreign import Kind

T = TypeVar("T")
TextChange = Callable[[str, Kind, str], str]  # from a text, its kind and its key

# In a probe's answer, whose keys a plugin chose.
PRIVATE_KEYS = re.compile(
    r"(?i)(.*[_-])?(token|secret|password|passwd|credentials?|(api|access|private)[_-]?key|serial(_number)?"
    r"|uuid|cmdline|argv|command_line|host_?name|user_?name)"
)
VERSION_KEYS = re.compile(r"(?i)version|driver|release|runtime|build")


def with_changed_text(value: T, change: TextChange) -> T:
    """A copy of a record, with every text in it changed."""
    return typing.cast(T, _changed(value, change, Kind.NAME, ""))


def _changed(value: Any, change: TextChange, kind: Kind, key: str) -> Any:
    if isinstance(value, str):
        return change(value, kind, key)
    if isinstance(value, msgspec.Struct):
        fields = _text_fields(type(value)).items()
        return replace(value, **{n: _changed(getattr(value, n), change, k, n) for n, k in fields})
    if isinstance(value, tuple | list):
        return type(value)(_changed(item, change, kind, key) for item in value)
    if isinstance(value, dict) and kind is Kind.MESSAGE:
        return {change(k, kind, ""): _answer(k, item, change) for k, item in value.items()}
    if isinstance(value, dict):
        return {k: _changed(item, change, kind, str(k)) for k, item in value.items()}
    return value


def _answer(key: str, value: Any, change: TextChange) -> Any:
    """One entry of a probe's answer, where only the key says what it is."""
    if PRIVATE_KEYS.fullmatch(key) and not isinstance(value, bool | None):
        return "<secret>"
    is_version = isinstance(value, str) and VERSION_KEYS.search(key)
    return _changed(value, change, Kind.VERSION if is_version else Kind.MESSAGE, key)


def texts_of(record: object) -> list[tuple[str, Kind, str]]:
    """Every text in a record, with its kind and its key."""
    found = []

    def collect(text: str, kind: Kind, key: str) -> str:
        found.append((text, kind, key))
        return text

    with_changed_text(record, collect)
    return found


@functools.cache
def _text_fields(record: type) -> dict[str, Kind]:
    """The fields that can hold text, with its kind. A field that declares none is foreign."""

    def parts(hint: Any) -> Iterator[Any]:
        yield hint
        if typing.get_origin(hint) is not Literal:
            for inner in typing.get_args(hint):
                yield from parts(inner)

    def holds_text(part: Any) -> bool:
        return part in (str, Any) or (isinstance(part, type) and issubclass(part, msgspec.Struct))

    def kind_of(inner: list[Any]) -> Kind:
        undeclared = Kind.MESSAGE if Any in inner else Kind.NAME
        return next((part for part in inner if isinstance(part, Kind)), undeclared)

    hints = typing.get_type_hints(record, include_extras=True)
    fields = {name: list(parts(hint)) for name, hint in hints.items()}
    return {name: kind_of(inner) for name, inner in fields.items() if any(map(holds_text, inner))}
