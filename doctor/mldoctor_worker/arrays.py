"""Inputs that the benchmarks of every framework share. They are the same in every NumPy."""

from typing import Any

import numpy

PAGE_BYTES = 4096


def aligned(*shape: int, dtype: str = "float32") -> Any:
    """An empty array that starts just after a page does, as a large one from malloc usually will.

    Where malloc happens to put one changes a vector loop's speed by a third, and differs between
    two workers for reasons that have nothing to do with a remedy.
    """
    size = int(numpy.prod(shape)) * numpy.dtype(dtype).itemsize
    block = numpy.empty(size + PAGE_BYTES, "uint8")
    skip = (16 - block.ctypes.data) % PAGE_BYTES
    return block[skip : skip + size].view(dtype).reshape(shape)


def random(*shape: int, dtype: str = "float32") -> Any:
    """Values in [-1, 1). A short run is repeated, because drawing millions is slow."""
    run = numpy.random.RandomState(0).uniform(-1, 1, 10007).astype(dtype)
    values = aligned(*shape, dtype=dtype)
    flat = values.reshape(-1)
    for start in range(0, flat.size, run.size):
        flat[start : start + run.size] = run[: flat.size - start]
    return values


def table(rows: int) -> Any:
    """Features and a target that trees can learn."""
    features = numpy.random.RandomState(0).uniform(-1, 1, (rows, 16))
    return features, features[:, 0] * features[:, 1] + numpy.sin(3 * features[:, 2])
