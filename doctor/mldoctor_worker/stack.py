"""One thread's frames, as the observer of `watch --deep` and a library's inside.py see them."""

import os
from _io import BufferedReader, FileIO, TextIOWrapper

from .meters import is_mark
from .variables import frame_variables, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Dict, Iterator, List, Optional, Set, Tuple

STANDARD_LIBRARY = os.path.dirname(os.__file__).replace("\\", "/") + "/"
HAS_VARARGS, HAS_KEYWORDS = 0x4, 0x8
LONGEST_PATH, MOST_ITEMS = 4096, 100


class Libraries:
    """What the libraries' inside.py files say about a stack."""

    def __init__(self, packages: "Set[str]") -> None:
        self.packages = packages
        self.looks: Dict[str, Callable[[Stack], Dict[str, Any]]] = {}
        self.shapes: List[Callable[[Any], Optional[Tuple[int, ...]]]] = []
        self.timed: Set[Tuple[str, str]] = set()  # the end of a file's path, and a function

    def add(self, library: str, scope: "Dict[str, Any]") -> None:
        self.looks[library] = scope.get("look", lambda stack: {})
        self.shapes += [scope["shape"]] if "shape" in scope else []
        self.timed.update(scope.get("TIMED", ()))

    def is_users(self, frame: "FrameType", file: str) -> bool:
        if "/site-packages/" in file or "/dist-packages/" in file:
            return False
        module = dict.get(frame.f_globals, "__name__")  # this tells an editable library
        is_library = type(module) is str and module.partition(".")[0] in self.packages
        return not (is_library or file.startswith(("<", STANDARD_LIBRARY)))


class Stack:
    """docs/rules.md describes what an inside.py may use."""

    attribute = staticmethod(stored_attribute)

    def __init__(
        self, innermost: "FrameType", libraries: Libraries, read_line: "Callable[[str, int], str]"
    ) -> None:
        self._libraries = libraries
        self._frames: List[Tuple[FrameType, str]] = []  # the outermost first
        frame: Optional[FrameType] = innermost
        while frame:
            self._frames.insert(0, (frame, frame.f_code.co_filename.replace("\\", "/")))
            frame = frame.f_back
        self._users = [n for n, pair in enumerate(self._frames) if libraries.is_users(*pair)]
        self._user = self._frames[self._users[-1]][0] if self._users else None
        self._variables = frame_variables(self._user) if self._user else {}
        self.place = (self._user.f_code.co_filename, self._user.f_lineno) if self._user else ("", 0)
        self.line = read_line(*self.place)
        traces = (frame.f_trace for frame, _ in self._frames)
        self.is_traced = any(trace is not None and not is_mark(trace) for trace in traces)

    def passes(self, *parts_of_paths: str) -> bool:
        return any(part in file for _, file in self._frames for part in parts_of_paths)

    def every(self, part_of_path: str, function: str) -> "Iterator[Dict[str, Any]]":
        for frame, file in self._frames:
            if frame.f_code.co_name == function and part_of_path in file:
                yield frame_variables(frame)

    def variables_of(self, part_of_path: str, function: str) -> "Dict[str, Any]":
        return next(self.every(part_of_path, function), {})

    def users_values(self) -> "List[Any]":
        return list(self._variables.values())

    @staticmethod
    def words(text: str) -> "List[str]":
        return "".join(c if c.isalnum() or c in "_." else " " for c in text).split()

    def value(self, word: str) -> "Any":
        """The value of a name in the user's running function, or of `self.name`."""
        name, _, attribute = word.partition(".")
        value = self._variables.get(name, self._user and dict.get(self._user.f_globals, name))
        return stored_attribute(value, attribute.partition(".")[0]) if name == "self" else value

    def operands(self) -> "List[Any]":
        return list(map(self.value, self.words(self.line)))

    def shape(self, value: "Any") -> "Optional[Tuple[int, ...]]":
        """The shape of an array, tensor or table of a known library."""
        shapes = (shape_of(value) for shape_of in self._libraries.shapes)
        return next((shape for shape in shapes if shape is not None), None)

    def size(self, value: "Any", depth: int = 0) -> "Optional[int]":
        """How many values something holds. A list is judged by its first few items."""
        if type(value) in (int, float, complex):
            return 1
        if type(value) in (list, tuple) and depth < 3:
            first = [self.size(item, depth + 1) or 1 for item in value[:4]]
            return sum(first) * len(value) // max(len(first), 1)
        shape, size = self.shape(value), 1
        for side in shape or ():
            size *= side
        return None if shape is None else size

    def calls(self) -> "Iterator[Tuple[Tuple[str, int], FrameType]]":
        """The frames that a line of the user's has called in a library, each with that line."""
        user, called = None, ""
        for index, (frame, file) in enumerate(self._frames):
            if index in self._users:
                user = frame
            elif user is not None:
                name = frame.f_code.co_name
                is_timed = any(name == n and file.endswith(end) for end, n in self._libraries.timed)
                if index - 1 in self._users or (is_timed and name != called):
                    called = name
                    yield (user.f_code.co_filename, user.f_lineno), frame


def arguments_of(frame: "FrameType") -> "List[Any]":
    """A call's positional arguments. Its object or class comes last."""
    code, variables = frame.f_code, frame_variables(frame)
    names = code.co_varnames[: code.co_argcount]
    values = [variables.get(name) for name in names]
    if code.co_flags & HAS_VARARGS:
        more = variables.get(code.co_varnames[code.co_argcount + code.co_kwonlyargcount])
        values += more[:8] if type(more) is tuple else ()
    is_method = names[:1] == ("self",) or any(issubclass(type(value), type) for value in values[:1])
    return values[1:] + values[:1] if is_method else values


def arguments_digest(frame: "FrameType", first: "Any") -> "Optional[int]":
    """A number that stands for a call's path or name, with its other texts and numbers, such as an offset.

    An open file counts as its path only if the call reads all its text.
    """
    code, variables = frame.f_code, frame_variables(frame)
    if type(first) is TextIOWrapper and code.co_name.endswith("load"):
        raw = first.buffer.raw if type(first.buffer) is BufferedReader else None
        first = raw.name if type(raw) is FileIO else None
    of_pathlib = (stored_attribute(first, name) for name in ("_raw_paths", "_parts"))
    texts = next((parts for parts in of_pathlib if type(parts) is list), [first])
    if not all(type(text) is str and len(text) <= LONGEST_PATH for text in texts):
        return None
    stars = bool(code.co_flags & HAS_VARARGS) + bool(code.co_flags & HAS_KEYWORDS)
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + stars]
    return hash((tuple(texts), _plain([variables.get(name) for name in names])))


def _plain(value: "Any", depth: int = 0) -> "Any":
    """Keep the texts and numbers of a value, which can be hashed without running the job's code."""
    if type(value) in (list, tuple, dict) and depth < 3 and len(value) <= MOST_ITEMS:
        items = value.values() if type(value) is dict else value
        return tuple(part for part in (_plain(item, depth + 1) for item in items) if part)
    is_text = type(value) is str and len(value) <= LONGEST_PATH
    return value if is_text or type(value) in (int, float) else None
