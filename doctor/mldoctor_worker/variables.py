"""Reads another thread's variables and an object's attributes, and writes to neither.

Before Python 3.13, reading `frame.f_locals` is a write. It refills the dictionary that `locals()`,
`eval` and debuggers hold, keeps the values alive in it, and lets a tracer copy it back into the
frame. So there the variables are read from the frame's memory, whose layout no longer changes.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Dict, Optional

IS_FUNCTION = 0x1  # CO_OPTIMIZED
WORD = tuple.__itemsize__  # the bytes of a pointer
HEADER_WORDS = object.__basicsize__ // WORD


def _private_ctypes() -> "Any":
    """Import the standard library's _ctypes, and leave no sign of that in sys.modules."""
    if "_ctypes" in sys.modules:
        return sys.modules["_ctypes"]
    path = sys.path[:]
    sys.path[:] = [entry for entry in path if entry.endswith(("lib-dynload", "DLLs"))]
    try:
        return __import__("_ctypes")
    finally:
        sys.path[:] = path
        sys.modules.pop("_ctypes", None)


class FrameMemory:
    """The slots of a frame in CPython 3.6 to 3.12.

    The caller holds the frame, so its memory stays. Each slot is read and its value gets a reference
    in one call of C, during which no other thread runs. So a value is never one that has been freed.
    """

    def __init__(self) -> None:
        self._ctypes = _private_ctypes()
        frame_words = type(sys._getframe()).__basicsize__ // WORD
        if sys.version_info < (3, 11):
            self._namespace, self._first_variable = HEADER_WORDS + 5, frame_words - 1
        else:
            self._namespace = 3 if sys.version_info < (3, 12) else 5
            self._first_variable = 8 + 8 // WORD
            if frame_words != HEADER_WORDS + 3 + 8 // WORD + self._first_variable:
                raise NotImplementedError("this build's frames have another size")
        self._objects = self._view_type("O")
        self._check_layout()

    def _view_type(self, type_code: str) -> "Any":
        slot = type("Slot", (self._ctypes._SimpleCData,), {"_type_": type_code})
        if sys.version_info < (3, 11):
            return type("Slots", (self._ctypes.Array,), {"_type_": slot, "_length_": 1 << 20})
        return type("Slots", (self._ctypes._Pointer,), {"_type_": slot})

    def _slots(self, frame: "FrameType", view_type: "Any") -> "Any":
        if sys.version_info < (3, 11):
            return view_type.from_address(id(frame))
        # The slots move when the function returns. This view is the frame's own pointer to them
        # (f_frame) and not a copy, so each read finds them where they are then.
        return view_type.from_address(id(frame) + (HEADER_WORDS + 1) * WORD)

    def _check_layout(self) -> None:
        """Compare addresses in a frame of our own, before any address is used as an object."""
        addresses, namespace = self._view_type("P"), locals()
        slots = self._slots(sys._getframe(), addresses)
        if (slots[self._first_variable], slots[self._namespace]) != (id(self), id(namespace)):
            raise NotImplementedError("this build's frames have another layout")

    def namespace(self, frame: "FrameType") -> "Any":
        try:
            return self._slots(frame, self._objects)[self._namespace]
        except ValueError:  # NULL
            return None

    def fast_locals(self, frame: "FrameType") -> "Dict[str, Any]":
        code, slots, variables = frame.f_code, self._slots(frame, self._objects), {}
        names, cells, free = code.co_varnames, code.co_cellvars, code.co_freevars
        # From 3.11, a variable that is also a cell has one slot. Before, its first slot is empty.
        own_slots = cells if sys.version_info < (3, 11) else [n for n in cells if n not in names]
        for index, name in enumerate((*names, *own_slots, *free), self._first_variable):
            try:
                value = slots[index]
                is_cell = type(value) is CELL and (name in cells or name in free)
                variables[name] = value.cell_contents if is_cell else value
            except ValueError:  # it has no value now
                pass
        return variables


def _cell_type(value: object = None) -> "Any":
    function: Any = lambda: value  # noqa: E731
    return type(function.__closure__[0])


def _frame_memory() -> "Optional[FrameMemory]":
    try:
        return FrameMemory() if sys.version_info < (3, 13) else None
    except (ImportError, NotImplementedError):
        return None


CELL = _cell_type()
FUNCTION_LOCALS = (lambda: type(sys._getframe().f_locals))()
MEMORY = _frame_memory()


def frame_variables(frame: "FrameType") -> "Dict[str, Any]":
    """Copy a frame's variables. The copy is empty if they cannot be read safely."""
    # `eval`, `exec` and a class can have any mapping as their namespace. Its methods are the job's.
    if sys.version_info >= (3, 13):
        namespace = frame.f_locals
        is_plain = type(namespace) is dict or type(namespace) is FUNCTION_LOCALS
        return dict(namespace.items()) if is_plain else {}
    if MEMORY is None:
        return {}
    namespace = None if frame.f_code.co_flags & IS_FUNCTION else MEMORY.namespace(frame)
    return {**(namespace if type(namespace) is dict else {}), **MEMORY.fast_locals(frame)}


def stored_attribute(value: object, name: str) -> "Any":
    """Read an attribute that is stored, or return None. No property or `__getattr__` runs.

    It does not use `__dict__`, which Python builds only on demand, and which slows the object.
    """
    found = _class_attribute(type(value), name)
    is_slot = type(found) is type(type.__dict__["__basicsize__"])
    if not is_slot and _class_attribute(type(found), "__get__") is not None:
        return None
    try:
        return object.__getattribute__(value, name)
    except AttributeError:
        return None


def _class_attribute(kind: type, name: str) -> "Any":
    """Look a name up in a class and its bases, without asking their metaclass."""
    for base in type.__dict__["__mro__"].__get__(kind):
        members = type.__dict__["__dict__"].__get__(base)
        if name in members:
            return members[name]
    return None
