"""Variables that hold a list of paths or flags, of which only some entries may be at fault."""

import os
import re
from collections.abc import Collection

from ..model.environment import Change, SetVariable, UnsetVariable

FOLDERS = re.compile(r"PYTHONPATH|(LD|DYLD|DYLD_FALLBACK)_LIBRARY_PATH")
FILES = re.compile(r"\w*PATH|LD_PRELOAD|DYLD_INSERT_LIBRARIES|GLIBC_TUNABLES")
FLAGS = re.compile(r"\w+_FLAGS")
CODE = re.compile(r".*\.(pyc?|pyd|so(\.\d+)*|dylib)")
NOT_IMPORTED = {"bin", "__pycache__", "sitecustomize", "usercustomize"}


def is_list(name: str) -> bool:
    return any(kind.fullmatch(name) for kind in (FOLDERS, FILES, FLAGS))


def entries_of(name: str, value: str) -> list[str]:
    """Split a list. An empty entry of a path stays, since it means the working folder."""
    if FLAGS.fullmatch(name):
        return re.findall(rf"""(?:"[^"]*"|'[^']*'|[^{_separator(name, value)}])+""", value)
    return value.replace(":", " ").split() if name == "LD_PRELOAD" else value.split(os.pathsep)


def without_entries(name: str, value: str, entries: Collection[str]) -> Change:
    """The change that takes these entries out of a list, and keeps the others in order."""
    rest = [entry for entry in entries_of(name, value) if entry not in entries]
    if not rest:
        return UnsetVariable(name)
    return SetVariable(name, _separator(name, value).join(rest) or os.curdir)


def other_contents(name: str, entry: str, known: Collection[str]) -> list[str]:
    """List the modules and libraries, besides the known ones, that go with an entry of a path."""
    if not FOLDERS.fullmatch(name):
        return []
    try:
        with os.scandir(entry or os.curdir) as found:
            files = [
                file.name
                for file in found
                if CODE.fullmatch(file.name) or (name == "PYTHONPATH" and file.is_dir())
            ]
    except OSError:  # such as a zip archive
        return ["files that could not be listed"]
    return sorted(set(map(_stem, files)) - set(map(_stem, known)) - NOT_IMPORTED - {""})


def _separator(name: str, value: str) -> str:
    if FLAGS.fullmatch(name):
        return " " if value.lstrip().startswith("-") else ","
    return os.pathsep


def _stem(file: str) -> str:
    """The name without its version and extension, such as numpy for numpy-2.0.dist-info."""
    return re.split(r"[.-]", file)[0]
