"""What sizes each kind of thread pool, and how many threads a launcher leaves to one process."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mldoctor import Facts, ProbeResult, Remedy, Skip

from ..common import LIBRARIES, WATCHED_PROGRAM, count, leading_integer, listed, working_blas

MKL_DOMAINS = "MKL_DOMAIN_NUM_THREADS"

# The libraries that have a pool, those with large work first and those with small work last.
DECLARED = dict(
    sorted(
        ((name, library.pool) for name, library in LIBRARIES.items() if library.pool),
        key=lambda pair: pair[1].rank,
    )
)
# The variables that size each kind of pool, strongest first. From OpenBLAS's openblas_env.c,
# Intel's oneMKL guide and BLIS's Multithreading.md. _chain has the exceptions.
VARIABLES = {
    "openblas": (
        "OPENBLAS_NUM_THREADS",
        "OPENBLAS_DEFAULT_NUM_THREADS",
        "GOTO_NUM_THREADS",
        "OMP_NUM_THREADS",
    ),
    "mkl": (MKL_DOMAINS, "MKL_NUM_THREADS", "OMP_NUM_THREADS"),
    "blis": ("BLIS_NUM_THREADS", "BLIS_NT", "OMP_NUM_THREADS"),
    "accelerate": ("VECLIB_MAXIMUM_THREADS",),
    "openmp": ("OMP_NUM_THREADS",),
    **{name: pool.variables for name, pool in DECLARED.items() if pool.variables},
}
BENCHMARKS = {**{name: pool.benchmarks for name, pool in DECLARED.items()}, WATCHED_PROGRAM: ()}
# MKL's order when MKL_DOMAIN_NUM_THREADS has only MKL_DOMAIN_ALL, as seen in MKL 2020 and later.
MKL_GENERAL = ("MKL_NUM_THREADS", MKL_DOMAINS, "OMP_NUM_THREADS")
OPENMP_LAYERS = ("openmp", "omp", "intel", "gnu")
# BLIS takes any other value of BLIS_THREAD_IMPL to mean "single".
BLIS_THREADED = ("openmp", "omp", "pthreads", "pthread", "hpx")
THREADLESS_BLAS = ("none", "reference")
OPENMP_USERS = tuple(name for name, pool in DECLARED.items() if pool.openmp)
POOLED = tuple(DECLARED)
BINDERS = ("KMP_AFFINITY", "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_HW_SUBSET")
# Each gives the number of processes on this machine. The innermost launcher comes first.
PROCESS_COUNTS = {
    "LOCAL_WORLD_SIZE": "torchrun",
    "PYTEST_XDIST_WORKER_COUNT": "pytest-xdist",
    "OMPI_COMM_WORLD_LOCAL_SIZE": "mpirun",
    "MPI_LOCALNRANKS": "mpiexec",
}
JOBLIB_SETS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")


class PoolState(NamedTuple):
    """What a probe reported of a pool, or what is presumed of one that cannot be read."""

    kind: str
    threads: int
    layer: str | None = None

    @property
    def is_mkl_on_tbb(self) -> bool:
        """TBB then uses every CPU, though MKL still reports what its variables ask for."""
        return (self.kind, self.layer) == ("mkl", "tbb")


class Sizing(NamedTuple):
    """How one framework's pool came by its size."""

    probe: ProbeResult
    threads: int  # with hard caps counted
    asked: dict[str, int]  # the variables that set or cap it, the one that wins first
    chain: tuple[str, ...]

    @property
    def benchmarks(self) -> tuple[str, ...]:
        return BENCHMARKS[self.probe.name]

    @property
    def fits_quota(self) -> bool:
        """Whether the library keeps to a CPU quota itself, whatever size its pool reports."""
        return self.probe.name in DECLARED and DECLARED[self.probe.name].fits_quota

    @property
    def winner(self) -> str | None:
        """The variable that the pool really obeys."""
        first = next(iter(self.asked), None)
        return first if first and self.asked[first] >= self.threads else None


def _pooled_probes(facts: Facts) -> list[ProbeResult]:
    return [facts.probes[name] for name in BENCHMARKS if name in facts.probes]


def sizings(facts: Facts) -> list[Sizing]:
    """One for each framework that has a pool and a benchmark to show it."""
    return [
        _sizing(facts, probe, PoolState(pool.kind, pool.threads, pool.layer))
        for probe in _pooled_probes(facts)
        if (pool := probe.pool)
    ]


