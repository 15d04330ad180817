"""NumPy on small matrices, where a BLAS's threads and kernels pay off differently."""

import numpy

from mldoctor_worker.arrays import random
from mldoctor_worker.timing import Workload


def small_svd(size: int) -> Workload:
    """Only the singular values are compared, since the signs of the vectors are arbitrary."""
    matrix = random(size, size, dtype="float64")
    return lambda: numpy.linalg.svd(matrix)[1], 1
