"""Benchmarks for an accelerator, through PyTorch. With none, the same code runs on the CPU."""

import functools
from typing import Any, Callable, Dict, List

import torch

from mldoctor_worker.timing import Workload


@functools.lru_cache(maxsize=None)
def kind() -> str:
    if torch.cuda.is_available():  # ROCm answers here too
        return "cuda"
    if hasattr(torch.backends, "mps") and torch.backends.mps.is_available():
        return "mps"
    return "xpu" if hasattr(torch, "xpu") and torch.xpu.is_available() else "cpu"


def names() -> Dict[str, str]:
    """One device of each model, and its name."""
    if kind() in ("cpu", "mps"):
        return {"mps": "Apple GPU"} if kind() == "mps" else {}
    backend = getattr(torch, kind())
    first = {backend.get_device_name(n): n for n in reversed(range(backend.device_count()))}
    return {f"{kind()}:{index}": name for name, index in first.items()}


def synchronise(tensor: Any) -> None:
    """Wait for the device that holds a tensor. Until then its work has only been queued."""
    device = tensor.device
    if device.type in ("cuda", "xpu"):
        getattr(torch, device.type).synchronize(device)
    elif device.type == "mps":
        torch.mps.synchronize()


def finished(work: Callable[[], Any]) -> Callable[[], Any]:
    def run() -> Any:
        result = work()
        synchronise(result)
        return _Later(result)

    return run


class _Later:
    """A result that is copied from the device only if it is looked at, and so outside any timing."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor

    def digest(self) -> List[float]:
        flat = self._tensor.reshape(-1)
        return list(flat[:: flat.numel() // 31 + 1].float().tolist())


def random(*shape: int) -> Any:
    torch.manual_seed(0)
    return (torch.rand(*shape, dtype=torch.float32) - 0.5).to(kind())


def device_matmul(size: int) -> Workload:
    left = random(size, size)
    out = torch.empty_like(left)
    return finished(lambda: torch.mm(left, left, out=out)), 2 * size**3


def device_bandwidth(size: int) -> Workload:
    source = torch.ones(size // 4, dtype=torch.float32, device=kind())
    out = torch.empty_like(source)
    return finished(lambda: out.copy_(source)), 2 * size


def _upload(size: int, pinned: bool) -> Workload:
    source = torch.ones(size // 4, dtype=torch.float32)
    if pinned and kind() in ("cuda", "xpu"):  # the others share the host's memory
        source = source.pin_memory()
    out = torch.empty(source.shape, dtype=torch.float32, device=kind())
    return finished(lambda: out.copy_(source, non_blocking=pinned)), size


def upload_pageable(size: int) -> Workload:
    return _upload(size, pinned=False)


def upload_pinned(size: int) -> Workload:
    return _upload(size, pinned=True)


def launches(size: int) -> Workload:
    start = random(256)

    def chain() -> Any:
        value = start
        for _ in range(size):
            value = value + start
        return value

    return finished(chain), size
