"""ONNX Runtime on the CPU. The model is written by hand, since `onnx` need not be installed."""

import contextlib
from typing import Any, Dict, Optional, Union

import numpy
import onnxruntime

from mldoctor_worker import accelerator, native
from mldoctor_worker.arrays import random
from mldoctor_worker.timing import Workload

FIRST_WITH_THREAD_VARIABLE = (1, 29)
# The GPU providers, the preferred first, and the kind of build that has each.
BUILDS = {
    "CUDAExecutionProvider": "cuda",
    "ROCMExecutionProvider": "rocm",
    "MIGraphXExecutionProvider": "rocm",
    "DmlExecutionProvider": "directml",
}


def _field(number: int, value: Union[int, bytes]) -> bytes:
    """One protobuf field. Every number and length here fits one byte."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value)]) + value


def _model() -> bytes:
    """y = MatMul(x, x), in float32. The field numbers are onnx.proto's."""
    tensor = _field(2, _field(1, _field(1, 1)))
    node = _field(1, b"x") * 2 + _field(2, b"y") + _field(4, b"MatMul")
    ends = _field(11, _field(1, b"x") + tensor) + _field(12, _field(1, b"y") + tensor)
    graph = _field(1, node) + _field(2, b"product") + ends
    return _field(1, 6) + _field(7, graph) + _field(8, _field(2, 11))


def session(threads: int = 0, provider: str = "CPUExecutionProvider") -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if BUILDS.get(provider) == "directml":  # which does not support memory patterns
        options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(_model(), options, providers=[provider])


def probe() -> Dict[str, Any]:
    providers = onnxruntime.get_available_providers()  # what was built in, not what loads
    provider = next((name for name in BUILDS if name in providers), "CPUExecutionProvider")
    build = BUILDS.get(provider, "cpu")
    support = {
        "build": build,
        "visible": 0 if build == "cpu" else native.unknown("it does not count devices"),
    }
    gpu = accelerator.tried(support, lambda: small_product(provider))
    failed = isinstance(gpu.get("operation"), str)
    retry = failed and build == "cuda" and hasattr(onnxruntime, "preload_dlls")
    if retry:  # it does not look by itself in NVIDIA's wheels, where PyTorch keeps CUDA
        with contextlib.suppress(Exception):
            onnxruntime.preload_dlls()
        gpu = accelerator.tried(support, lambda: small_product(provider))
    return {"providers": providers, "gpu": gpu, "needs_preloading": retry, "pool": _pool()}


def small_product(provider: str) -> float:
    running = session(1, provider)
    if provider not in running.get_providers():
        raise RuntimeError(f"{provider} did not load; the session has {running.get_providers()}")
    return float(running.run(None, {"x": numpy.ones((8, 8), "float32")})[0].sum())


def _pool() -> Optional[Dict[str, Any]]:
    """It has no call that gives the size of its pool, so count the threads that a session starts."""
    _alone = session(1)  # the first session starts threads that are not the pool's
    started = native.threads_started_by(session)
    release = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
    # No variable sizes a pool of the second kind.
    kind = "onnxruntime" if release >= FIRST_WITH_THREAD_VARIABLE else "onnxruntime-session"
    return None if started is None else native.pool(kind, started + 1)


def _matmul(size: int, threads: int) -> Workload:
    running, inputs = session(threads), {"x": random(size, size)}
    return lambda: running.run(None, inputs)[0], 2 * size**3


def matmul(size: int) -> Workload:
    return _matmul(size, 0)


def matmul_fitted(size: int) -> Workload:
    return _matmul(size, native.USABLE_CORES)
