"""Says what a stack sample shows, and adds to its frames what the user's source shows."""

import functools
import re
import typing
from typing import NamedTuple

from msgspec.structs import replace

from ...libraries.installed import installed_libraries
from ...model.library import Doing, StackPattern
from ...model.profile import IDLE_IN_CALL, Stack, ThreadRole
from ...model.record import printable
from .calls import compiled_function, public_call
from .source import statement_at

THREAD = re.compile(r"/threading\.py:_bootstrap$")
FORK = "/process.py:_bootstrap"
IMPORTLIB = "<frozen importlib"
MAX_NAMES = 8  # of the calls in one line
OUTER_FRAMES, INNER_FRAMES = 60, 40  # that are kept of a deeper stack


class Sighting(NamedTuple):
    role: ThreadRole
    doing: str
    place: str
    call: str = ""


Seen = tuple[Sighting, Stack]


@functools.lru_cache(maxsize=2000)
def sighting(stack: Stack, directory: str) -> Seen:
    """`directory` is the job's, against which its files are found."""
    # A forked worker's stack begins with its parent's frames, as they were at the fork.
    forked = [index for index, frame in enumerate(stack) if frame.label.endswith(FORK)]
    stack = _with_source(stack[max(forked, default=0) :], directory)
    labels, leaf = [frame.label for frame in stack], stack[-1]
    statement = statement_at(leaf.file, leaf.line, directory) if leaf.is_users else None
    doing = _doing(labels, statement.text if statement else "")
    users = [index for index, frame in enumerate(stack) if frame.is_users]
    if doing == "importing":  # the outermost import is the one that the user wrote
        first = next((n for n, frame in enumerate(stack) if IMPORTLIB in frame.file), len(stack))
        users = [index for index in users if index < first]
    elif doing == "compiling":  # what is being traced is the user's too; the caller is at fault
        users = [index for index in users if index + 1 not in users][:1]
    elif doing == "idle" and _role(labels) == "thread" and users:
        in_library = any(frame.origin == "library" for frame in stack[users[-1] :])
        doing = IDLE_IN_CALL if in_library else doing
    place = stack[users[-1]].place if users else ""
    # There is no code of the user's in `python -m library`.
    call = stack[users[-1]].call if users else public_call(None, stack[-1:])
    return Sighting(_role(labels), doing, place, call), _shortened(stack)


def compiled_sighting(stack: Stack, directory: str) -> Seen | None:
    """The same for a stack with compiled frames. Its call is the compiled function at work, if any."""
    python = [index for index, frame in enumerate(stack) if frame.origin != "compiled"]
    if not python:
        return None
    seen, above = sighting(tuple(stack[index] for index in python), directory)
    below = stack[python[-1] + 1 :]
    named = tuple(frame for frame in below if frame.name != "?" or frame is below[-1])
    return seen._replace(call=compiled_function(below)), _shortened(above + named)


def _with_source(stack: Stack, directory: str) -> Stack:
    frames = list(stack)
    for index, frame in enumerate(stack):
        if frame.is_users:
            statement = statement_at(frame.file, frame.line, directory)
            frames[index] = replace(
                frame,
                call=printable(public_call(statement, stack[index + 1 :])),
                names=statement.names[:MAX_NAMES] if statement else (),
                in_loop=bool(statement and statement.in_loop),
            )
    return tuple(frames)


def _shortened(stack: Stack) -> Stack:
    frames = tuple(frame for frame in stack if IMPORTLIB not in frame.file) or stack
    return frames[:OUTER_FRAMES] + frames[OUTER_FRAMES:][-INNER_FRAMES:]


def _role(labels: list[str]) -> ThreadRole:
    loaders = {library.loader_frame for library in installed_libraries().values()}
    if any(loaders & _patterns_in(label) for label in labels):
        return "loader"
    return "thread" if THREAD.search(labels[0]) else "main"


@functools.cache
def _rows() -> list[StackPattern]:
    """Those of every library, in the order in which they are tried. The first that matches decides."""
    order = typing.get_args(Doing)
    rows = (row for library in installed_libraries().values() for row in library.activities)
    return sorted(rows, key=lambda row: (order.index(row.before or row.doing), row.before is None))


@functools.cache
def _patterns() -> list[re.Pattern[str]]:
    patterns = {pattern for row in _rows() for pattern in (row.frame, row.inside, row.leaf)}
    patterns |= {library.loader_frame for library in installed_libraries().values()}
    return [re.compile(pattern) for pattern in patterns if pattern]


@functools.lru_cache(maxsize=20_000)
def _patterns_in(label: str) -> frozenset[str]:
    return frozenset(pattern.pattern for pattern in _patterns() if pattern.search(label))


def _doing(labels: list[str], source: str) -> str:
    in_frames, in_leaf = frozenset().union(*map(_patterns_in, labels)), _patterns_in(labels[-1])
    for row in _rows():
        in_line = source and row.line and re.search(row.line, source)
        shows = row.frame in in_frames or row.leaf in in_leaf or in_line
        if shows and (row.inside is None or row.inside in in_frames):
            return row.doing
    return "python"
