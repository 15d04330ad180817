"""Decides whether a library is worth the time that importing or measuring it takes."""

import re
from collections.abc import Iterable, Sequence

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from ..libraries.installed import installed_libraries, is_core
from ..model.facts import Facts
from ..model.library import Library
from ..model.plugin import Probe
from ..model.record import known_or
from ..model.target import ProbeFailure

# Wheels for other systems have the same tags whether they were published or built on the spot.
PUBLISHED = re.compile("manylinux|musllinux")


def is_on_demand(probe: Probe) -> bool:
    library = installed_libraries().get(probe.name)
    return library is not None and library.import_if is not None


def optional_imports(probes: Sequence[Probe]) -> dict[str, list[str]]:
    """By library, the modules that its worker need not load, since other workers examine them."""
    libraries = installed_libraries()
    modules = {p.name: p.module for p in probes if p.module}
    return {
        name: [modules[other] for other in libraries[name].imports_without if other in modules]
        for name in modules
        if name in libraries
    }


def without_blas(probes: Iterable[Probe]) -> set[str]:
    """The libraries that time no matrix multiplication, or do it with kernels of their own."""
    libraries = installed_libraries()
    return {
        probe.name
        for probe in probes
        if probe.name in libraries
        and not is_core(probe.name)  # these have been imported already
        and (
            "own-kernels" in libraries[probe.name].roles
            or not any(b.peak_share or b.kind in ("blas", "matmul") for b in probe.benchmarks)
        )
    }


def worth_importing(probes: Iterable[Probe], facts: Facts, variables: Iterable[str]) -> list[Probe]:
    """`variables` are the names of all that the target has."""
    names, doubtful = list(variables), at_odds(facts)
    return [
        probe
        for probe in probes
        if any(name.startswith(probe.variables) for name in names)
        or doubtful.intersection(probe.distributions)
        or _has_a_reason(installed_libraries()[probe.name], facts)
    ]


def worth_measuring(probes: Iterable[Probe], variables: Iterable[str]) -> list[Probe]:
    """Without those that must load a compiler first, unless they read a variable that is set."""
    names, libraries = list(variables), installed_libraries()
    slow = {name for name, library in libraries.items() if library.slow_to_measure}
    return [
        probe
        for probe in probes
        if probe.name not in slow or any(name.startswith(probe.variables) for name in names)
    ]


def not_needed(probe: Probe, facts: Facts, *, imports: bool) -> ProbeFailure:
    version = next(filter(None, map(facts.version, probe.distributions)), "it")
    reason = f"{version} was not imported, as its metadata shows no problem"
    if imports:
        reason = f"{version} imports, and nothing called for a closer look (--deep takes one)"
    return ProbeFailure(probe.title, "not-needed", reason, probe.module, probe.distributions)


def _has_a_reason(library: Library, facts: Facts) -> bool:
    reasons, pool = library.import_if, library.pool
    assert reasons
    packages = [p for p in facts.python.packages if p.name in library.probe.distributions]
    return bool(
        not packages  # so there is no metadata to go by
        or facts.python.free_threaded  # any import may turn the GIL on
        or (pool and not pool.fits_quota and facts.machine.limits.throttling_quota)
        or (reasons.other_build and not all(PUBLISHED.search(p.tag) for p in packages))
        or (reasons.gpu and any(gpu.visible for gpu in known_or(facts.machine.gpus, ())))
        or any(map(facts.version, reasons.installed))
    )


def at_odds(facts: Facts) -> set[str]:
    """Distributions whose requirement is not met, or that pin a package from another index."""
    found = set()
    for owner, needed in facts.requirements():
        have = facts.version(canonicalize_name(needed.name))
        if have is None:
            continue
        try:
            fits = needed.specifier.contains(have, prereleases=True)
        except InvalidVersion:
            fits = False
        # A label such as +cpu names the build, and packages that pin it must have the same.
        labels = {(version or "").partition("+")[2] for version in (have, facts.version(owner))}
        is_pinned = any(bound.operator == "==" for bound in needed.specifier)
        if not fits or (is_pinned and len(labels) > 1):
            found.add(owner)
    return found
