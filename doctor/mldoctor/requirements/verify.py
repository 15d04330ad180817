"""Whether facts meet one requirement. What cannot be verified is not met."""

import re
from collections.abc import Callable

from ..gather.studies import has_hardware_for
from ..libraries.installed import library_with
from ..model.facts import Facts
from ..model.findings import Finding, Remedy
from ..model.gpu import Gpu
from ..model.record import Skip, known, known_or
from ..packages.need import Need
from ..report import words
from . import resources
from .installed import fits, verify_conda, verify_package
from .outcome import Extra, Outcome, Script
from .resources import size_outcome
from .suggestions import suggestion

OPTIMISED = ("openblas", "mkl", "accelerate", "blis")


def unmet(need: Need, facts: Facts, extra: Extra) -> Finding | None:
    try:
        outcome = VERIFIERS[need.kind](need, facts, extra)
    except Skip as skip:
        summary = f"{need.text} is required, and could not be verified: {skip}."
        return Finding("error", summary, remedy=Remedy("Fix that, or remove this requirement."))
    if outcome.met:
        return None
    remedy = Remedy(outcome.todo, commands=outcome.commands)
    if meant := suggestion(need, facts, extra):  # a command could install a stranger's package
        remedy = Remedy(f"Did you mean {meant}?")
    return Finding(
        "error", f"{need.text} is required, but mldoctor found {outcome.found}.", remedy=remedy
    )


def _python(need: Need, facts: Facts, extra: Extra) -> Outcome:
    assert need.versions is not None
    # As pip does, for 3.15.0rc1 too.
    release = ".".join(re.findall(r"\d+", facts.python.version)[:3])
    return Outcome(
        met=fits(release, need.versions),
        found=f"Python {facts.python.version}",
        todo="Use another Python.",
    )


def _gpus(facts: Facts) -> list[Gpu]:
    return [gpu for gpu in known(facts.machine.gpus) if gpu.visible]


def _no_gpu(facts: Facts) -> Outcome:
    if known(facts.machine.gpus):
        hider = facts.variables.get("CUDA_VISIBLE_DEVICES", "")
        return Outcome(
            met=False,
            found=f"only GPUs that CUDA_VISIBLE_DEVICES={hider} hides",
            todo="Unset it, or correct it.",
        )
    return Outcome(
        met=False,
        found="no GPU with a working driver",
        todo="Use a machine that has one; `mldoctor --only gpu` says more.",
    )


def _other_gpus(facts: Facts) -> int:
    """Those that only a framework can vouch for: ROCm, MPS, XPU, and NVIDIA's without NVML."""
    return max((known_or(p.gpu.visible, 0) for p in facts.probes.values() if p.gpu), default=0)


def _gpu(need: Need, facts: Facts, extra: Extra) -> Outcome:
    count = _other_gpus(facts) or len(_gpus(facts))
    # Among unlike GPUs, all that the variable may mean count as in sight.
    if "CUDA_VISIBLE_DEVICES" in facts.variables:
        count = min(count, facts.variables["CUDA_VISIBLE_DEVICES"].count(",") + 1)
    if need.holds_for(count) if need.operator else count:
        return Outcome(met=True, found="")
    if not count:
        return _no_gpu(facts)
    todo = "Give the job that many, and see that CUDA_VISIBLE_DEVICES names them."
    return Outcome(met=False, found=words.count(count, "GPU"), todo=todo)


def _cuda(need: Need, facts: Facts, extra: Extra) -> Outcome:
    if not _gpus(facts):
        return _no_gpu(facts)
    version = known(_gpus(facts)[0].driver_cuda)
    met = need.versions is None or fits(version, need.versions)
    return Outcome(met=met, found=f"a driver for CUDA {version}", todo="Update NVIDIA's driver.")


def _nvidia_driver(need: Need, facts: Facts, extra: Extra) -> Outcome:
    assert need.versions is not None
    if not (gpus := known(facts.machine.gpus)):
        return _no_gpu(facts)
    version = known(gpus[0].driver)
    return Outcome(
        met=fits(version, need.versions),
        found=f"NVIDIA driver {version}",
        todo="Install a driver that fits. In a container, that is the host's driver.",
    )


def _compute_capability(need: Need, facts: Facts, extra: Extra) -> Outcome:
    assert need.versions is not None
    if not _gpus(facts):
        return _no_gpu(facts)
    for gpu in _gpus(facts):
        capability = "{}.{}".format(*known(gpu.capability))
        if not fits(capability, need.versions):
            found = f"that the {gpu.name} has compute capability {capability}"
            return Outcome(met=False, found=found, todo="Use another GPU.")
    return Outcome(met=True, found="")


def _glibc(need: Need, facts: Facts, extra: Extra) -> Outcome:
    assert need.versions is not None
    system, todo = facts.machine.system, "Use a Linux system or a container image that has it."
    libc = known(system.libc)
    if libc is None or libc.name != "glibc":
        found = f"{libc.name} in its place" if libc else f"{system.name}, which has no glibc"
        return Outcome(met=False, found=found, todo=todo)
    if libc.version is None:
        raise Skip("glibc does not give its version")
    return Outcome(met=fits(libc.version, need.versions), found=f"glibc {libc.version}", todo=todo)


