"""PyTorch on the CPU, and whether it sees a GPU."""

import contextlib
import os
import re
import warnings
from typing import Any, Dict

import torch

from mldoctor_worker import accelerator, blas, native
from mldoctor_worker.serve import brief
from mldoctor_worker.timing import Workload

from . import on_device

THREADS_AT_START = torch.get_num_threads()
IN_CONFIG = {
    "SIMD": r"CPU capability usage: (.+)",
    "oneDNN": r"MKL-DNN v(\S+)",
    "built with": r"- ((?:GCC|clang|MSVC) [\d.]+)(?![\s\S]*- clang \d)",  # clang claims to be GCC too
    "built for cuDNN": r"CUDNN_VERSION=([\d.]+)",
}


def probe() -> Dict[str, Any]:
    matmul(128)[0]()  # OpenMP binds threads to CPUs at its first use
    config = torch.__config__.show() if hasattr(torch, "__config__") else ""
    capability = re.search(r"CPU capability usage: (.+)", config)
    gpu = _gpu()
    return {
        "blas": _blas(config),
        "pool": native.pool("torch", torch.get_num_threads()),
        "gpu": gpu,
        "devices": on_device.names() if gpu.get("operation") is True else {},
        "capability": capability and capability.group(1).strip(),
        "mkldnn_disabled": not getattr(getattr(torch.backends, "mkldnn", None), "enabled", True),
        "anomaly_detection": torch.is_anomaly_enabled(),
        "details": _details(config, gpu),
    }


def _details(config: str, gpu: Dict[str, Any]) -> Dict[str, str]:
    matches = {label: re.search(pattern, config) for label, pattern in IN_CONFIG.items()}
    details = {label: match.group(1).strip() for label, match in matches.items() if match}
    if getattr(torch.version, "debug", False):
        details["build type"] = "debug"
    # A cuDNN that does not load can end the process, so only one that has worked is asked.
    if gpu.get("convolution") is True and gpu["build"] in ("cuda", "rocm"):
        with contextlib.suppress(AttributeError, RuntimeError):
            loaded = ".".join(map(str, torch._C._cudnn.getRuntimeVersion()))
            details["cuDNN" if gpu["build"] == "cuda" else "MIOpen"] = loaded
    return details


def _blas(config: str) -> Dict[str, Any]:
    """Wheels link their BLAS statically, so only the build's own record names it."""
    built = re.search(r"BLAS(?:_INFO)?=(\w+)", config)
    name = built.group(1).lower() if built else "mkl" if blas.mkl_version(config) else None
    if name is None:
        return native.unknown("this PyTorch does not say which BLAS it was built with")
    vendors = {"mkl": "mkl", "open": "openblas", "accelerate": "accelerate", "blis": "blis"}
    return {
        "vendor": vendors.get(name, "other"),
        "version": blas.mkl_version(config) if name == "mkl" else None,
    }


def _gpu() -> Dict[str, Any]:
    hip, cuda = getattr(torch.version, "hip", None), torch.version.cuda
    mps = hasattr(torch.backends, "mps") and torch.backends.mps.is_built()
    xpu = getattr(torch.version, "xpu", None) or "+xpu" in torch.__version__
    builds = {"rocm": hip, "cuda": cuda, "xpu": xpu, "mps": mps}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        kind = on_device.kind()
        count = {"cpu": 0, "mps": 1}.get(kind)
        support = {
            "build": next((name for name, is_built in builds.items() if is_built), "cpu"),
            "runtime": hip or cuda,
            "visible": getattr(torch, kind).device_count() if count is None else count,
            "architectures": getattr(torch.cuda, "get_arch_list", list)() if cuda else [],
        }
    support["message"] = brief(caught[0].message) if caught else None
    return accelerator.tried(support, lambda: small_product(kind), lambda: small_convolution(kind))


def small_product(device: str) -> float:
    ones = torch.ones(8, 8, device=device)
    return float((ones @ ones).sum())


def small_convolution(device: str) -> float:
    image, kernel = torch.ones(1, 1, 8, 8, device=device), torch.ones(1, 1, 3, 3, device=device)
    return float(torch.nn.functional.conv2d(image, kernel).sum())


def set_threads(count: int) -> None:
    torch.set_num_threads(count)
    # That call overrides MKL_DOMAIN_NUM_THREADS for good, and would hide it from later trials.
    if count == THREADS_AT_START and "MKL_DOMAIN_NUM_THREADS" in os.environ:
        override = native.symbol(native.handle(torch._C.__file__), ["MKL_Set_Num_Threads_Local"])
        if override is not None:
            override(0)  # which removes it


def _random(*shape: int) -> Any:
    torch.manual_seed(0)
    return torch.rand(*shape, dtype=torch.float32) * 2 - 1


def _listed(tensor: Any) -> Any:
    """PyTorch runs without NumPy, so results do not go through it."""
    return tensor.view(-1)[:: tensor.numel() // 31 + 1].tolist()


def matmul(size: int) -> Workload:
    left = _random(size, size)
    right, out = left.flip(0), torch.empty_like(left)
    return lambda: _listed(torch.mm(left, right, out=out)), 2 * size**3


def vector_product(size: int) -> Workload:
    """One sample at a time, where a BLAS's threads and kernels pay off differently."""
    matrix, calls = _random(size, size), 50
    vector = matrix[:1].clone()

    def run() -> Any:
        for _ in range(calls):
            product = vector @ matrix
        return product[0].tolist()

    return run, calls


def conv(size: int) -> Workload:
    images, weights = _random(size, 64, 28, 28), _random(64, 64, 3, 3)
    work = 2 * images.numel() * 64 * 9
    return lambda: _listed(torch.nn.functional.conv2d(images, weights, padding=1)), work


def softmax(size: int) -> Workload:
    scores = _random(size, 1024)
    return lambda: _listed(torch.softmax(scores, 1)), scores.numel()


def small_ops(size: int) -> Workload:
    start = _random(16)

    def run() -> Any:
        value = start
        for _ in range(size // 2):
            value = (value + start).tanh()
        return value.tolist()

    return run, size


def backward(size: int) -> Workload:
    inputs, weights = _random(16, 32), _random(32, 32).requires_grad_()

    def run() -> Any:
        hidden = inputs
        for _ in range(size):
            hidden = (hidden @ weights * 0.2).tanh()
        return _listed(torch.autograd.grad(hidden.sum(), weights)[0].contiguous())

    return run, 1
