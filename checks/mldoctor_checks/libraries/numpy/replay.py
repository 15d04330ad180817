"""A job's matrix multiplication at its own shapes, as it is and with a fix."""

from typing import Any, Dict, Optional, Tuple

import numpy

from mldoctor_worker.timing import Workload

MOST_STEPS = 1e8  # multiplications in one call; a larger operation is tried on fewer rows
MOST_SIDE = 4096

_seen: Dict[str, Any] = {}


def use(seen: Dict[str, Any]) -> Optional[str]:
    """Take the values that --deep saw. Returns the operation in words, if it can be rebuilt."""
    if "numpy.left" not in seen:
        return None
    (rows, inner), right = seen["numpy.left"], seen["numpy.right"]
    columns = right[1] if right[0] == inner else right[0]  # the line may transpose it
    inner, columns = min(inner, MOST_SIDE), min(columns, MOST_SIDE)
    rows = min(rows, MOST_SIDE, max(8, int(MOST_STEPS / inner / columns)))
    _seen.update(seen, sides=(rows, inner, columns))
    return f"{seen['numpy.dtype']} matrix multiplication, {rows}×{inner} by {inner}×{columns}"


def _operands(*, strided: bool) -> Tuple[Any, Any]:
    rows, inner, columns = _seen["sides"]
    dtype, step = _seen["numpy.dtype"], 2 if strided else 1
    return numpy.ones((rows, inner * step), dtype)[:, ::step], numpy.ones((inner, columns), dtype)


def as_is(size: int) -> Workload:
    a, b = _operands(strided=_seen["numpy.strided"])
    return lambda: a @ b, 1


def rewritten(size: int) -> Workload:
    a, b = _operands(strided=_seen["numpy.strided"])
    if a.dtype == numpy.float16:
        return lambda: (a.astype(numpy.float32) @ b.astype(numpy.float32)).astype(numpy.float16), 1
    return lambda: numpy.einsum("ij,jk->ik", a, b), 1


def contiguous(size: int) -> Workload:
    a, b = _operands(strided=False)
    return lambda: a @ b, 1
