"""What NVIDIA's versions allow, and the commands that install a build to fit.

The source is docs.nvidia.com/deploy/cuda-compatibility.
"""

import re
from collections.abc import Sequence
from typing import Literal

from mldoctor import Facts, Remedy, known_or

from ..common import ask_library

Capability = tuple[int, int]

TEGRA = {(5, 3), (6, 2), (7, 2), (8, 7)}  # these take only binaries made for them


def major(version: str | None) -> int | None:
    match = re.match(r"\d+", version or "")
    return int(match.group()) if match else None


def kernels(
    architectures: Sequence[str], capability: Capability
) -> Literal["binary", "ptx", "none"] | None:
    """What a build holds for a GPU. None if the build does not say."""
    found = set()
    for name in architectures:
        if match := re.fullmatch(r"(sm|compute)_(\d+)(\d)([af]?)", name):
            built, exact = (int(match[2]), int(match[3])), match[4] == "a"
            if match[1] == "compute":
                found.add(
                    "ptx" if built == capability or (built < capability and not exact) else "none"
                )
            else:
                later = built[0] == capability[0] and built < capability and capability not in TEGRA
                found.add("binary" if built == capability or (later and not exact) else "none")
    return "binary" if "binary" in found else "ptx" if "ptx" in found else "none" if found else None


def capabilities(facts: Facts) -> list[Capability]:
    gpus = known_or(facts.machine.gpus, ())
    return [found for gpu in gpus if gpu.visible and (found := known_or(gpu.capability, None))]


def driver_major(facts: Facts) -> int | None:
    gpus = known_or(facts.machine.gpus, ())
    return major(known_or(gpus[0].driver_cuda, None)) if gpus else None


def best_major(facts: Facts) -> int:
    """The newest CUDA that both driver and card run. Driver 580 offers 13 even to cards that 13 dropped."""
    oldest = min(capabilities(facts), default=(7, 5))
    return min(driver_major(facts) or 12, 11 if oldest < (5, 0) else 12 if oldest < (7, 5) else 13)


def is_jetson(facts: Facts) -> bool:
    return any(capability in TEGRA for capability in capabilities(facts))


def install(facts: Facts, library: str, text: str) -> Remedy:
    """How to give a library a CUDA build for this driver and card."""
    if is_jetson(facts):
        return Remedy("Install NVIDIA's build for your JetPack. The usual builds do not run on it.")
    remedy: Remedy | None = ask_library(library, "cuda_install", facts, best_major(facts))
    if remedy is None:
        return Remedy(text)
    return Remedy(f"{text} {remedy.text}".strip(), commands=remedy.commands)


def replacing(facts: Facts, pattern: str, wanted: str) -> Remedy:
    """Remove the packages that match a pattern, and install another."""
    names = [p.name for p in facts.python.packages if re.fullmatch(pattern, p.name)]
    return Remedy("", commands=facts.install(wanted, remove=names))
