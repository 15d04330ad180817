"""PyTorch on one sample at a time, where a BLAS's threads and kernels pay off differently."""

import torch

from mldoctor_worker.timing import Workload

CALLS = 50


def vector_product(size: int) -> Workload:
    torch.manual_seed(0)
    matrix = torch.rand(size, size, dtype=torch.float32) * 2 - 1
    vector = matrix[:1].clone()

    def run() -> object:
        for _ in range(CALLS):
            product = vector @ matrix
        return product[0].tolist()

    return run, CALLS