def _program(need: Need, facts: Facts, extra: Extra) -> Outcome:
    return Outcome(
        met=need.name in extra.programs,
        found="no such program",
        todo="Install it, or add its folder to PATH.",
    )


def _variable(need: Need, facts: Facts, extra: Extra) -> Outcome:
    return Outcome(
        met=extra.variables.get(need.name, False),
        found=f"that it is {'empty' if need.name in extra.variables else 'not set'}",
        todo="Give it a value, and export it.",
    )


def _gpu_memory(need: Need, facts: Facts, extra: Extra) -> Outcome:
    if not _gpus(facts):
        return _no_gpu(facts)
    if any(gpu.mig is True for gpu in _gpus(facts)):
        raise Skip("MIG splits the GPU, and NVML gives only the whole one's memory")
    least = min(known(gpu.memory_bytes) for gpu in _gpus(facts))
    return size_outcome(need, least, "Use a larger GPU.", " on the smallest visible GPU")


def _blas(need: Need, facts: Facts, extra: Extra) -> Outcome:
    probe = facts.probe(library_with("blas").name)
    blas = known(probe.blas)
    if blas and blas.vendor == "flexiblas" and not blas.backend:
        raise Skip(f"the library behind {probe.title}'s FlexiBLAS was not found")
    vendor = (blas.backend or blas).vendor if blas else "none"
    if vendor == "other":
        raise Skip(f"{probe.title}'s BLAS is not one that mldoctor knows")
    met = vendor in OPTIMISED if need.name == "optimized" else vendor == need.name
    return Outcome(
        met=met,
        found=f"that {probe.title}'s BLAS is {vendor}",
        todo="Install a build that has it. `mldoctor --only blas` may give the command.",
    )


def _cpu(need: Need, facts: Facts, extra: Extra) -> Outcome:
    flags = {flag.replace("_", "") for flag in known(facts.machine.cpu.instructions)}
    flags |= {"sse3"} if "ssse3" in flags else set()  # Linux calls it pni
    flags |= {"amx"} if "amxtile" in flags else set()
    model, wanted = known_or(facts.machine.cpu.model, "a CPU"), need.name.replace("_", "")
    if wanted in {flag.replace("_", "") for flag in facts.machine.cpu.unread_instructions} - flags:
        raise Skip("this system does not say whether the CPU has it")
    return Outcome(
        met=wanted in flags, found=f"{model}, which lacks it", todo="Use another machine."
    )


def _dtype(need: Need, facts: Facts, extra: Extra) -> Outcome:
    devices = [gpu.name for gpu in _gpus(facts)] or ["CPU"]
    if need.name in ("float32", "float64"):
        return Outcome(met=True, found="")
    for device in devices:
        native = has_hardware_for(facts, device, need.name)
        if native is None and (device, need.name) != ("CPU", "tf32"):
            raise Skip(f"what the {device} supports is not known")
        if not native:
            return Outcome(
                met=False,
                found=f"that the {device} has no native {need.name}",
                todo="Use float32, or newer hardware.",
            )
    return Outcome(met=True, found="")


def _import(need: Need, facts: Facts, extra: Extra) -> Outcome:
    error = extra.imports[need.name]
    if isinstance(error, Script):
        return Outcome(
            met=False,
            found=f"that the import would run {error.path} in place of the module {error.module}",
            todo="Rename that file.",
        )
    shown = facts.command(facts.python.executable, "-c", f"import {need.name}")
    return Outcome(
        met=error is None,
        found=f"that it does not import: {error}",
        todo="See the whole error with:",
        commands=(shown,),
    )


def _bench(need: Need, facts: Facts, extra: Extra) -> Outcome:
    facts.probe(need.name.partition(".")[0])
    measured = known(facts.measurement(need.name))
    found = f"{words.number(measured.rate)} {measured.unit}"
    return Outcome(
        met=need.holds_for(measured.rate), found=found, todo="Run `mldoctor` to learn why."
    )


VERIFIERS: dict[str, Callable[[Need, Facts, Extra], Outcome]] = {
    "package": verify_package,
    "conda": verify_conda,
    "python": _python,
    "gpu": _gpu,
    "gpus": _gpu,
    "cuda": _cuda,
    "gpu-memory": _gpu_memory,
    "nvidia-driver": _nvidia_driver,
    "compute-capability": _compute_capability,
    "cpus": resources.cpus,
    "memory": resources.memory,
    "shm": resources.shm,
    "disk": resources.disk,
    "open-files": resources.open_files,
    "glibc": _glibc,
    "program": _program,
    "variable": _variable,
    "blas": _blas,
    "cpu": _cpu,
    "dtype": _dtype,
    "import": _import,
    "bench": _bench,
}
