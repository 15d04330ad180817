"""Wording and look-ups that several subjects share."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from packaging.version import InvalidVersion, Version

from mldoctor import Facts, Finding, ProbeResult, Remedy, Skip, installed_libraries, known_or

LIBRARIES = installed_libraries()
GPU_FRAMEWORKS = tuple(name for name, library in LIBRARIES.items() if "gpu" in library.roles)
COMPANIONS = tuple(name for name, library in LIBRARIES.items() if "companion" in library.roles)
WATCHED_PROGRAM = "job"  # the probe of the libraries of a watched program that is not in Python
# What these observe of a running job overrules what its settings only suggest.
OBSERVED = (
    "job.swapping",
    "job.throttled",
    "job.other-process",
    "job.pinned",
    "job.oversubscribed",
    "job.call-overhead",
    "job.pattern",
    "job.garbage-collection",
    "job.input",
    "job.gpu",
    "job.gil",
    "job.one-thread",
    "job.compute-bound",
)
# A slow interpreter slows these benchmarks of other libraries too.
BOUND_BY_PYTHON = tuple(
    library.probe.benchmark_id(benchmark)
    for library in LIBRARIES.values()
    for benchmark in library.probe.benchmarks
    if benchmark.kind == "python" and benchmark.per_cycle and library.probe.module
)

CheckFunction = Callable[[Facts], Iterator[Finding]]


def cannot_pass_if(
    blind_spot: Callable[[Facts], str | None],
) -> Callable[[CheckFunction], CheckFunction]:
    """Make a check that finds nothing count as skipped, when `blind_spot` gives a reason."""

    def decorate(judge: CheckFunction) -> CheckFunction:
        @functools.wraps(judge)
        def guarded(facts: Facts) -> Iterator[Finding]:
            findings = list(judge(facts))
            if not findings and (reason := blind_spot(facts)):
                raise Skip(reason)
            yield from findings

        return guarded

    return decorate


def has_role(library: str, role: str) -> bool:
    return library in LIBRARIES and role in LIBRARIES[library].roles


def ask_library(library: str, function: str, *arguments: Any) -> Any:
    """Call a function of a library's checks.py. None if it has no such function."""
    found = LIBRARIES[library].function(function) if library in LIBRARIES else None
    return found(*arguments) if found else None


class WorkingBlas(NamedTuple):
    vendor: str
    version: str | None = None
    kernel: str = ""
    path: str = ""  # of the library that the framework is linked with


def working_blas(probe: ProbeResult) -> WorkingBlas | None:
    """The library that does a framework's arithmetic, which for FlexiBLAS is its backend."""
    blas = known_or(probe.blas, None)
    path = (blas and blas.path) or ""
    if blas and blas.vendor == "flexiblas":
        if (blas.kernel or "").upper() in ("NETLIB", "__FALLBACK__"):
            return WorkingBlas("reference", path=path)
        blas = blas.backend
    return WorkingBlas(blas.vendor, blas.version, blas.kernel or "", path) if blas else None


def listed(items: Iterable[str]) -> str:
    *most, last = dict.fromkeys(items)
    return f"{', '.join(most)} and {last}" if most else last


def count(amount: float, noun: str) -> str:
    return f"{amount:.3g} {noun}{'' if amount <= 1 else 's'}"


def settings(facts: Facts, names: Iterable[str]) -> str:
    """With their values, where those were recorded."""
    return listed(f"{n}={facts.variables[n]}" if n in facts.variables else n for n in names)


def without_culprits(names: tuple[str, ...], what: str) -> Remedy:
    """Advise removing the variables that break something. A list keeps its other entries."""
    if lists := [name for name in names if re.fullmatch(r"\w*PATH|LD_PRELOAD|\w+_FLAGS", name)]:
        return Remedy(
            f"{what} works without {listed(names)}. Take only the entry that is at fault out of "
            f"{listed(lists)}, since your code may need the others."
        )
    return Remedy(f"Remove the variable. {what} works without it.", unset=names)


def leading_integer(text: str | None) -> int | None:
    """A number as C's atoi reads it, or None if there is none."""
    match = re.match(r"\s*[+-]?[0-9]{1,18}", text or "")
    return int(match.group()) if match else None


def parse_version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None


def neighbours(facts: Facts) -> str | None:
    """The other processes that kept a CPU busy throughout."""
    load = known_or(facts.machine.load, None)
    busy = [process for process in load.processes if process.cpus >= 0.4] if load else []
    return ", ".join(f"{process.name} (pid {process.pid})" for process in busy[:3]) or None


def gpu_users(facts: Facts, *builds: str) -> list[ProbeResult]:
    """The frameworks that were built for one of these kinds of device."""
    return [probe for probe in facts.probes.values() if probe.gpu and probe.gpu.build in builds]


def uses_gpu(facts: Facts, library: str) -> bool:
    if facts.job and facts.job.on_gpu is False:
        return False
    probe = facts.probes.get(library)
    if probe and probe.gpu:
        return probe.gpu.visible != 0
    return bool(known_or(facts.machine.gpus, ()))


def installed_matching(facts: Facts, pattern: str | None) -> list[str]:
    return [p.name for p in facts.python.packages if pattern and re.fullmatch(pattern, p.name)]


def install_in_place_of(facts: Facts, specs: list[str], old: list[str]) -> tuple[str, ...]:
    """Remove nothing until the new packages are there, and then put back the files that they shared."""
    first, then = facts.install(*specs), facts.install(*specs, remove=old)
    if first == then:
        return first
    if facts.machine.system.name == "Windows":  # Windows PowerShell has no &&
        return (*first, *then)
    return (" && ".join([*first, *then]),)