def presumed_sizings(facts: Facts) -> list[Sizing]:
    """One for each BLAS that does not report its pool, where a variable that it reads is set."""
    found = []
    for probe in _pooled_probes(facts):
        if probe.pool is None and (blas := working_blas(probe)):
            sizing = _sizing(facts, probe, PoolState(blas.vendor, facts.machine.limits.cpus))
            if sizing.asked:
                found.append(sizing._replace(threads=next(iter(sizing.asked.values()))))
    return found


def unread_pools(facts: Facts) -> str | None:
    """Why some framework's thread count cannot be judged."""
    unread = [probe for probe in _pooled_probes(facts) if _hides_its_pool(probe)]
    if not unread:
        return None
    return f"the thread count of {listed(probe.title for probe in unread)} cannot be read"


def _hides_its_pool(probe: ProbeResult) -> bool:
    if probe.pool:
        return False
    if probe.name in OPENMP_USERS and probe.blas is None:
        return any(pool.kind == "openmp" for pool in probe.pools)
    blas = working_blas(probe)
    return probe.blas is not None and (blas is None or blas.vendor not in THREADLESS_BLAS)


def _sizing(facts: Facts, probe: ProbeResult, pool: PoolState) -> Sizing:
    if pool.is_mkl_on_tbb:
        pool = pool._replace(threads=facts.machine.limits.cpus)
    variables = {**facts.variables, **probe.variables}
    chain = _chain(probe, pool, variables)
    caps = _caps(facts, probe, pool, variables)
    asked = dict(caps)
    for name in chain:
        number = _count(variables.get(name))
        if name == MKL_DOMAINS:
            for_blas = _mkl_domain(variables, "BLAS") if pool.kind == "mkl" else None
            number = for_blas or _mkl_domain(variables, "ALL")
        if number and name in facts.variables:
            asked.setdefault(name, number)
    return Sizing(probe, min([pool.threads, *caps.values()]), asked, chain)


def _chain(probe: ProbeResult, pool: PoolState, variables: dict[str, str]) -> tuple[str, ...]:
    """The variables that size a pool, strongest first."""
    if pool.layer == "disabled" or pool.is_mkl_on_tbb:
        return ()
    if pool.kind == "openblas" and pool.layer in OPENMP_LAYERS:
        return VARIABLES["openmp"]
    if _is_torch_with_mkl(probe, pool):
        return MKL_GENERAL
    if pool.kind == "mkl" and not _mkl_domain(variables, "BLAS"):
        return MKL_GENERAL
    return VARIABLES.get(pool.kind, ())


def _caps(
    facts: Facts, probe: ProbeResult, pool: PoolState, variables: dict[str, str]
) -> dict[str, int]:
    """Limits that hold whatever size the pool reports."""
    caps = {}
    if pool.kind == "mkl" and variables.get("MKL_THREADING_LAYER", "").upper() == "SEQUENTIAL":
        caps["MKL_THREADING_LAYER"] = 1
    if pool.kind == "blis" and pool.threads == 1:
        for name in ("BLIS_THREAD_IMPL", "BLIS_TI"):
            if variables.get(name, "openmp").lower() not in BLIS_THREADED:
                caps[name] = 1
    if pool.kind in ("openmp", *OPENMP_USERS) or pool.layer in OPENMP_LAYERS:
        for name in ("OMP_THREAD_LIMIT", "KMP_ALL_THREADS", "KMP_DEVICE_THREAD_LIMIT"):
            read = name.startswith("OMP") or any(map(re.compile("libi?omp").match, probe.libraries))
            if read and (cap := _count(facts.variables.get(name))) and cap <= pool.threads:
                caps[name] = cap
    for name in DECLARED[probe.name].caps if probe.name in DECLARED else ():
        if (cap := _count(facts.variables.get(name))) and cap <= pool.threads:
            caps[name] = cap
    for_blas = _mkl_domain(facts.variables, "BLAS")
    if _is_torch_with_mkl(probe, pool) and for_blas and for_blas < pool.threads:
        caps[MKL_DOMAINS] = for_blas
    return caps


def _is_torch_with_mkl(probe: ProbeResult, pool: PoolState) -> bool:
    """Such a PyTorch takes its thread count from MKL, and gives MKL its matrix multiplications."""
    blas = working_blas(probe)
    return pool.kind == "torch" and blas is not None and blas.vendor == "mkl"


