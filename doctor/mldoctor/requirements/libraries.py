"""Finds the libraries that requirements ask for, by name or through other packages."""

import re
from collections.abc import Iterator, Sequence

from packaging.utils import canonicalize_name

from ..libraries.installed import is_core
from ..model.plugin import Probe
from ..packages.need import Need
from ..process.pool import WorkerPool
from ..process.worker import Worker

# Parsing every line of every package's metadata would take longer than the checks.
NAME_AND_EXTRAS = re.compile(r"([\w.-]*)\s*(?:\[(.*?)\])?")
FOR_EXTRA = re.compile(r"""\bextra\s*==\s*["']([^"']+)""")

NameAndExtra = tuple[str, str]  # a distribution, and one of its extras or ""


def required_libraries(
    needs: Sequence[Need], probes: Sequence[Probe], pool: WorkerPool, worker: Worker
) -> list[Probe]:
    """The core libraries, the required ones, and those that a required package depends on."""
    if any(need.expand for need in needs):  # a lock file stands for the whole environment
        return list(probes)
    modules = {need.name.partition(".")[0] for need in needs if need.kind == "import"}
    imported = [probe for probe in probes if (probe.module or "").partition(".")[0] in modules]
    texts = [*modules, *(name for probe in imported for name in probe.distributions)]
    for need in needs:
        if need.package and not need.package.is_constraint:
            texts += map(str, (need.package.requirement, *need.package.extras_need))
        if need.conda:
            texts.append(need.conda.name)
    names = _with_dependencies(texts, pool, worker)
    return [
        probe
        for probe in probes
        if is_core(probe.name) or names.intersection([*probe.distributions, probe.name])
    ]


def _with_dependencies(texts: list[str], pool: WorkerPool, worker: Worker) -> set[str]:
    found: set[NameAndExtra] = set()
    while new := {wanted for text in texts for wanted in _wanted_by(text)} - found:
        found |= new
        names = sorted({name for name, _ in new})
        requires = pool.call(worker, "interpreter.py", "requirements_with_extras", names)
        texts = [
            text
            for name, extra in new
            for text in requires.get(name, ())
            if extra in {canonicalize_name(one) for one in FOR_EXTRA.findall(text) or [""]}
        ]
    return {name for name, _ in found}


def _wanted_by(requirement: str) -> Iterator[NameAndExtra]:
    name, extras = NAME_AND_EXTRAS.findall(requirement)[0]
    for extra in ("", *extras.split(",")):
        yield canonicalize_name(name), canonicalize_name(extra.strip())
