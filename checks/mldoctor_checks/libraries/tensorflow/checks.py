"""What TensorFlow needs for a GPU, from its install/pip.md."""

from mldoctor import Facts, Remedy

from ...common import parse_version
from ...system import cuda

FIRST_WITHOUT_WINDOWS_GPU = (2, 11)
# The wheels for Arm have no CUDA. The extra is new in 2.14, the last release for CUDA 11.
CUDA_BUILDS = (
    cuda.Build(12, "tensorflow[and-cuda]", ">=2.15", (9, 14), (cuda.LINUX_X86,)),
    cuda.Build(11, "tensorflow[and-cuda]", "==2.14.*", (9, 10), (cuda.LINUX_X86,)),
    cuda.Build(
        11,
        "tensorflow",
        ">=2.5,<2.11",
        (7, 10),
        (cuda.WINDOWS,),
        has_cuda=False,
        beside=("numpy<2",),
    ),
)


def no_gpu_build(facts: Facts) -> str | None:
    version = parse_version(facts.probe("tensorflow").version)
    is_too_new = version is not None and version.release >= FIRST_WITHOUT_WINDOWS_GPU
    return (
        "native Windows after 2.10"
        if is_too_new and facts.machine.system.name == "Windows"
        else None
    )


def cuda_install(facts: Facts, major: int) -> Remedy:
    return cuda.replacing(facts, "tensorflow", CUDA_BUILDS, major, "tensorflow(-cpu|-gpu)?")
