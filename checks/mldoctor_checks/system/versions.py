"""Releases that are known to be slow at something. The rows are in each library's folder."""

import re
from collections.abc import Callable, Iterator

from packaging.specifiers import SpecifierSet

from mldoctor import Experiment, Facts, Finding, Remedy, check

from ..common import LIBRARIES, ask_library, parse_version

MANY_CORES = 8
CONDITIONS: dict[str, Callable[[Facts], bool]] = {
    "apple": lambda facts: (
        facts.machine.cpu.vendor == "apple" and facts.machine.system.name == "Darwin"
    ),
    "cores": lambda facts: facts.machine.limits.usable_cores > 1,
    "linux": lambda facts: facts.machine.system.name == "Linux",
    "quota": lambda facts: facts.machine.limits.throttling_quota is not None,
    "smt": lambda facts: facts.machine.limits.cpus > facts.machine.limits.cores >= MANY_CORES,
}
ROWS = [(name, row) for name, library in LIBRARIES.items() for row in library.regressions]
# The other rows need only a version, which is read without an import.
PROBED = sorted({name for name, row in ROWS if row.rewrite or row.flag or row.needs_probe})


@check("versions.regression", probes=PROBED)
def regression(facts: Facts) -> Iterator[Finding]:
    """Finds an installed release that has a known performance regression.

    Each row of the table has a range of versions, conditions and a public source. A regression costs
    time only if your code uses the slow feature, so it is a note. Where a benchmark can show one it is
    measured: Keras's `model.predict(x)` against `model(x)`, and JAX's loops. Of a watched job, only the
    frameworks that it loaded are judged.
    """
    for library, row in ROWS:
        versions = ((name, parse_version(facts.version(name))) for name in row.packages)
        affected = [(n, v) for n, v in versions if v and SpecifierSet(row.range).contains(v, True)]
        if not affected or not all(CONDITIONS[name](facts) for name in row.when):
            continue
        if row.applies and not ask_library(library, row.applies, facts):
            continue
        if facts.job and library not in facts.job.frameworks:
            continue
        remedy, experiment = Remedy(row.fix), None
        if row.rewrite:
            experiment = Experiment(row.rewrite, "note", "rewrite")
        if row.flag:
            variable, flag = row.flag
            flags = facts.variables.get(variable, "")
            if flag in flags.split():
                continue
            remedy = Remedy(row.fix, set={variable: f"{flags} {flag}".strip()})
            experiment = Experiment((row.benchmark,), "note")
        name, version = affected[0]
        is_unfixed = not re.search("<|==", row.range)
        summary = f"{name} {version} {row.effect}."
        yield Finding(
            "note", summary, (f"Source: {row.source}",), remedy, experiment, background=is_unfixed
        )
