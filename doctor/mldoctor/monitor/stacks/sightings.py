"""Says what a stack sample shows, and from which line of the user's code."""

import functools
import re
import typing
from collections.abc import Iterable
from typing import NamedTuple

from ...libraries.installed import installed_libraries
from ...model.job import Role
from ...model.library import Doing, StackPattern
from ..counters.contents import library_of
from .calls import is_overhead
from .frames import Stack, in_any, matching
from .matching import Sample

THREAD = re.compile(r"/threading\.py:_bootstrap$")
FORK = "/process.py:_bootstrap"


class Sighting(NamedTuple):
    role: Role
    doing: str
    place: str
    call: str = ""
    rules: tuple[tuple[str, str, str], ...] = ()  # each with its own place and call
    is_overhead: bool = False


def libraries_in(stacks: Iterable[Stack]) -> set[str]:
    """The libraries whose code is on these stacks. One in pure Python shows in no other way."""
    return set(filter(None, map(library_of, {frame.file for stack in stacks for frame in stack})))


@functools.lru_cache(maxsize=2000)
def sighting(stack: Stack, directory: str) -> Sighting:
    """`directory` is the job's, against which its files are found and shown."""
    # A forked worker's stack begins with its parent's frames, as they were at the fork.
    forked = [index for index, frame in enumerate(stack) if frame.label.endswith(FORK)]
    sample = Sample(stack[max(forked, default=0) :], directory)
    user = sample.user_above(len(sample.stack))
    statement = sample.statement(user) if stack[-1].is_users else None
    doing = _doing(sample.labels, statement.text if statement else "")
    if doing == "importing":  # the outermost import is the one that the user wrote
        first = next(n for n, frame in enumerate(sample.stack) if "importlib" in frame.file)
        user = sample.user_above(first)
        return Sighting(_role(sample), doing, sample.place(user), sample.call(user))
    if doing == "compiling":  # what is being traced is the user's too; the caller is at fault
        after_user = (n + 1 for n in sample.users if n + 1 not in sample.users)
        user = sample.user_above(next(after_user, 0))
    rules = tuple(sample.rules(doing))
    return Sighting(
        _role(sample), doing, sample.place(user), sample.call(user), rules, is_overhead(stack[-1])
    )


def _role(sample: Sample) -> Role:
    if any(
        in_any(library.loader_frame, sample.labels) for library in installed_libraries().values()
    ):
        return "loader"
    return "thread" if THREAD.search(sample.labels[0]) else "main"


@functools.cache
def _patterns() -> list[StackPattern]:
    """Those of every library, in the order in which they are tried. The first that matches decides."""
    order = typing.get_args(Doing)
    rows = (row for library in installed_libraries().values() for row in library.activities)
    return sorted(rows, key=lambda row: (order.index(row.before or row.doing), row.before is None))


@functools.lru_cache(maxsize=20_000)
def _patterns_in(label: str) -> frozenset[str]:
    patterns = filter(None, (pattern for row in _patterns() for pattern in (row.frame, row.inside)))
    return frozenset(matching(patterns, label))


def _doing(labels: list[str], source: str) -> str:
    in_frames = frozenset().union(*map(_patterns_in, labels))
    for row in _patterns():
        shows = (
            row.frame in in_frames or in_any(row.leaf, labels[-1:]) or in_any(row.line, [source])
        )
        if shows and (row.inside is None or row.inside in in_frames):
            return row.doing
    return "python"
