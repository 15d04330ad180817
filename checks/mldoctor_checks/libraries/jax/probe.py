"""JAX on the CPU."""

import os
import pkgutil
import re
import sys
from typing import Any, Callable, Dict, Optional

import jax
import jax.numpy as jnp
import jaxlib
import numpy

from mldoctor_worker import accelerator, native
from mldoctor_worker.arrays import random
from mldoctor_worker.serve import brief
from mldoctor_worker.timing import Workload


def probe() -> Dict[str, Any]:
    return {
        "jit_disabled": bool(jax.config.jax_disable_jit),
        "debug_nans": bool(jax.config.jax_debug_nans),
        "gpu": _gpu(),
    }


def _gpu() -> Dict[str, Any]:
    plugins = pkgutil.iter_modules([os.path.join(folder, "jax_plugins") for folder in sys.path])
    names = " ".join([*(plugin.name for plugin in plugins), getattr(jaxlib, "__version__", "")])
    cuda = re.search(r"cuda(\d\d)?", names)
    build = "cuda" if cuda else "rocm" if "rocm" in names else "mps" if "metal" in names else "cpu"
    support = {"build": build, "runtime": cuda and cuda.group(1), "visible": 0}
    if build != "cpu" and not native.MAY_USE_GPU:
        jax.config.update("jax_platforms", "cpu")  # to count its devices, JAX starts them all
        return dict(support, visible=native.unknown("someone else is using the GPU"))
    # JAX's "gpu" does not cover Apple's platform, which is the default one when it loads.
    platform = None if build == "mps" else "gpu"
    try:
        if build != "cpu":
            support["visible"] = sum(device.platform != "cpu" for device in jax.devices(platform))
    except RuntimeError as error:
        support["message"] = brief(error)
        jax.config.update("jax_platforms", "cpu")
    return accelerator.tried(
        support, lambda: small_product(platform), lambda: small_convolution(platform)
    )


def _ones(device: Optional[str], *shape: int) -> Any:
    return jax.device_put(numpy.ones(shape, "float32"), jax.devices(device)[0])


def small_product(device: Optional[str]) -> float:
    return float((_ones(device, 8, 8) @ _ones(device, 8, 8)).sum())


def small_convolution(device: Optional[str]) -> float:
    return float(
        jax.lax.conv(_ones(device, 1, 1, 8, 8), _ones(device, 1, 1, 3, 3), (1, 1), "VALID").sum()
    )


def _compiled(function: Callable[[Any], Any], values: Any) -> Callable[[], Any]:
    compiled, placed = jax.jit(function), jax.device_put(values, jax.devices("cpu")[0])
    return lambda: compiled(placed).block_until_ready()


def matmul(size: int) -> Workload:
    return _compiled(lambda x: x @ x, random(size, size)), 2 * size**3


def fused(size: int) -> Workload:
    def chain(x: Any) -> Any:
        for _ in range(8):
            x = jnp.tanh(x * 0.9 + 0.1)
        return x

    return _compiled(chain, random(size)), size


def loop(size: int) -> Workload:
    """Many small operations, where the runtime's cost for each shows."""

    def step(_: Any, x: Any) -> Any:
        return jnp.roll(x, 1) * 0.5 + x.sum() * 0.01 + 0.1

    return _compiled(lambda x: jax.lax.fori_loop(0, size, step, x), random(8)), size


def scan_gradient(size: int) -> Workload:
    """A loop whose body is too large for XLA to compile the whole loop as one function."""

    def step(x: Any, _: None) -> Any:
        for _stage in range(3):
            x = x + 0.01 * (jnp.sin(jnp.roll(x, 1)) * x.sum() - x)
        return x, None

    def total(x: Any) -> Any:
        return jax.lax.scan(step, x, None, length=size)[0].sum()

    return _compiled(jax.grad(total), random(8) / 100), size
