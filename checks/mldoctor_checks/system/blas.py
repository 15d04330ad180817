"""The library that does matrix multiplications, and the kernel that it runs."""

import os
import re
from collections.abc import Iterator, Sequence

from mldoctor import Experiment, Facts, Finding, ProbeResult, Remedy, check, known

from ..common import cannot_pass_if, listed, settings
from .linked import (
    USERS,
    cpu_level,
    described,
    matmuls,
    obeys_debug_type,
    switch_to_openblas,
    unidentified,
    users,
)
from .mkl import mkl_on_amd as mkl_on_amd

LEVELS = ("SSE", "AVX", "AVX2", "AVX-512")
# Kernel names from OpenBLAS's driver/others/dynamic.c, by the instructions that they use.
OPENBLAS_KERNELS = (
    "katmai coppermine northwood prescott banias atom core2 penryn dunnington nehalem athlon "
    "opteron opteron_sse3 barcelona nano bobcat",
    "sandybridge bulldozer piledriver steamroller",
    "haswell zen excavator",
    "skylakex cooperlake sapphirerapids",
)
# The values of MKL_CBWR and MKL_ENABLE_INSTRUCTIONS, from Intel's oneMKL developer guide.
MKL_BRANCHES = {
    **dict.fromkeys(["COMPATIBLE", "SSE2", "SSE3", "SSSE3", "SSE4_1", "SSE4_2"], 0),
    "AVX": 1,
    "AVX2": 2,
    "AVX2_E1": 2,
}


def openblas_level(probe: ProbeResult) -> int | None:
    kernel = described(probe)[2].lower()
    return next((n for n, names in enumerate(OPENBLAS_KERNELS) if kernel in names.split()), None)


@check("blas.unoptimised", probes=USERS, slows="cpu")
@cannot_pass_if(unidentified)
def unoptimised(facts: Facts) -> Iterator[Finding]:
    """Finds matrix multiplication that runs without an optimised BLAS.

    The reference BLAS, and NumPy's own fallback when it was built with none, use plain loops on
    one core and take tens of times as long. ATLAS, BLIS and other libraries are reported only if
    they measure slow. The fix is an install, so the cost is measured against OpenBLAS.
    """
    if slow := users(facts, "none", "reference"):
        vendor, _, _, path = described(slow[0])
        what = "no BLAS" if vendor == "none" else "the reference BLAS"
        yield Finding(
            "warning",
            f"{slow[0].title} uses {what}, not a library optimised for this CPU.",
            (f"It loads {path}.",) if path else (),
            switch_to_openblas(facts, slow),
            Experiment(matmuls(slow), method="yardstick"),
        )
    # What is built into a framework has no path, and cannot be swapped.
    rare = [probe for probe in users(facts, "atlas", "blis", "other") if described(probe)[3]]
    if rare and not facts.untimed:
        path = described(rare[0])[3]
        yield Finding(
            "note",
            f"{rare[0].title}'s BLAS, {os.path.basename(path)}, is slow on this CPU.",
            (f"It loads {path}.",),
            switch_to_openblas(facts, rare),
            Experiment(matmuls(rare)[:1], method="yardstick", at_least=1.5),
            symptom_of=matmuls(rare)[0],
        )


@check("blas.forced-kernel", probes=USERS, slows="cpu")
@cannot_pass_if(unidentified)
def forced_kernel(facts: Facts) -> Iterator[Finding]:
    """Finds a variable that limits the BLAS to older instructions than the CPU has.

    This covers OPENBLAS_CORETYPE, BLIS_ARCH_TYPE, MKL_CBWR, MKL_ENABLE_INSTRUCTIONS and
    MKL_DEBUG_CPU_TYPE, each only where its library is loaded. People set them to work round a
    faulty kernel or to get repeatable results, so the trial compares results too. If yours is
    deliberate, pass it to --keep.
    """
    variables, level = facts.variables, cpu_level(facts)

    def held(
        names: Sequence[str], library: str, to: int | None, probes: list[ProbeResult]
    ) -> Finding:
        limit = "one kernel" if to is None else f"{LEVELS[to]}, and this CPU has {LEVELS[level]}"
        return Finding(
            "note" if to is None else "warning",
            f"{settings(facts, names[:1])} limits {library} to {limit}.",
            tuple(
                f"{probe.title} runs its {kernel} kernel."
                for probe in probes
                if (kernel := described(probe)[2])
            ),
            Remedy(f"Let {library} choose its kernel.", unset=tuple(names)),
            Experiment(matmuls(probes)),
        )

    openblas = users(facts, "openblas")
    if openblas and variables.get("OPENBLAS_CORETYPE"):
        to = openblas_level(openblas[0])
        if to is None or to < level:
            # The cache size was chosen for the forced kernel, so it goes with it.
            names = [
                name for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE") if name in variables
            ]
            yield held(names, "OpenBLAS", to, openblas)
    if (blis := users(facts, "blis")) and "BLIS_ARCH_TYPE" in variables:
        yield held(["BLIS_ARCH_TYPE"], "BLIS", None, blis)
    if (mkl := users(facts, "mkl")) and (caps := _mkl_caps(facts, mkl[0], level)):
        yield held(sorted(caps, key=caps.__getitem__), "MKL", min(caps.values()), mkl)


