"""Whether a variable in settings.toml took effect, by the running library's own account.

Libraries ignore values that they do not know, and the values change between releases. Each
function gives None if the library does not say.
"""

import re
from collections.abc import Callable

from mldoctor import Facts, known_or

from .common import parse_version

# NumPy's names for groups of instructions, and one that a CPU must have for each.
NUMPY_AVX2 = {"AVX2": "avx2", "X86_V3": "avx2"}
NUMPY_AVX512 = {"AVX512F": "avx512f", "AVX512_SKX": "avx512vl", "X86_V4": "avx512vl"}
NUMPY_FEATURES = {
    **NUMPY_AVX2,
    **NUMPY_AVX512,
    "AVX": "avx",
    "FMA3": "fma",
    "AVX512_ICL": "avx512_vbmi2",
    "AVX512_SPR": "avx512_fp16",
    "ASIMDHP": "asimdhp",
    "SVE": "sve",
}
TORCH_BELOW_AVX2 = ("DEFAULT", "NO AVX", "AVX")  # older releases call the default "NO AVX"
FIRST_TORCH_WITH_AVX512 = (1, 10)


def _torch_below_avx2(facts: Facts) -> bool | None:
    capability = facts.probe("torch").values.get("capability")
    return capability in TORCH_BELOW_AVX2 if capability else None


def _torch_held_to_avx2(facts: Facts) -> bool | None:
    torch = facts.probe("torch")
    version, capability = parse_version(torch.version), torch.values.get("capability")
    if version and version.release < FIRST_TORCH_WITH_AVX512:
        return False
    return capability == "AVX2" if capability else None


def _numpy_limited(facts: Facts) -> bool | None:
    """Whether NumPy leaves out code that this CPU could run."""
    values = facts.probe("numpy").values
    if "dispatch_off" not in values:
        # A NumPy that has no dispatch list, before 1.20, does not read these variables.
        return False if isinstance(values.get("dispatch"), dict) else None
    instructions = known_or(facts.machine.cpu.instructions, ())
    off = values["dispatch_off"]
    if not set(NUMPY_FEATURES) & {*off, *values["dispatch"]} or not instructions:
        return None if off else False  # the CPU may lack them
    return any(NUMPY_FEATURES.get(name) in instructions for name in off)


def _numpy_below_avx2(facts: Facts) -> bool:
    """AVX-512 can stay on when AVX2 is turned off, and most functions then lose nothing."""
    values = facts.probe("numpy").values
    if not set(values.get("dispatch_off", ())) & set(NUMPY_AVX2):
        return False
    return not set(values["dispatch"]) & set(NUMPY_AVX512)


def _opencv_limited(facts: Facts) -> bool | None:
    off = facts.probe("opencv").values.get("dispatch_off")
    named = re.split("[,;]", facts.variables.get("OPENCV_CPU_DISABLE", ""))
    return None if off is None else bool(set(named) & set(off))


def _protobuf_in_python(facts: Facts) -> bool | None:
    return facts.probe("protobuf").values.get("pure_python")


EFFECTS: dict[str, Callable[[Facts], bool | None]] = {
    "torch-below-avx2": _torch_below_avx2,
    "torch-held-to-avx2": _torch_held_to_avx2,
    "numpy-below-avx2": _numpy_below_avx2,
    "numpy-limited": _numpy_limited,
    "opencv-limited": _opencv_limited,
    "protobuf-in-python": _protobuf_in_python,
}
