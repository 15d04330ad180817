"""MKL on an AMD CPU."""

from collections.abc import Iterator

from mldoctor import Experiment, Facts, Finding, ProbeResult, Remedy, Skip, check, known, known_or

from ..common import listed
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
    old = [p for p in mkl if obeys_debug_type(p) and not tricked and cpu_level(facts) >= 2]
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
        ignored = () if obeys_debug_type(probe) else ("This version ignores MKL_DEBUG_CPU_TYPE.",)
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
