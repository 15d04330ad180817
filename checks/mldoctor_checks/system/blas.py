"""The library that does matrix multiplications, and the kernel that it runs."""

import os
import re
from collections.abc import Iterator, Sequence

from packaging.version import Version

from mldoctor import (
    Experiment,
    Facts,
    Finding,
    ProbeResult,
    Remedy,
    Skip,
    Unknown,
    check,
    known,
    known_or,
)

from ..common import (
    LIBRARIES,
    WATCHED_PROGRAM,
    cannot_pass_if,
    listed,
    parse_version,
    settings,
    working_blas,
)

MATMULS = {
    name: library.blas_benchmarks for name, library in LIBRARIES.items() if library.blas_benchmarks
}
USERS = tuple(MATMULS)
MATMULS[WATCHED_PROGRAM] = ()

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
LAST_MKL_WITH_DEBUG_TYPE = Version("2020.0")  # danieldk.eu/Posts/2020-08-31-MKL-Zen.html


def cpu_level(facts: Facts) -> int:
    if facts.python.emulator:
        raise Skip(f"{facts.python.emulator} decides which instructions this Python sees")
    have = set(known(facts.machine.cpu.instructions))
    if {"avx512f", "avx512vl"} <= have:
        return 3
    return 2 if {"avx2", "fma"} <= have else int("avx" in have)


def users(facts: Facts, *vendors: str) -> list[ProbeResult]:
    """The frameworks that use one of these libraries. Skips the check if no BLAS could be seen."""
    probes = [facts.probes[name] for name in MATMULS if name in facts.probes]
    seen = [probe for probe in probes if not isinstance(probe.blas, Unknown | None)]
    if not seen:
        known(facts.probe("numpy").blas)
        raise Skip("no framework reports its BLAS")
    return [probe for probe in seen if described(probe)[0] in vendors]


def described(probe: ProbeResult) -> tuple[str, str | None, str, str]:
    """Vendor, version, kernel and path."""
    linked = known_or(probe.blas, None)
    if linked is None:
        return "", None, "", ""
    blas = working_blas(probe) or linked
    return blas.vendor, blas.version, blas.kernel or "", linked.path or ""


def unidentified(facts: Facts) -> str | None:
    """Why some framework's BLAS cannot be judged."""
    for probe in (facts.probes[name] for name in MATMULS if name in facts.probes):
        if isinstance(probe.blas, Unknown):
            return f"{probe.title}: {probe.blas.reason}"
        if probe.blas and working_blas(probe) is None:
            return f"{probe.title} uses FlexiBLAS, and the library behind it was not found"
    return None


def matmuls(probes: list[ProbeResult]) -> tuple[str, ...]:
    return tuple(benchmark for probe in probes for benchmark in MATMULS[probe.name])


def switch_to_openblas(facts: Facts, probes: list[ProbeResult]) -> Remedy:
    """The install that gives these frameworks a current OpenBLAS, by where theirs came from."""
    path, python = described(probes[0])[3], facts.python
    wheel = ".libs" in path or ".dylibs" in path or not path
    debian = path.startswith("/usr/lib/") and "-linux-gnu" in path  # its alternatives pick it up
    if probes[0].name == WATCHED_PROGRAM and not debian:
        return Remedy(f"Link {probes[0].title} with a current OpenBLAS.")
    if debian:
        commands: tuple[str, ...] = ("sudo apt install libopenblas0-pthread",)
    elif python.conda and not wheel:
        commands = facts.install(*_openblas_specs(facts), using="conda")
    else:
        # A lower bound replaces a project's pin, where a bare name would keep it.
        is_managed = python.installer.project is not None
        bounds = (
            f">={p.version.partition('+')[0]}" if is_managed and p.version else "" for p in probes
        )
        specs = (probe.name + bound for probe, bound in zip(probes, bounds, strict=True))
        commands = facts.install(*specs, again=True)
    return Remedy("Install a build that uses a current OpenBLAS.", commands=commands)


def _openblas_specs(facts: Facts) -> tuple[str, ...]:
    """conda-forge chooses the BLAS through libblas. Anaconda's builds depend on blas instead."""
    installer = facts.python.installer
    if installer.conda_package("blas") and not installer.conda_package("libblas"):
        return ("blas=*=openblas",)
    return "libblas=*=*openblas", "libopenblas>=0.3.25"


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
    branch = variables.get("MKL_CBWR", "").upper().removeprefix("BRANCH=").partition(",")[0].strip()
    caps = {"MKL_CBWR": MKL_BRANCHES.get(branch)}
    if facts.machine.cpu.vendor == "intel":
        caps["MKL_ENABLE_INSTRUCTIONS"] = MKL_BRANCHES.get(
            variables.get("MKL_ENABLE_INSTRUCTIONS", "").upper()
        )
        if _obeys_debug_type(probe) and variables.get("MKL_DEBUG_CPU_TYPE") == "5":
            caps["MKL_DEBUG_CPU_TYPE"] = 2
    elif branch != "COMPATIBLE":  # the only branch that MKL honours on other makers' CPUs
        return {}
    return {name: cap for name, cap in caps.items() if cap is not None and cap < level}


