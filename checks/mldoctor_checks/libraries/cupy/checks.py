"""What CuPy needs for a GPU."""

from mldoctor import Facts, Remedy

from ...common import LIBRARIES
from ...system import cuda


def cuda_install(facts: Facts, major: int) -> Remedy:
    return cuda.replacing(facts, LIBRARIES["cupy"].builds or "", f"cupy-cuda{major}x")
