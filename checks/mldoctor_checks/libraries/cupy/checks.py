"""What CuPy needs for a GPU."""

from mldoctor import Facts

from ... import cuda


def cuda_install(facts: Facts, major: int) -> tuple[str, ...]:
    return cuda.replacing(facts, "cupy(-cuda.*)?", f"cupy-cuda{major}x")
