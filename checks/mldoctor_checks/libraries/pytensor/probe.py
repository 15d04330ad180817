"""PyTensor, or Theano, from which it descends: whichever this worker has imported."""

import importlib
import sys
from typing import Any, Callable, Dict

from mldoctor_worker.arrays import random
from mldoctor_worker.timing import Workload

library: Any = sys.modules.get("pytensor") or sys.modules["theano"]
tensor = importlib.import_module(library.__name__ + ".tensor")


def probe() -> Dict[str, Any]:
    config = library.config
    linker = library.compile.mode.get_default_mode().linker
    uses_numba = "numba" in type(linker).__name__.lower()
    return {
        "compiler": bool(config.cxx),
        "blas_linked": None if uses_numba else _has_blas_flags(config),
        "float_type": config.floatX,
        "numba": uses_numba,
    }


def _has_blas_flags(config: Any) -> bool:
    """Only its C code needs them, and reading them runs the compiler several times."""
    return bool(config.blas__ldflags if hasattr(config, "blas__ldflags") else config.blas.ldflags)


def _compiled(expression: Callable[[Any], Any], values: Any) -> Callable[[], Any]:
    symbol = tensor.matrix(dtype=str(values.dtype))
    function = library.function([symbol], expression(symbol))
    return lambda: function(values)


def elementwise(size: int) -> Workload:
    values = random(size // 100, 100, dtype=library.config.floatX)
    return _compiled(lambda x: x * x * x + 2 * x * x - x / (2 + x * x), values), size


def matmul(size: int) -> Workload:
    return _matmul(size, library.config.floatX)


def matmul_float32(size: int) -> Workload:
    return _matmul(size, "float32")


def _matmul(size: int, dtype: str) -> Workload:
    values = random(size, size, dtype=dtype)
    return _compiled(lambda x: tensor.dot(x, x), values), 2 * size**3
