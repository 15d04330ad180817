"""What to ask Numba in the program that called mldoctor.diagnose()."""

from collections.abc import Callable
from typing import Any

QUESTIONS: dict[str, Callable[[Any], Any]] = {
    "jit_disabled": lambda numba: bool(numba.config.DISABLE_JIT),
}
