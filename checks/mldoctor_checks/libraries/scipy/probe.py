"""SciPy, whose wheels bring a BLAS of their own."""

from typing import Any, Dict

import numpy
from scipy.linalg import _fblas, svd

from mldoctor_worker import blas
from mldoctor_worker.arrays import random
from mldoctor_worker.timing import Workload


def probe() -> Dict[str, Any]:
    matmul(128)[0]()
    return blas.identify(_fblas.__file__)


def set_threads(count: int) -> None:
    blas.set_threads(_fblas.__file__, count)


def matmul(size: int) -> Workload:
    left = numpy.asfortranarray(random(size, size))
    return lambda: _fblas.sgemm(1.0, left, left), 2 * size**3


def small_svd(size: int) -> Workload:
    matrix = random(size, size, dtype="float64")
    return lambda: svd(matrix)[1], 1


def alternating(size: int) -> Workload:
    """Each library's idle threads spin while the other's work."""
    left = numpy.asfortranarray(random(size, size))
    return lambda: _fblas.sgemm(1.0, numpy.dot(left, left).T, left), 1
