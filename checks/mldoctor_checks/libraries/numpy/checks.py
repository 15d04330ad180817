"""What NumPy's rows in library.toml ask."""

import re

from mldoctor import Facts, known_or

from ...common import working_blas

NEWEST_KERNEL_WITH_STALLS = [5, 0]  # on which NumPy's huge pages were reported to stall
# NumPy's names for groups of instructions, and one that a CPU must have for each.
AVX2 = {"AVX2": "avx2", "X86_V3": "avx2"}
AVX512 = {"AVX512F": "avx512f", "AVX512_SKX": "avx512vl", "X86_V4": "avx512vl"}
FEATURES = {
    **AVX2,
    **AVX512,
    "AVX": "avx",
    "FMA3": "fma",
    "AVX512_ICL": "avx512_vbmi2",
    "AVX512_SPR": "avx512_fp16",
    "ASIMDHP": "asimdhp",
    "SVE": "sve",
}


def is_limited(facts: Facts) -> bool | None:
    """Whether NumPy leaves out code that this CPU could run."""
    values = facts.probe("numpy").values
    if "dispatch_off" not in values:
        # A NumPy that has no dispatch list, before 1.20, does not read these variables.
        return False if isinstance(values.get("dispatch"), dict) else None
    instructions = known_or(facts.machine.cpu.instructions, ())
    off = values["dispatch_off"]
    if not set(FEATURES) & {*off, *values["dispatch"]} or not instructions:
        return None if off else False  # the CPU may lack them
    return any(FEATURES.get(name) in instructions for name in off)


def is_below_avx2(facts: Facts) -> bool:
    """AVX-512 can stay on when AVX2 is turned off, and most functions then lose nothing."""
    values = facts.probe("numpy").values
    if not set(values.get("dispatch_off", ())) & set(AVX2):
        return False
    return not set(values["dispatch"]) & set(AVX512)


def has_openblas(facts: Facts) -> bool:
    blas = working_blas(facts.probes["numpy"]) if "numpy" in facts.probes else None
    return blas is not None and blas.vendor == "openblas"


def huge_pages_can_stall(facts: Facts) -> bool:
    system = facts.machine.system
    kernel = [int(part) for part in re.findall(r"\d+", system.release)[:2]]
    enabled = facts.machine.memory.huge_pages in ("always", "madvise")
    return system.name == "Linux" and enabled and kernel <= NEWEST_KERNEL_WITH_STALLS
