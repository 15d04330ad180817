"""Whether facts meet one requirement. What cannot be verified is not met."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from ..gather.studies import has_hardware_for
from ..libraries.installed import library_with
from ..model.facts import Facts
from ..model.findings import Finding, Remedy
from ..model.foreign import foreign
from ..model.gpu import Gpu
from ..model.record import Record, Skip, Unknown, known, known_or
from ..packages.need import Need
from ..report import words

OPTIMISED = ("openblas", "mkl", "accelerate", "blis")


class Extra(Record, frozen=True, kw_only=True):
    """What is looked up only because a requirement asks."""

    imports: Mapping[str, str | None]  # the error, or None for a module that imports
    free_disk_bytes: int | Unknown
    # What each package that is wanted with an extra requires.
    requires: Mapping[str, Sequence[str]] | Unknown = Unknown("its metadata was not read")


class Outcome(Record, frozen=True, kw_only=True):
    met: bool
    found: str
    todo: str = ""
    commands: tuple[str, ...] = ()


def unmet(need: Need, facts: Facts, extra: Extra) -> Finding | None:
    try:
        outcome = VERIFIERS[need.kind](need, facts, extra)
    except Skip as skip:
        summary = f"{need.text} is required, and could not be verified: {skip}."
        return Finding("error", summary, remedy=Remedy("Fix that, or remove this requirement."))
    if outcome.met:
        return None
    remedy = Remedy(outcome.todo, commands=outcome.commands)
    return Finding(
        "error", f"{need.text} is required, but mldoctor found {outcome.found}.", remedy=remedy
    )


def _fits(version: str, wanted: SpecifierSet) -> bool:
    """As pip judges what is installed: a pre-release counts, and +cpu is ignored unless it is asked for."""
    try:
        return not wanted or wanted.contains(version, prereleases=True)
    except InvalidVersion:
        return False


def _package(need: Need, facts: Facts, extra: Extra) -> Outcome:
    target = need.package
    assert target
    wanted = target.requirement
    installed = facts.version(canonicalize_name(wanted.name))
    if need.only_if_installed and installed is None:
        return Outcome(met=True, found="")
    try:
        found = _shortfall(wanted, target.extras_need, facts, extra)
    except Skip:
        if need.private:
            raise Skip("its marker or its extras cannot be judged") from None
        raise
    if found is None:
        return Outcome(met=True, found="")
    if need.private:
        found = "no installed package that fits"
    elif target.linked and installed and not _fits(installed, wanted.specifier):
        found += ", which is not the version of the linked file"
    return _to_install(need, found, facts)


def _to_install(need: Need, found: str, facts: Facts) -> Outcome:
    todo, commands = need.how_to_install.steps(facts)
    return Outcome(met=False, found=found, todo=todo, commands=commands)


def _conda(need: Need, facts: Facts, extra: Extra) -> Outcome:
    """A distribution that conda does not hold decides, since pip may have replaced conda's."""
    wanted, installer = need.conda, facts.python.installer
    assert wanted
    name = canonicalize_name(wanted.name)
    version = facts.python.version if name == "python" else facts.version(name)
    record = installer.conda_package(wanted.name)
    if record and (version is None or name == "python" or installer.holder(name)):
        if wanted.fits_version(record.version) and wanted.fits_build(record.build):
            return Outcome(met=True, found="")
        return _to_install(need, f"{record.name} {record.version} {record.build}", facts)
    if version is None and not facts.python.conda:
        raise Skip(f"no Python package is named {wanted.name}, and this is no conda environment")
    if version is None:
        return _to_install(need, f"no {wanted.name}", facts)
    if wanted.build != "*":
        return _to_install(need, f"{name} {version}, which is not a conda build", facts)
    if wanted.fits_version(version):
        return Outcome(met=True, found="")
    return _to_install(need, f"{name} {version}", facts)


def _shortfall(
    wanted: Requirement, extras_need: Iterable[Requirement], facts: Facts, extra: Extra
) -> str | None:
    """What was found in place of a package, or of one that its extras add. None if all are there."""
    if not _applies(wanted, "", facts):
        return None
    if found := _mismatch(wanted, facts):
        return found
    seen: set[tuple[str, str]] = set()
    waiting = [added for added in extras_need if _applies(added, "", facts)]
    waiting += _added_by_extras(wanted, seen, facts, extra)
    for added in waiting:  # the list grows, since an extra can ask for another package's extra
        if found := _mismatch(added, facts):
            return f"{found}, and an extra needs {added.name}{added.specifier}"
        waiting += _added_by_extras(added, seen, facts, extra)
    return None


