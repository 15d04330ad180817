"""Names the public library call under a line of the user's code."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ...errors import ignoring
from ...libraries.installed import installed_libraries
from .frames import Frame, in_any
from .source import MAX_SOURCE_BYTES, Statement, called_name

MODULE = re.compile(r".*(?:-packages|/python[\d.]*t?|/Lib)/(\w+)")
WRAPPER = re.compile(r"<locals>|^<|^_[^_]|\._[^_]|(?i:wrap|decorat)|^(inner|new_method)$")
FRAMES_TO_SEARCH = 6
# A line that only checks its arguments or passes them on: no call, index or operator that could
# work on an array.
CHEAP_CALL = r"\b(isinstance|issubclass|len|type|callable|[gs]etattr|hasattr|super|cast|tuple)\("
UNPACKING = re.compile(r"(?<=[(,])\s*\*\*?(?=\w+[,)])")  # as in f(*args, **kwargs)
PRIVATE_CALL = re.compile(r"\b(_\w+)\(")
MAY_WORK = re.compile(r"[\w\])]\(|[\w\])]\[|[-+*/%@&|^~<>]|[=!]=|^(return \w+|del .*|with .*)$")


def package_of(frame: Frame) -> str:
    found = MODULE.match(frame.file)
    return found[1] if found else ""


def public_call(statement: Statement | None, below: Sequence[Frame]) -> str:
    """As package.function or Class.method. `below` are the frames under the statement."""
    if not below or below[0].is_users:
        return statement.compiled_call if statement and not below else ""
    if below[0].file.startswith("<frozen importlib"):
        module = next((frame for frame in below if frame.function == "<module>"), None)
        return f"import {package_of(module)}".strip() if module else "import"
    frames = [frame for frame in below[:FRAMES_TO_SEARCH] if not frame.is_users]
    calls = {called_name(call): call for call in statement.calls} if statement else {}
    for frame in frames:
        name = frame.name.removesuffix(".__init__").removesuffix(".__new__").rpartition(".")[2]
        if statement and name in calls and "<locals>" not in frame.name:
            return statement.imported_name(calls[name]) or _qualified(frame)
        maker = frame.name.partition(".<locals>.")[0]  # such as grad, in grad(f)(x)
        if statement and maker in calls and (imported := statement.imported_name(calls[maker])):
            return imported
    if frames[0].name.startswith("_") and frames[0].function in ("__getitem__", "__setitem__"):
        return f"{package_of(frames[0])} indexing"  # through a private class, as with .loc
    if statement and WRAPPER.search(frames[0].name):
        names = set(map(statement.imported_name, statement.calls))
        of_package = [name for name in names if name.startswith(f"{package_of(frames[0])}.")]
        if len(statement.calls) == len(of_package) == 1:
            return of_package[0]
    public = (frame for frame in frames if not _is_wrapper(frame))
    return _qualified(next(public, None)) or package_of(frames[0])


def _is_wrapper(frame: Frame) -> bool:
    return bool(WRAPPER.search(frame.name)) or in_any(_wrappers(), [frame.label])


@functools.cache
def _wrappers() -> str | None:
    patterns = (library.rules().wrappers for library in installed_libraries().values())
    return "|".join(filter(None, patterns)) or None


def _qualified(frame: Frame | None) -> str:
    if frame is None:
        return ""
    name = frame.name.removesuffix(".__init__").removesuffix(".__new__").lstrip("_")
    return name if "." in name else f"{package_of(frame)}.{name}".lstrip(".")


@functools.lru_cache(maxsize=20_000)
def is_overhead(leaf: Frame) -> bool:
    """Whether a library's line can do no work on arrays. Only many small calls are seen on such."""
    if leaf.is_users or not leaf.file.endswith(".py"):
        return False
    source = _lines_of(leaf.file)
    line = "".join(source[leaf.line - 1 : leaf.line]).partition("#")[0].strip()
    if line.startswith(("def ", "@")):
        return True
    line = UNPACKING.sub(" ", line)
    # If a function of the same file were at work, that would be the innermost frame.
    for name in PRIVATE_CALL.findall(line):
        if any(other.lstrip().startswith(f"def {name}(") for other in source):
            line = line.replace(f"{name}(", " ")
    return bool(line) and not MAY_WORK.search(re.sub(CHEAP_CALL, " ", line))


@functools.lru_cache(maxsize=32)
def _lines_of(path: str) -> list[str]:
    with ignoring(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= MAX_SOURCE_BYTES:
            return Path(path).read_text("utf-8", "replace").split("\n")
    return []