def _obeys_debug_type(probe: ProbeResult) -> bool:
    version = parse_version(described(probe)[1])
    return version is not None and version <= LAST_MKL_WITH_DEBUG_TYPE


@check("blas.old-kernel", probes=USERS, slows="cpu")
@cannot_pass_if(unidentified)
def old_kernel(facts: Facts) -> Iterator[Finding]:
    """Finds an OpenBLAS that runs code meant for an older CPU.

    Before 0.3.25 it could fall back to its oldest kernel on a CPU newer than itself, and a build
    made for one CPU runs that CPU's kernel everywhere. AVX2 in place of AVX-512 is a warning only
    if it measures slow, because some CPUs gain little from the wider vectors, and only if no
    framework holds NumPy to its old release. Where one does, an upgrade would break it, and the
    remedy for a kernel below AVX2 is to force that one.
    """
    level = cpu_level(facts)
    needs = (text for package in facts.python.packages for text in package.requires)
    pinned = any(re.match(r"numpy\b[^;]*(<|~=|==)\s*1\.", text) for text in needs)
    openblas = users(facts, "openblas")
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


@check("blas.mkl-on-amd", probes=USERS, slows="cpu")
def mkl_on_amd(facts: Facts) -> Iterator[Finding]:
    """Finds MKL running its slower code on an AMD CPU.

    MKL picks its fastest kernels only on Intel CPUs. Up to 2020.0, MKL_DEBUG_CPU_TYPE=5 makes it
    use AVX2 anyway, and that is tried. Later versions ignore the variable and lose anything from
    nothing to half their speed, so they are a warning only if OpenBLAS is 1.3× faster:
    two good libraries can differ by less than that. MKL inside PyTorch is a note when PyTorch has a GPU to use.
    """
    mkl = users(facts, "mkl")
    if not mkl and facts.machine.cpu.vendor == "amd" and (reason := unidentified(facts)):
        raise Skip(reason)
    if not mkl or known(facts.machine.cpu.vendor) != "amd":
        return
    tricked = facts.variables.get("MKL_DEBUG_CPU_TYPE") == "5"
    old = [p for p in mkl if _obeys_debug_type(p) and not tricked and cpu_level(facts) >= 2]
    if old:
        yield Finding(
            "warning",
            f"MKL {described(old[0])[1]} in {listed(p.title for p in old)} does not use this AMD "
            "CPU's AVX2 instructions.",
            remedy=Remedy(
                "Make MKL use AVX2. This stops working in MKL 2020.1; OpenBLAS needs no such help.",
                set={"MKL_DEBUG_CPU_TYPE": "5"},
            ),
            experiment=Experiment(matmuls(old)),
        )
    shared = [probe for probe in mkl if probe not in old and probe.name != "torch"]
    built_in = [probe for probe in mkl if probe not in old and probe.name == "torch"]
    for group in filter(None, (shared, built_in)):
        probe = group[0]
        ignored = () if _obeys_debug_type(probe) else ("This version ignores MKL_DEBUG_CPU_TYPE.",)
        on_gpu = probe.gpu is not None and probe.gpu.visible != 0
        conditional = on_gpu or _threads_do_not_help(facts, probe)
        yield Finding(
            "note",
            f"{probe.title} uses MKL {described(probe)[1] or 'of unknown version'}, which runs its fastest "
            "code only on Intel CPUs. This CPU is AMD's.",
            ignored,
            _torch_without_mkl(facts, probe)
            if group is built_in
            else switch_to_openblas(facts, group),
            Experiment(
                matmuls(group), "note" if conditional else "warning", "yardstick", at_least=1.3
            ),
            background=group is built_in,  # as it is in every wheel for x86
        )


def _threads_do_not_help(facts: Facts, probe: ProbeResult) -> bool:
    """Then a yardstick on every core would show that, and nothing about the kernel."""
    measured = (known_or(facts.measurement(benchmark), None) for benchmark in matmuls([probe])[:1])
    scaling = next((measurement.scaling for measurement in measured if measurement), {})
    several = facts.machine.limits.usable_cores > 1 and len(scaling) > 1 and 1 in scaling
    return several and max(scaling.values()) < 1.25 * scaling[1]


def _torch_without_mkl(facts: Facts, probe: ProbeResult) -> Remedy:
    text = "MKL is built into this PyTorch. It does float32 matrix multiplication, but not convolution. "
    if probe.gpu and probe.gpu.build != "cpu" and probe.gpu.visible != 0:
        return Remedy(text + "Keep this build, and run large matrix multiplications on the GPU.")
    if facts.machine.system.name == "Windows":
        return Remedy(text + "There is no PyTorch with OpenBLAS for Windows.")
    specs = ("pytorch=*=cpu_generic*", "libblas=*=*openblas")
    installer = facts.python.installer
    if installer.conda_forge and installer.holder("torch"):
        text += "If your work is mostly matrix multiplication, use the build with OpenBLAS."
        return Remedy(text, commands=facts.install(*specs, using="conda"))
    return Remedy(
        text + "If your work is mostly matrix multiplication, make a conda environment with "
        f"conda-forge's OpenBLAS build, {specs[0]}. No wheel has one."
    )