def _mkl_caps(facts: Facts, probe: ProbeResult, level: int) -> dict[str, int]:
    variables = facts.variables
    # MKL ignores a branch that is not in capitals.
    branch = variables.get("MKL_CBWR", "").removeprefix("BRANCH=").partition(",")[0].strip()
    caps = {"MKL_CBWR": MKL_BRANCHES.get(branch)}
    if facts.machine.cpu.vendor == "intel":
        caps["MKL_ENABLE_INSTRUCTIONS"] = MKL_BRANCHES.get(
            variables.get("MKL_ENABLE_INSTRUCTIONS", "").upper()
        )
        if obeys_debug_type(probe) and variables.get("MKL_DEBUG_CPU_TYPE") == "5":
            caps["MKL_DEBUG_CPU_TYPE"] = 2
    elif branch != "COMPATIBLE":  # the only branch that MKL honours on other makers' CPUs
        return {}
    return {name: cap for name, cap in caps.items() if cap is not None and cap < level}


def _runs_untuned_kernel(facts: Facts, probe: ProbeResult) -> bool:
    """Whether OpenBLAS was built for no CPU, or fell back to Arm's baseline (dynamic_arm64.c)."""
    kernel, instructions = described(probe)[2].lower(), known(facts.machine.cpu.instructions)
    if kernel == "armv8":
        is_newer_cpu = "asimddp" in instructions  # from Armv8.2
        return is_newer_cpu and not facts.variables.get("OPENBLAS_CORETYPE")
    return kernel == "generic" and bool(instructions)


@check("blas.old-kernel", probes=USERS, slows="cpu")
@cannot_pass_if(unidentified)
def old_kernel(facts: Facts) -> Iterator[Finding]:
    """Finds an OpenBLAS that runs code meant for an older CPU.

    Before 0.3.25 it could fall back to its oldest kernel on a CPU newer than itself, and a build
    made for one CPU runs that CPU's kernel everywhere. AVX2 in place of AVX-512 is a warning only
    if it measures slow, because some CPUs gain little from the wider vectors, and only if no
    framework holds NumPy to its old release. Where one does, an upgrade would break it, and the
    remedy for a kernel below AVX2 is to force that one. The generic kernel is plain C, and is a warning.
    Arm's baseline kernel on a newer Arm CPU is a warning only if it measures slow.
    """
    level = cpu_level(facts)
    needs = (text for package in facts.python.packages for text in package.requires)
    pinned = any(re.match(r"numpy\b[^;]*(<|~=|==)\s*1\.", text) for text in needs)
    openblas = users(facts, "openblas")
    if untuned := [probe for probe in openblas if _runs_untuned_kernel(facts, probe)]:
        _, version, kernel, _ = described(untuned[0])
        yield Finding(
            "warning" if kernel.lower() == "generic" else "note",
            f"{untuned[0].title}'s OpenBLAS {version or 'build'} runs its {kernel} kernel, "
            "which is not tuned for this CPU.",
            remedy=switch_to_openblas(facts, untuned),
            experiment=Experiment(matmuls(untuned), method="yardstick", at_least=1.3),
        )
    for probe in openblas:
        _, version, kernel, _ = described(probe)
        runs = openblas_level(probe)
        if runs is not None and runs < level and not facts.variables.get("OPENBLAS_CORETYPE"):
            alike = [other for other in openblas if openblas_level(other) == runs]
            others = [other.title for other in alike[1:]]
            remedy = switch_to_openblas(facts, alike)
            experiment = Experiment(matmuls(alike), "note" if pinned else "warning", "yardstick")
            if pinned and runs < 2 <= level:
                text = "A framework needs this NumPy release, so choose the AVX2 kernel by hand."
                remedy = Remedy(text, set={"OPENBLAS_CORETYPE": "Haswell"})
                experiment = Experiment(matmuls(alike))
            yield Finding(
                "warning" if runs < 2 <= level else "note",
                f"{probe.title}'s OpenBLAS {version or 'build'} runs its {kernel} kernel "
                f"({LEVELS[runs]}), and this CPU has {LEVELS[level]}.",
                (f"The same is true of {listed(others)}.",) if others else (),
                remedy=remedy,
                experiment=experiment,
            )
            return
