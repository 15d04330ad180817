"""Causes that any job can show, whatever its libraries."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mldoctor import Facts, Finding, Location, Remedy, Skip, check, known_or

from .metrics import JobMetrics
from .samples import REPEATED, at, heaviest, location

if TYPE_CHECKING:
    from mldoctor.model.profile import Sample

SYSTEM_SHARE, FAULTS_PER_CPU_S = 0.2, 30_000
PAGE_BYTES = 4096
NEAR_SHARE = 0.3  # of the time, in the code that an import or a warning is about
# glibc then takes all memory from its heap, and keeps up to 4 GB of what is freed.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(4 << 30)}
NEEDS_DEEP = "only --deep sees it"


@check("job.garbage-collection")
def garbage_collection(facts: Facts) -> Iterator[Finding]:
    """Finds a job that spends a quarter of its time in Python's garbage collector. It needs --deep."""
    job = JobMetrics.of(facts)
    if job.job.measured is None:
        raise Skip(NEEDS_DEEP)
    if not job.sampled.collects_much:
        return
    line = max(job.job.measured.lines, key=lambda line: line.collecting_s)
    calls = [(a.call, a.weight) for a in job.job.profile if a.place == line.place and a.call]
    call = heaviest(calls)[0] if calls else "the job"
    summary = f"{job.sampled.collecting_share:.0%} of the time goes to garbage collection"
    if line.asked_collections >= REPEATED:
        cause = f"gc.collect() ran at least {line.asked_collections} times, and goes through every object."
        remedy = Remedy(
            "Call it much less often. If a library calls it, put gc.freeze() after your imports, "
            "so that it skips their objects."
        )
    else:
        summary += f" while {call} creates objects"
        cause = "Python goes through all the living objects each time that enough new ones have been made."
        remedy = Remedy(
            "Let it run less often: put `import gc; gc.set_threshold(100_000, 50, 100)` at the start "
            "of the program. Objects in reference cycles then keep their memory for longer."
        )
    where, share = Location.of(line.place), round(job.sampled.collecting_share, 3)
    yield Finding(
        "warning", f"{summary}{at(where)}.", (cause,), remedy, share=share, location=where
    )


@check("job.page-faults")
def page_faults(facts: Facts) -> Iterator[Finding]:
    """Finds a job that keeps getting fresh memory from the kernel, and giving it back.

    The kernel must take a fifth of the job's CPU time, with many page faults, while the job's memory does not
    grow by as much. The gain depends on the job, so this is a note. `mldoctor tune` measures it.
    """
    job = JobMetrics.of(facts)
    usage = job.usage
    if usage.system_cpus is None or usage.minor_faults_per_s is None:
        raise Skip("this system does not count page faults")
    job.skip_if_stopped()
    share = usage.system_cpus / max(usage.cpus, 1)
    if share < SYSTEM_SHARE or usage.minor_faults_per_s < FAULTS_PER_CPU_S * usage.cpus:
        return
    peak_bytes = max((span.memory_bytes for span in job.job.timeline), default=0)
    is_reused = usage.minor_faults_per_s * usage.seconds * PAGE_BYTES > 3 * peak_bytes
    if not is_reused or job.job.processes_started > 1:  # a new process needs new pages too
        return
    remedy = Remedy("Reuse large arrays in place of making new ones, as with `out=` or `+=`.")
    libc = known_or(facts.machine.system.libc, None)
    if libc and libc.name == "glibc" and not KEEP_MEMORY.keys() <= facts.variables.keys():
        remedy = Remedy(
            "Let the C library keep freed memory. The job may then need more of it: `mldoctor tune` "
            "measures the gain and the memory.",
            set=KEEP_MEMORY,
        )
    # It has no share, since a finding about the code that makes those arrays is the better answer.
    yield Finding(
        "note",
        f"{share:.0%} of the job's CPU time goes to the kernel, which handles "
        f"{round(usage.minor_faults_per_s, -3):,.0f} page faults a second.",
        (
            "The memory of large temporary arrays goes back to the system, and is cleared anew for the next ones.",
        ),
        remedy,
        location=location(job.sampled.stacks),
    )


def _works_in_fallback(sample: "Sample", package: str, fallback: Sequence[str]) -> bool:
    """A fallback that only waits, or calls the user's code or another library, is not what is slow."""
    stack = sample.stack
    inside = (
        n for n, frame in enumerate(stack) if any(f"/{start}" in frame.label for start in fallback)
    )
    first = next(inside, None)
    if first is None or sample.activity.is_asleep or all(f.package != package for f in stack):
        return False
    own = (package, stack[first].package, "numpy")
    return all(frame.origin == "python" or frame.package in own for frame in stack[first:])


@check("job.failed-import")
def failed_import(facts: Facts) -> Iterator[Finding]:
    """Finds a library that runs slow fallback code, because an optional import fails.

    The fallback must hold 30% of the time. The two forms can give different results, so this is a note.
    """
    job = JobMetrics.of(facts)
    if not (job.sampled.has_profile and job.job.python_examined):
        raise Skip(
            job.sampled.no_stacks
            if not job.sampled.has_profile
            else "the job's Python was not examined"
        )
    for failed in job.job.failed_imports:
        package = failed.importer.partition("/")[0].removesuffix(".py")
        own = [s for s in job.sampled.stacks if _works_in_fallback(s, package, failed.fallback)]
        if (share := job.sampled.share_of(own)) < NEAR_SHARE:
            continue
        if failed.module.partition(".")[0] == package:
            what = f"its compiled part, {failed.module},"
            fix = (
                f"Install {package} from a wheel that has this part. Or build it again, and read the "
                "build's log: a compiler or Cython may be missing."
            )
        else:
            what, fix = (
                f"the module {failed.module}",
                f"Install the package that has {failed.module}.",
            )
        where = location(own)
        yield Finding(
            "note",
            f"{share:.0%} of the time goes to code that {package} runs because {what} "
            f"{'is missing' if failed.is_missing else 'does not load'}{at(where)}.",
            (f"An import in {failed.importer} fails with “{failed.error}”.",),
            Remedy(f"{fix} Then compare the job's results, since the two forms can differ."),
            share=round(share, 3),
            subject=failed.module,
            location=where,
        )


@check("job.library-warning")
def library_warning(facts: Facts) -> Iterator[Finding]:
    """Repeats a library's own warning about speed. It needs --deep.

    The note comes first if the warning points at the line or the file that holds the job's time.
    """
    job = JobMetrics.of(facts)
    if job.job.measured is None:
        raise Skip(NEEDS_DEEP)
    for warning in job.job.measured.warnings:
        own = [
            sample
            for sample in job.sampled.stacks
            if any(f.file == warning.file and f.line in (0, warning.line) for f in sample.stack)
        ]
        share, where = job.sampled.share_of(own), location(own)
        if share >= NEAR_SHARE:
            summary = f"{share:.0%} of the time goes to code that a library warns about{at(where)}"
            yield Finding(
                "note", f"{summary}: “{warning.text}”", share=round(share, 3), location=where
            )
        else:
            yield Finding("note", f"A library warned: “{warning.text}”", background=True)
