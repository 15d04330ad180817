"""The changes that might make a watched job faster, the likeliest first."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from ..environments.variables import changes_the_result, is_protected, is_recorded, is_thread_count
from ..libraries.installed import installed_libraries
from ..model.environment import (
    PRELOAD_VARIABLE,
    Changes,
    PreloadLibrary,
    RunAtStart,
    SetVariable,
    UnsetVariable,
    merged,
    names_of,
)
from ..model.facts import Facts
from ..model.job import Job
from ..model.record import known_or
from ..model.report import Report

# Those of one kind may share a run. A switch is kept or dropped whole.
CandidateKind = Literal["fix", "switch", "threads", "guess"]
Candidates = dict[Changes, CandidateKind]
LEAST_WAITING_CPUS = 0.1


def candidates(report: Report, switches: Iterable[Changes]) -> Candidates:
    """List the changes to try, without those that are already in effect."""
    facts = report.facts
    assert facts.job
    plausible: dict[CandidateKind, Iterable[Changes]] = {
        "fix": (finding.changes for finding in report.findings),
        "switch": switches,
        "threads": _thread_counts(facts, facts.job),
        "guess": (*_ways_to_wait(facts, facts.job), *_removals(facts)),
    }
    found = {_what_differs(each, facts): kind for kind in plausible for each in plausible[kind]}
    kept = set(facts.kept)
    return {each: kind for each, kind in found.items() if each and not variables_in(each) & kept}


def variables_in(changes: Changes) -> set[str]:
    """Name the variables that the changes set or unset."""
    through = {PreloadLibrary: PRELOAD_VARIABLE, RunAtStart: "PYTHONPATH"}
    return {through.get(type(change), change.name) for change in changes}


def _what_differs(changes: Changes, facts: Facts) -> Changes:
    already = {SetVariable(name, value) for name, value in facts.variables.items()}
    already_unset = {UnsetVariable(name) for name in names_of(changes) - facts.variables.keys()}
    return merged(change for change in changes if change not in already | already_unset)


def _thread_counts(facts: Facts, job: Job) -> Iterator[Changes]:
    """All the cores, half of them, and one."""
    names = list(filter(is_thread_count, facts.variables))
    for name, library in installed_libraries().items():
        if name in job.frameworks:
            names += [variable for variable, role in library.variables.items() if role == "threads"]
    unseen = not job.timeline or facts.machine.system.name == "Darwin"
    if unseen or job.shape.pooled_processes or _has_loaded(job, "blas|mkl|blis|omp"):
        names.append("OMP_NUM_THREADS")
    as_is = {probe.pool.threads for probe in facts.probes.values() if probe.pool}
    if not as_is and known_or(job.steady, None):
        as_is = {round(job.shape.threads)}
    cores = facts.machine.limits.usable_cores
    for threads in sorted({cores, max(cores // 2, 1), 1}, reverse=True):
        if {threads} != as_is:
            yield tuple(SetVariable(name, str(threads)) for name in names if name not in facts.kept)


def _ways_to_wait(facts: Facts, job: Job) -> Iterator[Changes]:
    """Let idle threads sleep in place of spinning."""
    if not _spinning_may_cost(facts, job):
        return
    if _has_loaded(job, "omp") and facts.variables.get("OMP_WAIT_POLICY", "").upper() != "PASSIVE":
        yield (SetVariable("OMP_WAIT_POLICY", "PASSIVE"),)
    if _has_loaded(job, "openblas") and "OPENBLAS_THREAD_TIMEOUT" not in facts.variables:
        yield (SetVariable("OPENBLAS_THREAD_TIMEOUT", "1"),)


def _spinning_may_cost(facts: Facts, job: Job) -> bool:
    """False if every thread was seen to have a core of its own, with no quota to use up."""
    steady, limits = known_or(job.steady, None), facts.machine.limits
    if steady is None or steady.waiting_cpus is None or limits.cpus > limits.usable_cores:
        return True
    return steady.waiting_cpus >= LEAST_WAITING_CPUS


def _removals(facts: Facts) -> Iterator[Changes]:
    for name in filter(is_recorded, facts.variables):
        if not (is_protected(name) or is_thread_count(name) or changes_the_result(name)):
            yield (UnsetVariable(name),)


def _has_loaded(job: Job, pattern: str) -> bool:
    return any(re.search(pattern, name, re.IGNORECASE) for name in job.libraries)
