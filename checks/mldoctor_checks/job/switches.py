"""The settings that `tune` tries, each with the evidence that makes it worth a run.

They are tried in this order. None changes the precision of a job's numbers, or its batch size.
"""

from mldoctor import Facts, RunAtStart, Switch, known_or

from ..common import parse_version
from ..system.blas import AS_INTEL, PRELOAD_ADVICE, can_preload
from .evidence import KEEP_MEMORY
from .shares import Shares

LEAST_SYSTEM_SHARE, LEAST_FAULTS_PER_CPU_S = 0.1, 10_000
LEAST_SHARE = 0.3  # of the time, in the code that a switch can speed up


def _faults_pages(facts: Facts) -> bool:
    """Whether the kernel takes much of the job's time, and hands it fresh memory all the while."""
    assert facts.job
    steady, timeline = known_or(facts.job.steady, None), facts.job.timeline
    return any(
        usage.cpus + (usage.waiting_cpus or 0) >= LEAST_SHARE
        and (usage.system_cpus or 0) >= LEAST_SYSTEM_SHARE * usage.cpus
        and (usage.minor_faults_per_s or 0) >= LEAST_FAULTS_PER_CPU_S * usage.cpus
        for usage in ([steady] if steady else timeline[len(timeline) // 2 :])
    )


def _glibc_faults_pages(facts: Facts, since: tuple[int, int] = (0, 0)) -> bool:
    """The same, where glibc's allocator has not been replaced."""
    libc = known_or(facts.machine.system.libc, None)
    version = parse_version(libc.version) if libc and libc.name == "glibc" else None
    is_replaced = "malloc" in facts.variables.get("LD_PRELOAD", "")
    return bool(version and version.release >= since) and not is_replaced and _faults_pages(facts)


def _must_ask_for_huge_pages(facts: Facts) -> bool:
    return facts.machine.memory.huge_pages == "madvise"


def _torch_faults_pages(facts: Facts) -> bool:
    assert facts.job
    has_torch = "torch" in facts.job.frameworks
    return has_torch and _must_ask_for_huge_pages(facts) and _faults_pages(facts)


def _computes_with_mkl_on_amd(facts: Facts) -> bool:
    """MKL is built into PyTorch's wheels, so the job does not list it among its libraries."""
    job = facts.job
    assert job
    has_mkl = "torch" in job.frameworks or any("mkl" in name for name in job.libraries)
    is_cured = AS_INTEL.name in facts.variables.get("LD_PRELOAD", "")
    is_slowed = has_mkl and facts.machine.cpu.vendor == "amd" and not is_cured
    # Any compiled call may be a product, so only the time that is known to go elsewhere counts.
    elsewhere = Shares(job).shown_share("idle", "waiting", "reading", "decoding")
    return is_slowed and can_preload(facts) and not job.on_gpu and elsewhere <= 1 - LEAST_SHARE


def _runs_python_code(facts: Facts) -> bool:
    """The collector shows on no stack. It runs wherever Python code creates objects.

    A job on a GPU is left alone: uncollected tensors would fill its memory, which is not measured.
    """
    assert facts.job
    elsewhere = Shares(facts.job).shown_share("computing", "idle", "waiting")
    return facts.job.python and not facts.job.on_gpu and elsewhere <= 1 - LEAST_SHARE


def _collecting_after(objects: int) -> Switch:
    """gc.disable() gains more, but skips the collection at exit, so a `__del__` may not save its file."""
    line = f"import gc; gc.set_threshold({objects}, 50, 100)"
    return Switch(
        at_start=RunAtStart("gc-threshold", line),
        worth_a_run=_runs_python_code,
        advice="Python then collects garbage less often, so objects in reference cycles keep their "
        f"memory for longer. In place of the file and PYTHONPATH, you can put `{line}` at the top of "
        "your program.",
        source="github.com/python/cpython, Doc/library/gc.rst",
    )


MKL_AS_INTEL = Switch(
    preload=AS_INTEL,
    worth_a_run=_computes_with_mkl_on_amd,
    advice=f"The commands build and preload {PRELOAD_ADVICE} That code can round differently.",
    source="danieldk.eu/Posts/2020-08-31-MKL-Zen.html",
)
COLLECT_LESS = _collecting_after(100_000)
COLLECT_RARELY = _collecting_after(10_000_000)  # for jobs that build millions of objects
KEEP_FREED_MEMORY = Switch(
    set=KEEP_MEMORY,
    worth_a_run=_glibc_faults_pages,
    advice="glibc then keeps freed memory for the next arrays, in place of giving it back.",
    source="github.com/mkerrisk/man-pages, man3/mallopt.3",
)
GLIBC_HUGE_PAGES = Switch(
    set={"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"},
    worth_a_run=lambda f: _must_ask_for_huge_pages(f) and _glibc_faults_pages(f, since=(2, 35)),
    advice="glibc then asks for huge pages, which need far fewer page faults.",
    source="glibc's NEWS, version 2.35",
)
TORCH_HUGE_PAGES = Switch(
    set={"THP_MEM_ALLOC_ENABLE": "1"},
    worth_a_run=_torch_faults_pages,
    advice="PyTorch then asks for huge pages for large tensors, which need far fewer page faults.",
    source="github.com/pytorch/pytorch, c10/core/impl/alloc_cpu.cpp",
)
TCMALLOC = Switch(
    allocator="libtcmalloc_minimal.so.4",
    worth_a_run=_glibc_faults_pages,
    advice="tcmalloc then allocates the memory, and keeps what is freed for the next arrays.",
    source="github.com/gperftools/gperftools, README",
)
JEMALLOC = Switch(
    allocator="libjemalloc.so.2",
    # With its defaults, jemalloc gives large blocks back as quickly as glibc does.
    set={"MALLOC_CONF": "oversize_threshold:0,dirty_decay_ms:-1,muzzy_decay_ms:-1"},
    worth_a_run=_glibc_faults_pages,
    advice="jemalloc then allocates the memory, and keeps what is freed for the next arrays.",
    source="github.com/jemalloc/jemalloc, doc/jemalloc.xml.in",
)