def _mkl_domain(variables: dict[str, str], domain: str) -> int | None:
    """One count from a value such as MKL_DOMAIN_ALL=4,MKL_DOMAIN_BLAS=1."""
    match = re.search(rf"MKL_DOMAIN_{domain}[ =]+(\d+)", variables.get(MKL_DOMAINS, ""))
    return _count(match.group(1)) if match else None


def _count(text: str | None) -> int | None:
    number = leading_integer(text)
    return number if number and number > 0 else None


def assignments(names: Iterable[str], threads: int) -> dict[str, str]:
    """The values with which these variables ask for that many threads."""
    domains = f"MKL_DOMAIN_ALL={threads},MKL_DOMAIN_BLAS={threads}"  # MKL ignores a bare number
    return {name: domains if name == MKL_DOMAINS else str(threads) for name in names}


class Launch(NamedTuple):
    launcher: str
    processes: int | None  # on this machine, where the launcher says
    cpus: int | None = None  # handed to each


def launch(facts: Facts) -> Launch | None:
    """What started this process as one of several, if anything did."""
    variables = facts.variables
    for name, launcher in PROCESS_COUNTS.items():
        if processes := _count(variables.get(name)):
            return Launch(launcher, processes)
    if "RAY_RAYLET_PID" in variables:
        return Launch("Ray", None)
    if "DASK_PARENT" in variables:
        return Launch("Dask", None)
    if "ENABLE_IPC" in variables and all(f"{n}_NUM_THREADS" in variables for n in JOBLIB_SETS):
        return Launch("joblib", None)
    if "TORCHELASTIC_RUN_ID" in variables:
        return Launch("torchrun", None)
    if any(name.startswith("SLURM_") for name in variables):
        # Without --cpus-per-task, each of several tasks has one CPU.
        tasks = _slurm_tasks(facts)
        cpus = _count(variables.get("SLURM_CPUS_PER_TASK"))
        return Launch("Slurm", tasks, cpus or (1 if tasks > 1 else None))
    if "PBS_JOBID" in variables or "LSB_JOBID" in variables:
        return Launch("the batch scheduler", None)
    return None


def _slurm_tasks(facts: Facts) -> int:
    """2(x3),1 means two tasks on each of three nodes and one on the fourth."""
    node = leading_integer(facts.variables.get("SLURM_NODEID")) or 0
    coded = facts.variables.get("SLURM_STEP_TASKS_PER_NODE", "")
    for tasks, repeats in re.findall(r"(\d+)(?:\(x(\d+)\))?", coded):
        node -= int(repeats or 1)
        if node < 0:
            return max(int(tasks), 1)
    return 1


def sharing(facts: Facts) -> int:
    """How many of a launcher's processes run on the CPUs that this one may use."""
    started, machine = launch(facts), facts.machine
    if started is None or started.processes is None:
        return 1
    cpuset = machine.limits.cpuset
    whole = len(cpuset) if isinstance(cpuset, tuple) else machine.limits.cpus
    if started.cpus and started.cpus >= machine.limits.cores:
        return 1  # the task has a cpuset of its own
    return max(1, round(started.processes * machine.limits.cpus / max(whole, machine.limits.cpus)))


def pools(facts: Facts) -> list[Sizing]:
    if found := sizings(facts):
        return found
    raise Skip(unread_pools(facts) or "no framework with a thread pool was examined")


def titles(group: Iterable[Sizing]) -> str:
    return listed(sizing.probe.title for sizing in group)


def with_verb(group: list[Sizing], verb: str) -> str:
    return f"{titles(group)} {verb}{'' if group[1:] else 's'}"


def benchmarks_of(group: Iterable[Sizing]) -> tuple[str, ...]:
    return tuple(benchmark for sizing in group for benchmark in sizing.benchmarks)


def fit(group: list[Sizing], threads: int) -> Remedy:
    """Set the commonest variable that each pool reads, and any stronger one that is in the way."""
    names: dict[str, None] = {}
    for sizing in group:
        names |= dict.fromkeys(
            [*sizing.chain[-1:], *(n for n in sizing.asked if n in sizing.chain)]
        )
    return Remedy(f"Use {count(threads, 'thread')}.", set=assignments(names, threads))
