"""The extras and dependency groups that are chosen from a project or lock file."""

import os
import re
from collections.abc import Collection, Iterable
from typing import Any

from packaging.utils import canonicalize_name

from ..errors import UsageError
from ..model.foreign import foreign
from ..model.record import Record
from .install import Install

EXTRA_TEST = re.compile(r"""\bextra\s*(==|!=)\s*["']([^"']*)["']""")


class Choice(Record, frozen=True, kw_only=True):
    """What --extra and --group ask for, with normalised names."""

    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    is_all: bool = False  # every extra and group that a lock file has

    def among(self, extras: Iterable[str], groups: Iterable[str]) -> "Choice":
        """Check the choice against what a file offers."""
        extras, groups = (tuple(map(canonicalize_name, names)) for names in (extras, groups))
        check_names("extra", self.extras, extras)
        check_names("group", self.groups, groups)
        return Choice(extras=extras, groups=groups) if self.is_all else self

    def sync(self, path: str, advice: str = "") -> Install:
        folder = os.path.dirname(os.path.abspath(path))
        return Install(advice=advice, project=folder, extras=self.extras, groups=self.groups)


def by_name(table: dict[str, Any]) -> dict[str, Any]:
    return {canonicalize_name(name): value for name, value in table.items()}


def check_names(kind: str, chosen: Iterable[str], offered: Iterable[str]) -> None:
    """A misspelt extra or group must not pass as one that needs nothing."""
    names = sorted(set(map(canonicalize_name, offered)))
    for name in (name for name in chosen if name not in names):
        others = f"it has {foreign(', '.join(names))}" if names else "it has none"
        raise UsageError(f"it has no {kind} named {foreign(name)}; {others}")


def with_extras(marker: str, extras: Collection[str]) -> str:
    """Replace each test of `extra` with its result. A marker alone can test only one extra."""

    def decided(test: re.Match[str]) -> str:
        is_true = (canonicalize_name(test[2]) in extras) == (test[1] == "==")
        return 'os_name != ""' if is_true else 'os_name == ""'

    return EXTRA_TEST.sub(decided, marker)
