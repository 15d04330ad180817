"""Releases that are known to be slow at something. The knowledge is in versions.toml."""

import functools
import re
from collections.abc import Callable, Iterator

import msgspec
from packaging.specifiers import SpecifierSet

from mldoctor import Experiment, Facts, Finding, Remedy, check, known_or

from .common import parse_version, read_table, working_blas

NEWEST_KERNEL_WITH_STALLS = [5, 0]  # on which NumPy's huge pages were reported to stall
FIRST_CUDNN_FOR_CONV3D = (9, 15)  # with which PyTorch 2.9.1 uses cuDNN for 3D convolutions again


def _numpy_has_openblas(facts: Facts) -> bool:
    blas = working_blas(facts.probes["numpy"]) if "numpy" in facts.probes else None
    return blas is not None and blas.vendor == "openblas"


def _scipy_has_threaded_openblas(facts: Facts) -> bool:
    """Where SciPy was not examined, NumPy stands in for it: they read the same variables."""
    probe = facts.probes.get("scipy") or facts.probes.get("numpy")
    pool = probe.pool if probe else None
    return pool is not None and pool.kind == "openblas" and pool.threads > 1


def _is_used(facts: Facts, framework: str) -> bool:
    """Loaded by the watched job, or without a job, installed."""
    return framework in (facts.job.frameworks if facts.job else facts.python.modules)


def _uses_gpu(facts: Facts, framework: str) -> bool:
    if facts.job and facts.job.on_gpu is False:
        return False
    probe = facts.probes.get(framework)
    if probe and probe.gpu:
        return probe.gpu.visible != 0
    return bool(known_or(facts.machine.gpus, ()))


def _has_old_cudnn(facts: Facts) -> bool:
    wheels = (p for p in facts.python.packages if p.name.startswith("nvidia-cudnn-cu"))
    versions = filter(None, (parse_version(package.version) for package in wheels))
    return not any(version.release >= FIRST_CUDNN_FOR_CONV3D for version in versions)


def _huge_pages_can_stall(facts: Facts) -> bool:
    system = facts.machine.system
    kernel = [int(part) for part in re.findall(r"\d+", system.release)[:2]]
    enabled = facts.machine.memory.huge_pages in ("always", "madvise")
    return system.name == "Linux" and enabled and kernel <= NEWEST_KERNEL_WITH_STALLS


def _xgboost_sees_no_cgroup_v1(facts: Facts) -> bool:
    probe = facts.probes.get("xgboost")
    return probe is not None and probe.values.get("cgroup_v1") is False


CONDITIONS: dict[str, Callable[[Facts], bool]] = {
    "apple": lambda facts: (
        facts.machine.cpu.vendor == "apple" and facts.machine.system.name == "Darwin"
    ),
    "cgroup-v2": _xgboost_sees_no_cgroup_v1,
    "cores": lambda facts: facts.machine.limits.usable_cores > 1,
    "huge-pages-stall": _huge_pages_can_stall,
    "jax-on-cpu": lambda facts: not _uses_gpu(facts, "jax"),
    "linux": lambda facts: facts.machine.system.name == "Linux",
    "old-cudnn": _has_old_cudnn,
    "openblas": _numpy_has_openblas,
    "quota": lambda facts: facts.machine.limits.throttling_quota is not None,
    "smt": lambda facts: facts.machine.limits.cpus > facts.machine.limits.cores >= 8,
    "threaded-openblas": _scipy_has_threaded_openblas,
    "torch": lambda facts: _is_used(facts, "torch"),
    "torch-on-nvidia": lambda facts: (
        bool(known_or(facts.machine.gpus, ())) and _uses_gpu(facts, "torch")
    ),
}


PROBES = {"jaxlib": "jax", "scikit-learn": "sklearn"}  # where they differ from a package's name


class Regression(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    packages: tuple[str, ...]
    range: str
    effect: str
    fix: str
    source: str
    when: tuple[str, ...] = ()  # all of these CONDITIONS
    rewrite: tuple[str, ...] = ()  # the slow benchmark, and the better way to write it
    flag: tuple[str, str] | None = None  # a variable and a flag to add to it, tried on `benchmark`
    benchmark: str = ""


@functools.cache
def table() -> list[Regression]:
    return msgspec.convert(read_table("versions.toml")["regression"], list[Regression])


@check("versions.regression", probes=["numpy", "jax", "tensorflow", "xgboost"])
def regression(facts: Facts) -> Iterator[Finding]:
    """No installed release has a known performance regression.

    Each row of the table has a range of versions, conditions and a public source. A regression costs
    time only if your code steps in it, so it is a note. Where a benchmark can show one it is
    measured: Keras's `model.predict(x)` against `model(x)`, and JAX's loops. Of a watched job, only the
    frameworks that it loaded are judged.
    """
    for row in table():
        versions = ((name, parse_version(facts.version(name))) for name in row.packages)
        affected = [(n, v) for n, v in versions if v and SpecifierSet(row.range).contains(v, True)]
        if not affected or not all(CONDITIONS[name](facts) for name in row.when):
            continue
        if facts.job and PROBES.get(row.packages[0], row.packages[0]) not in facts.job.frameworks:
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
        summary = f"{name} {version} {row.effect}."
        yield Finding("note", summary, (f"Source: {row.source}",), remedy, experiment)
