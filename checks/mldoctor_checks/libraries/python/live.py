"""What to ask the interpreter in the program that called mldoctor.diagnose()."""

import sys
import tracemalloc
from collections.abc import Callable
from typing import Any


def _name(hook: Any) -> str | None:
    named = hook if hasattr(hook, "__qualname__") else type(hook)
    return None if hook is None else f"{named.__module__}.{named.__qualname__}"


QUESTIONS: dict[str, Callable[[Any], Any]] = {
    "tracemalloc": lambda _: tracemalloc.is_tracing(),
    "tracer": lambda _: _name(sys.gettrace()),
    "profiler": lambda _: _name(sys.getprofile()),
}