def _applies(wanted: Requirement, chosen_extra: str, facts: Facts) -> bool:
    try:
        return not wanted.marker or wanted.marker.evaluate({**facts.markers, "extra": chosen_extra})
    except (UndefinedComparison, UndefinedEnvironmentName, InvalidVersion, KeyError) as error:
        raise Skip(f"its marker cannot be judged ({foreign(error)})") from None


def _mismatch(wanted: Requirement, facts: Facts) -> str | None:
    version = facts.version(canonicalize_name(wanted.name))
    if version is None:
        return f"no {wanted.name}"
    if not _fits(version, wanted.specifier):
        return f"{wanted.name} {version or 'of unknown version'}"
    return None


def _added_by_extras(
    wanted: Requirement, seen: set[tuple[str, str]], facts: Facts, extra: Extra
) -> Iterator[Requirement]:
    """What the installed package's metadata adds for each extra that is not yet in `seen`."""
    name = canonicalize_name(wanted.name)
    for chosen in sorted(map(canonicalize_name, wanted.extras)):
        if (name, chosen) in seen:
            continue
        seen.add((name, chosen))
        if (texts := known(extra.requires).get(name)) is None:
            raise Skip(f"the metadata of {name} cannot be read")
        for text in texts:
            if "extra" not in (marker := text.partition(";")[2]):
                continue
            try:
                added = Requirement(text)
            except InvalidRequirement:
                if chosen in canonicalize_name(marker):
                    raise Skip(f"the metadata of {name}[{chosen}] is not valid") from None
                continue
            if _applies(added, chosen, facts):
                yield added


def _python(need: Need, facts: Facts, extra: Extra) -> Outcome:
    assert need.versions is not None
    # As pip does, for 3.15.0rc1 too.
    release = ".".join(re.findall(r"\d+", facts.python.version)[:3])
    return Outcome(
        met=_fits(release, need.versions),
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
    met = need.versions is None or _fits(version, need.versions)
    return Outcome(met=met, found=f"a driver for CUDA {version}", todo="Update NVIDIA's driver.")


def _amount(need: Need, found: float, todo: str, what: str = "") -> Outcome:
    shown = f"{found / 1e9:,.2f} GB ({found / 2**30:,.2f} GiB)"
    return Outcome(met=need.holds_for(found), found=shown + what, todo=todo)


def _gpu_memory(need: Need, facts: Facts, extra: Extra) -> Outcome:
    if not _gpus(facts):
        return _no_gpu(facts)
    if any(gpu.mig is True for gpu in _gpus(facts)):
        raise Skip("MIG splits the GPU, and NVML gives only the whole one's memory")
    least = min(known(gpu.memory_bytes) for gpu in _gpus(facts))
    return _amount(need, least, "Use a larger GPU.", " on the smallest visible GPU")


def _cpus(need: Need, facts: Facts, extra: Extra) -> Outcome:
    limits = facts.machine.limits
    known(limits.quota_cpus)
    usable = limits.throttling_quota or limits.cpus
    why = " usable under a quota" if limits.throttling_quota else " usable"
    return Outcome(
        met=need.holds_for(usable), found=f"{usable:.3g}{why}", todo="Give the job more CPUs."
    )


def _memory(need: Need, facts: Facts, extra: Extra) -> Outcome:
    total, limit = known(facts.machine.memory.total_bytes), known(facts.machine.memory.limit_bytes)
    usable = min(total, limit or total)
    return _amount(
        need, usable, "Give the job more memory.", " under a limit" if usable < total else ""
    )


def _shm(need: Need, facts: Facts, extra: Extra) -> Outcome:
    return _amount(
        need,
        known(facts.machine.memory.shared_bytes),
        "Start the container with a larger --shm-size.",
    )


def _disk(need: Need, facts: Facts, extra: Extra) -> Outcome:
    return _amount(
        need, known(extra.free_disk_bytes), "Free some space.", " free in the working directory"
    )


def _blas(need: Need, facts: Facts, extra: Extra) -> Outcome:
    probe = facts.probe(library_with("blas").name)
    blas = known(probe.blas)
    vendor = blas.vendor if blas else "none"
    if blas and vendor == "flexiblas":
        vendor = next(
            (name for name in OPTIMISED if name in (blas.kernel or "").lower()), "reference"
        )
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
    "package": _package,
    "conda": _conda,
    "python": _python,
    "gpu": _gpu,
    "gpus": _gpu,
    "cuda": _cuda,
    "gpu-memory": _gpu_memory,
    "cpus": _cpus,
    "memory": _memory,
    "shm": _shm,
    "disk": _disk,
    "blas": _blas,
    "cpu": _cpu,
    "dtype": _dtype,
    "import": _import,
    "bench": _bench,
}
