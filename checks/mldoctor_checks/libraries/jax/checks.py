"""What JAX's rows in library.toml ask, and what it needs for a GPU, from its docs/installation.md."""

from mldoctor import Facts, Remedy

from ...common import uses_gpu
from ...system import cuda


def runs_on_cpu(facts: Facts) -> bool:
    return not uses_gpu(facts, "jax")


def held_to_cpu(facts: Facts) -> str | None:
    values = {
        name: facts.variables.get(name, "") for name in ("JAX_PLATFORMS", "JAX_PLATFORM_NAME")
    }
    return next((name for name, value in values.items() if value.split(",")[0] == "cpu"), None)


def no_gpu_build(facts: Facts) -> str | None:
    return "native Windows" if facts.machine.system.name == "Windows" else None


def cuda_install(facts: Facts, major: int) -> Remedy:
    if major < 12:
        return Remedy("JAX has none for CUDA 11, so it needs a driver and a card that run CUDA 12.")
    return cuda.replacing(facts, r"jax-cuda\d+-\w+", f"jax[cuda{major}]")
