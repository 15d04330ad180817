"""Reads py-spy's folded stacks, and says what each shows and from which line of the user's code."""

import functools
import os
import re
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..libraries.installed import installed_libraries
from ..model.job import Role
from ..model.library import Doing, StackPattern
from .contents import library_of

FRAME = re.compile(r"(.*?) \((.*?)(?::(\d+))?\)")
NOT_THE_USERS = re.compile(
    r"-packages/|^<frozen |/lib(64)?/python\d|(?i:/python\d*/lib/)|^<string>"
)
THREAD = re.compile(r"/threading\.py:_bootstrap$")
ROOTS = ("<module>", "_run_module_as_main", "_bootstrap")
MAX_SOURCE_BYTES = 1 << 20

Sighting = tuple[Role, str, str]  # who, doing what, from where


class Frame(NamedTuple):
    function: str
    file: str
    line: int

    @property
    def label(self) -> str:
        return f"{self.file}:{self.function}"


@functools.cache
def _patterns() -> list[StackPattern]:
    """Those of every library, in the order in which they are tried. The first that matches decides."""
    order = typing.get_args(Doing)
    rows = (row for library in installed_libraries().values() for row in library.activities)
    return sorted(rows, key=lambda row: (order.index(row.before or row.doing), row.before is None))


def libraries_in(folded: Iterable[str]) -> set[str]:
    """The libraries whose code is on these stacks. One in pure Python shows in no other way."""
    frames = {frame for line in folded for frame in line.split(";")}
    return set(filter(None, map(library_of, frames)))


def sightings(folded: Iterable[str], directory: str) -> Iterator[tuple[Sighting, int]]:
    """`directory` is the job's, against which its files are found and shown."""
    stacks = []
    for line in folded:
        stack, _, samples = line.strip().rpartition(" ")
        matches = filter(None, map(FRAME.fullmatch, stack.replace("\\", "/").split(";")))
        # Newer versions of py-spy put the class before a method's name.
        frames = [Frame(m[1].rpartition(".")[2], m[2], int(m[3] or 0)) for m in matches]
        if frames and samples.isdecimal():
            stacks.append((frames, int(samples)))
    # The job is not paused, so a stack can change as it is read, and lose its beginning.
    whole = [(frames, samples) for frames, samples in stacks if frames[0].function in ROOTS]
    for frames, times in whole or stacks:
        yield _sighting(frames, directory), times


def _sighting(frames: list[Frame], directory: str) -> Sighting:
    labels = [frame.label for frame in frames]
    # A forked worker's stack begins with its parent's frames, as they were at the fork.
    forked = [n for n, label in enumerate(labels) if label.endswith("/process.py:_bootstrap")]
    frames, labels = frames[max(forked, default=0) :], labels[max(forked, default=0) :]
    own = [frame for frame in frames if not NOT_THE_USERS.search(frame.file)]
    source = _source(own[-1], directory) if own and own[-1] is frames[-1] else ""
    role: Role = "thread" if THREAD.search(labels[0]) else "main"
    if any(_in_any(library.loader_frame, labels) for library in installed_libraries().values()):
        role = "loader"
    doing = _doing(labels, source)
    if doing == "compiling":  # what is being traced is the user's too; the caller is at fault
        own = own[: next((n for n, f in enumerate(frames) if f not in own and n), 1)] or own
    return role, doing, _place(own[-1], directory) if own else ""


def _doing(labels: list[str], source: str) -> str:
    for row in _patterns():
        shows = (
            _in_any(row.frame, labels)
            or _in_any(row.leaf, labels[-1:])
            or _in_any(row.line, [source])
        )
        if shows and (row.inside is None or _in_any(row.inside, labels)):
            return row.doing
    return "python"


def _in_any(pattern: str | None, texts: list[str]) -> bool:
    return pattern is not None and any(_matches(pattern, text) for text in texts)


@functools.lru_cache(maxsize=100_000)
def _matches(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text))


def _place(frame: Frame, directory: str) -> str:
    inside = directory.replace("\\", "/").rstrip("/") + "/"
    file = frame.file.removeprefix(inside) if len(inside) > 1 else frame.file
    return f"{file.removeprefix('./')}:{frame.line}"


def _source(frame: Frame, directory: str) -> str:
    """The line is matched against patterns, and never enters the report."""
    lines = _lines(os.path.join(directory, frame.file))
    return lines[frame.line - 1].partition("#")[0] if 0 < frame.line <= len(lines) else ""


@functools.lru_cache(maxsize=16)
def _lines(path: str) -> list[str]:
    try:
        if os.path.isfile(path) and os.path.getsize(path) <= MAX_SOURCE_BYTES:
            return Path(path).read_text("utf-8", "replace").split("\n")
    except (OSError, ValueError):
        pass
    return []
