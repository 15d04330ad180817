"""What TensorFlow needs for a GPU, from its install/pip.md."""

from mldoctor import Facts, Remedy

from ...common import parse_version
from ...system import cuda

FIRST_WITHOUT_WINDOWS_GPU = (2, 11)


def no_gpu_build(facts: Facts) -> str | None:
    version = parse_version(facts.probe("tensorflow").version)
    is_too_new = version is not None and version.release >= FIRST_WITHOUT_WINDOWS_GPU
    return (
        "native Windows after 2.10"
        if is_too_new and facts.machine.system.name == "Windows"
        else None
    )


def cuda_install(facts: Facts, major: int) -> Remedy:
    if facts.machine.system.name == "Windows":
        return Remedy("", commands=facts.install("tensorflow<2.11"))
    wanted = "tensorflow[and-cuda]" + ("<2.15" if major < 12 else "")
    return cuda.replacing(facts, "tensorflow(-cpu|-gpu)?", wanted)
