"""Stack frames, and reading them from py-spy's speedscope files."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

NOT_THE_USERS = re.compile(
    r"-packages/|^<frozen |/lib(64)?/python\d|(?i:/python\d*/lib/)|^<(string|__array_function__)"
)
ROOTS = ("<module>", "_run_module_as_main", "_bootstrap")
# What --deep runs in the job: its thread, and its hooks around a fork.
OBSERVERS = ("mldoctor_look_inside", "mldoctor_before_fork", "mldoctor_after_fork")


class Frame(NamedTuple):
    name: str  # with its class, where Python and py-spy are new enough to say
    file: str
    line: int
    function: str
    label: str  # what patterns are matched against
    is_users: bool

    @classmethod
    def of(cls, name: str, file: str, line: int) -> "Frame":
        file, function = file.replace("\\", "/"), name.rpartition(".")[2]
        return cls(name, file, line, function, f"{file}:{function}", not NOT_THE_USERS.search(file))


Stack = tuple[Frame, ...]  # from the outermost frame to the innermost


class _Frame(msgspec.Struct):
    name: str
    file: str | None = None
    line: int | None = None


class _Shared(msgspec.Struct):
    frames: list[_Frame]


class _Thread(msgspec.Struct):
    samples: list[tuple[int, ...]]


class _File(msgspec.Struct):
    shared: _Shared
    profiles: list[_Thread]


def read_threads(speedscope: bytes) -> list[list[Stack]]:
    """Each thread's stacks, in the order of sampling. Raises ValueError for a broken file."""
    read = msgspec.json.decode(speedscope, type=_File)
    frames = [
        Frame.of(frame.name, frame.file or "", frame.line or 0) for frame in read.shared.frames
    ]
    threads = [
        [tuple(frames[index] for index in sample) for sample in thread.samples if sample]
        for thread in read.profiles
    ]
    threads = [[stack for stack in stacks if not _is_observers(stack)] for stacks in threads]
    threads = list(filter(None, threads))
    return list(filter(None, map(_whole, threads))) or threads


def _is_observers(stack: Stack) -> bool:
    return any(frame.function in OBSERVERS for frame in stack)


def _whole(stacks: list[Stack]) -> list[Stack]:
    """The job is not paused, so a stack can lose its beginning as it is read, as when a generator yields.

    Such a stack gets the callers that its first function had when it was last seen, or is dropped.
    """
    callers: dict[str, Stack] = {}
    whole = []
    for stack in stacks:
        if stack[0].function in ROOTS:
            callers.update((frame.label, stack[:depth]) for depth, frame in enumerate(stack))
            whole.append(stack)
        elif stack[0].label in callers:
            whole.append(callers[stack[0].label] + stack)
    return whole


@functools.lru_cache(maxsize=100_000)
def matches(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text))


def matching(patterns: Iterable[str], label: str) -> list[str]:
    """Those that match a frame. Most begin with a library's name, and need not even be compiled."""
    return [p for p in patterns if _needed_text(p) in label and re.search(p, label)]


@functools.cache
def _needed_text(pattern: str) -> str:
    """A text that every match holds: the plain start of a pattern that has no `|` outside brackets."""
    outside = re.sub(r"\\.|\[[^]]*\]", ".", pattern)
    while (shorter := re.sub(r"\([^()]*\)", ".", outside)) != outside:
        outside = shorter
    start = re.match(r"[\w/-]*(?![?*{])", pattern)
    return start[0] if start and "|" not in outside else ""


def in_any(pattern: str | None, texts: Iterable[str]) -> bool:
    return pattern is not None and any(matches(pattern, text) for text in texts)


def place_of(file: str, line: int, directory: str) -> str:
    """Such as train.py:40. A file under the job's directory is named from there."""
    inside = directory.replace("\\", "/").rstrip("/") + "/"
    file = file.replace("\\", "/")
    file = file.removeprefix(inside) if len(inside) > 1 else file
    return f"{file.removeprefix('./')}:{line}"
