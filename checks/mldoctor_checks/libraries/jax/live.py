"""What to ask JAX in the program that called mldoctor.diagnose()."""

from collections.abc import Callable
from typing import Any

QUESTIONS: dict[str, Callable[[Any], Any]] = {
    "jit_disabled": lambda jax: bool(jax.config.jax_disable_jit),
    "debug_nans": lambda jax: bool(jax.config.jax_debug_nans),
}
