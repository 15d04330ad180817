"""MKL on an AMD CPU."""

from collections.abc import Iterator

from mldoctor import (
    Experiment,
    Facts,
    Finding,
    PreloadLibrary,
    ProbeResult,
    Remedy,
    Skip,
    check,
    known,
    known_or,
)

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

# MKL calls the first function to ask whether the CPU is Intel's. From 2025 it calls the second,
# which returns a pointer to the first. MKL still reads the CPU's real instruction sets.
AS_INTEL = PreloadLibrary(
    "libmkl_as_intel.so",
    "int mkl_serv_intel_cpu_true(void) { return 1; } "
    "void *mkl_serv_get_cpu_true(void) { return mkl_serv_intel_cpu_true; }",
)
PRELOAD_ADVICE = (
    "a small library that makes MKL use its code for Intel CPUs. Intel does not support this. "
    "To keep it for one environment, add the export line to that environment's bin/activate, or "
    "with conda to a .sh file in its etc/conda/activate.d. To undo it, remove that line and open "
    "a new shell."
)
TORCH_WITH_OPENBLAS = ("pytorch=*=cpu_generic*", "libblas=*=*openblas")


@check("blas.mkl-on-amd", probes=USERS, slows="cpu")
def mkl_on_amd(facts: Facts) -> Iterator[Finding]:
    """Finds MKL running its slower code on an AMD CPU.

    MKL picks its fastest kernels only on Intel CPUs. Up to 2020.0, MKL_DEBUG_CPU_TYPE=5 makes it
    use AVX2 anyway, and that is tried. Later versions ignore the variable. On Linux, a preloaded
    library of two functions can tell them that the CPU is Intel's. Intel does not support that, so
    it is advised only after a trial shows a gain and the same results. Where it cannot be tried,
    MKL is a warning only if OpenBLAS is 1.3× faster: two good libraries can differ by less than
    that. MKL inside PyTorch is a note when PyTorch has a GPU to use.
    """
    mkl = users(facts, "mkl")
    if not mkl and facts.machine.cpu.vendor == "amd" and (reason := unidentified(facts)):
        raise Skip(reason)
    if not mkl or known(facts.machine.cpu.vendor) != "amd":
        return
    mkl = [probe for probe in mkl if not _is_cured(facts, probe)]
    old = [probe for probe in mkl if obeys_debug_type(probe) and cpu_level(facts) >= 2]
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
    if shared := [probe for probe in mkl if probe not in old and probe.name != "torch"]:
        remedy = switch_to_openblas(facts, shared)
        yield _slower_code(facts, shared, remedy, remedy.commands if facts.python.conda else ())
    if built_in := [probe for probe in mkl if probe not in old and probe.name == "torch"]:
        remedy = _torch_without_mkl(facts, built_in[0])
        yield _slower_code(facts, built_in, remedy, remedy.commands)


def _is_cured(facts: Facts, probe: ProbeResult) -> bool:
    """Whether MKL runs its code for Intel CPUs. Only a shared MKL shows which kernel it loaded."""
    is_told = obeys_debug_type(probe) and facts.variables.get("MKL_DEBUG_CPU_TYPE") == "5"
    return is_told or AS_INTEL.name in probe.libraries or described(probe)[2] in ("avx2", "avx512")


def _slower_code(
    facts: Facts, group: list[ProbeResult], remedy: Remedy, conda_switch: tuple[str, ...]
) -> Finding:
    probe = group[0]
    summary = (
        f"{probe.title} uses MKL {described(probe)[1] or 'of unknown version'}, which runs its "
        "fastest code only on Intel CPUs. This CPU is AMD's."
    )
    on_gpu = probe.gpu is not None and probe.gpu.visible != 0
    background = probe.name == "torch"  # as it is in every wheel for x86
    workaround = None
    if _can_preload(facts):
        text = f"Build and preload {PRELOAD_ADVICE}"
        if conda_switch:
            text = (
                "The supported fix is to switch to OpenBLAS, with the command after the # below. "
                f"Or keep MKL, as was measured here: the other commands preload {PRELOAD_ADVICE}"
            )
        workaround = Finding(
            "note",
            summary,
            remedy=Remedy(text, preload=AS_INTEL, alternative=conda_switch),
            experiment=Experiment(matmuls([probe])[:1], "note" if on_gpu else "warning"),
            explains=matmuls(group[1:]),
            background=background,
        )
    conditional = on_gpu or _threads_do_not_help(facts, probe)
    return Finding(
        "note",
        summary,
        () if obeys_debug_type(probe) else ("This version ignores MKL_DEBUG_CPU_TYPE.",),
        remedy,
        Experiment(matmuls(group), "note" if conditional else "warning", "yardstick", at_least=1.3),
        background=background,
        workaround=workaround,
    )


def _can_preload(facts: Facts) -> bool:
    has_avx2 = "avx2" in known_or(facts.machine.cpu.instructions, ())
    return facts.machine.system.name == "Linux" and has_avx2 and not facts.python.emulator


def _threads_do_not_help(facts: Facts, probe: ProbeResult) -> bool:
    """Then a yardstick on every core would show that, and nothing about the kernel."""
    measured = (known_or(facts.measurement(benchmark), None) for benchmark in matmuls([probe])[:1])
    scaling = next((measurement.scaling for measurement in measured if measurement), {})
    several = facts.machine.limits.usable_cores > 1 and len(scaling) > 1 and 1 in scaling
    return several and max(scaling.values()) < 1.25 * scaling[1]


def _torch_without_mkl(facts: Facts, probe: ProbeResult) -> Remedy:
    """What there is apart from the preload."""
    text = "MKL is built into this PyTorch. "
    if probe.gpu and probe.gpu.build != "cpu" and probe.gpu.visible != 0:
        return Remedy(text + "Keep this build, and run large matrix multiplications on the GPU.")
    if facts.machine.system.name == "Windows":
        return Remedy(text + "Every build for Windows has it. Under WSL 2, mldoctor can try a fix.")
    installer = facts.python.installer
    if installer.conda_forge and installer.holder("torch"):
        text += (
            "Use the build with OpenBLAS. It has no GPU support, and small products can be slower."
        )
        return Remedy(text, commands=facts.install(*TORCH_WITH_OPENBLAS, using="conda"))
    if _can_preload(facts) and (facts.untimed or facts.job):
        return Remedy(text + "Run `mldoctor` on an idle machine: it tries a fix for this build.")
    return Remedy(
        text + "Every wheel for x86 has it. Only conda-forge has a build with OpenBLAS, which has "
        "no GPU support and can be slower on small products."
    )
