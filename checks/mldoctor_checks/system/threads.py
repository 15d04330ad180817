"""Whether thread pools fit the CPUs."""

from collections.abc import Iterable, Iterator

from mldoctor import Experiment, Facts, Finding, Remedy, Skip, check, known_or

from ..common import OBSERVED, cannot_pass_if, count, settings
from .pools import (
    POOLED,
    VARIABLES,
    Sizing,
    assignments,
    benchmarks_of,
    fit,
    launch,
    pools,
    presumed_sizings,
    sharing,
    sizings,
    titles,
    unread_pools,
    with_verb,
)

CROWDED_QUOTA = 3  # threads for each CPU of a quota. No pool can have fewer than one.
GAIN_UNDER_QUOTA = 1.3  # throttling alone moves a short trial by up to this much


def _small_first(group: list[Sizing]) -> tuple[str, ...]:
    """Surplus threads hurt short OpenMP regions most, and a BLAS's large products least."""
    return benchmarks_of(group)[::-1]


def _precedence(facts: Facts, group: Iterable[Sizing]) -> Iterator[str]:
    for sizing in group:
        if sizing.winner and len(sizing.asked) > 1:
            yield (
                f"In {sizing.probe.title}, {settings(facts, [sizing.winner])} wins over "
                f"{settings(facts, list(sizing.asked)[1:])}."
            )


@check("threads.too-few", probes=POOLED, slows="threads", superseded_by=OBSERVED)
@cannot_pass_if(unread_pools)
def too_few(facts: Facts) -> Iterator[Finding]:
    """Finds thread pools that use fewer cores than they could.

    The size is read from each running pool, and the finding names the variable that wins under that
    library's own rules. One thread a physical core is enough. Under torchrun, MPI, Ray, Dask, joblib
    or Slurm, one thread is often right: the cores are shared out among the processes first, and
    where the launcher does not say how many there are, this is a note. A BLAS that does not report
    its pool, such as Apple's Accelerate, is judged by its variable, and is a note until a trial
    confirms it. joblib, and with it scikit-learn, uses one core if /dev/shm is read-only or full.
    """
    presumed = presumed_sizings(facts)
    sized = sizings(facts) + presumed if presumed else pools(facts)
    limits, started = facts.machine.limits, launch(facts)
    fast = known_or(facts.machine.cpu.performance_cores, None) or limits.cores
    wanted = max(1, min(limits.usable_cores, fast) // sharing(facts))
    if started and started.cpus:
        wanted = min(wanted, started.cpus)
    # A narrow affinity hides a low count, which shows as soon as the affinity is mended.
    could_be = len(known_or(limits.cpuset, ())) if not (started or limits.throttling_quota) else 0
    hidden = could_be > limits.cpus and wanted == 1
    enough = 2 if hidden else wanted
    held = [s for s in sized if s.winner and s.asked[s.winner] < enough and s.threads < enough]
    if held:
        names = {name: None for s in held for name, asked in s.asked.items() if asked < enough}
        fewest = min(sizing.threads for sizing in held)
        winners = list(dict.fromkeys(sizing.winner or "" for sizing in held))
        cause = f"{settings(facts, winners)} {'limit' if winners[1:] else 'limits'} {titles(held)}"
        room = f"this machine has {could_be} CPUs" if hidden else f"{wanted} cores are usable"
        summary = f"{cause} to {count(fewest, 'thread')}, and {room}."
        if started and (started.processes is None or started.launcher == "torchrun"):
            advice = f"Raise it only if the other processes of {started.launcher} leave cores idle."
            summary = f"{cause} to {count(fewest, 'thread')}, as is usual under {started.launcher}."
            yield Finding("note", summary, remedy=Remedy(advice), explains=benchmarks_of(held))
        else:
            observed = any(sizing.probe.pool for sizing in held)
            yield Finding(
                "warning" if observed and wanted >= 1.5 * fewest else "note",
                summary,
                tuple(_precedence(facts, held)),
                _more_threads(facts, held, tuple(names), wanted),
                Experiment(benchmarks_of(held)),
            )
    alone = [s for s in sized if s.threads == 1 < wanted and s not in held and not started]
    alone = [s for s in alone if s.probe.pool and s.probe.pool.kind in VARIABLES]
    for sizing in sized:
        if wanted > 1 and (serial := _serial_joblib(facts, sizing)):
            alone = [other for other in alone if other is not sizing]
            yield serial
    is_pinned = any(len(sizing.probe.affinity or ()) == 1 for sizing in alone)
    if alone and not is_pinned:
        yield _single_threaded(facts, alone, wanted)


def _serial_joblib(facts: Facts, sizing: Sizing) -> Finding | None:
    """Find why joblib counts one CPU. No thread variable mends that."""
    values, title = sizing.probe.values, sizing.probe.title
    if error := values.get("semaphore_error"):
        return Finding(
            "warning",
            f"/dev/shm is not writable, so joblib runs {title}'s parallel work on one core.",
            (f"joblib needs a semaphore there, and creating one failed: {error}.",),
            Remedy("Mount a writable /dev/shm that has free space (docker run --shm-size=2g)."),
            explains=sizing.benchmarks,
        )
    if "semaphore_error" in values and facts.variables.get("JOBLIB_MULTIPROCESSING") == "0":
        return Finding(
            "note",
            f"JOBLIB_MULTIPROCESSING=0 makes joblib run {title}'s parallel work on one core.",
            remedy=Remedy("Keep it if it was set to stop workers from hanging. If not, remove it."),
            explains=sizing.benchmarks,
        )
    return None


def _more_threads(facts: Facts, held: list[Sizing], names: tuple[str, ...], wanted: int) -> Remedy:
    limits = facts.machine.limits
    # Left alone, pools take every CPU in sight, except for BLIS, which takes one.
    blis = any(sizing.probe.pool and sizing.probe.pool.kind == "blis" for sizing in held)
    if (wanted < limits.cores and (launch(facts) or limits.throttling_quota)) or blis:
        counts = assignments((n for n in names if any(n in s.chain for s in held)), wanted)
        if blis and not any(name in s.asked for s in held for name in VARIABLES["blis"]):
            counts["BLIS_NUM_THREADS"] = str(wanted)
        rest = tuple(name for name in names if name not in counts)
        return Remedy(f"Allow {wanted} threads.", set=counts, unset=rest)
    return Remedy("Let each library use every core.", unset=names)


def _single_threaded(facts: Facts, alone: list[Sizing], wanted: int) -> Finding:
    """A pool of one that no variable asked for."""
    first = alone[0]
    summary = f"{with_verb(alone, 'run')} on 1 thread, and {wanted} cores are usable."
    kind = first.probe.pool.kind if first.probe.pool else ""
    if not first.chain:
        remedy = Remedy("Install a build of its BLAS that has threads.")
        why = "Its BLAS was built without threads."
        return Finding("warning", summary, (why,), remedy, explains=benchmarks_of(alone))
    why = (
        "BLIS uses one thread unless it is told otherwise."
        if kind == "blis"
        else "No variable asks for that, so a call in start-up code or in the import may."
    )
    name = next(variable for variable in first.chain if "DOMAIN" not in variable)
    remedy = Remedy(f"Allow {wanted} threads.", set={name: str(wanted)})
    return Finding("warning", summary, (why,), remedy, Experiment(benchmarks_of(alone)))


@check("threads.too-many", probes=POOLED, slows="threads", superseded_by=OBSERVED)
@cannot_pass_if(unread_pools)
def too_many(facts: Facts) -> Iterator[Finding]:
    """Finds a variable that asks for more threads than there are usable CPUs.

    OpenMP threads spin while they wait for each other, so a surplus can cost many times over. Some
    libraries cap themselves, OpenBLAS and MKL among them, and then the trial rules the variable out.
    """
    cpus = facts.machine.limits.cpus
    asked = [s for s in pools(facts) if s.winner and s.asked[s.winner] > cpus]
    over = [sizing for sizing in asked if sizing.threads > cpus]
    if not asked or (facts.machine.limits.throttling_quota and not over):
        return
    group = over or asked
    names = {name: None for s in group for name, number in s.asked.items() if number > cpus}
    most = max(sizing.threads for sizing in group)
    cause = settings(facts, (sizing.winner or "" for sizing in group))
    remedy = Remedy("Let each library size its own pool.", unset=tuple(names))
    if facts.machine.limits.throttling_quota:
        remedy = fit(group, facts.machine.limits.usable_cores)
    yield Finding(
        "warning" if most >= 2 * cpus else "note",
        f"{cause} gives {titles(over)} {most} threads on {count(cpus, 'CPU')}."
        if over
        else f"{cause} is more than the {count(cpus, 'CPU')}; {with_verb(asked, 'stop')} at {most}.",
        tuple(_precedence(facts, group)),
        remedy,
        Experiment(_small_first(group)),
    )


@check("threads.over-quota", probes=POOLED, slows="threads", superseded_by=OBSERVED)
def over_quota(facts: Facts) -> Iterator[Finding]:
    """Finds thread pools that are too large for the container's CPU quota.

    Most libraries size their pools from the visible CPUs and ignore a cgroup quota. The threads
    then spend the quota early in each period, and the kernel stops them all until the next. The
    benchmarks record how many periods were throttled, and each burst of the trial spans several.
    """
    limits, sized = facts.machine.limits, pools(facts)
    known_quota = limits.throttling_quota
    if known_quota is None:
        if not isinstance(limits.quota_cpus, float | None):
            raise Skip(limits.quota_cpus.reason)
        return
    over = [s for s in sized if limits.usable_cpus < s.threads <= limits.cpus and s.chain]
    over = [sizing for sizing in over if not sizing.fits_quota]
    if over:
        most = max(sizing.threads for sizing in over)
        measured = (
            known_or(facts.measurement(benchmark), None) for benchmark in benchmarks_of(over)
        )
        throttled = [(m.throttled_share, m.title) for m in measured if m and m.throttled_share]
        yield Finding(
            "warning" if most >= CROWDED_QUOTA * max(known_quota, 1) else "note",
            f"{with_verb(over, 'run')} {most} threads under a CPU quota of {count(known_quota, 'CPU')}.",
            tuple(
                f"The kernel throttled {share:.0%} of scheduler periods during the {title}."
                for share, title in sorted(throttled)[-1:]
            ),
            Remedy(
                f"Use {count(limits.usable_cores, 'thread')}, or better still raise the quota.",
                set=fit(over, limits.usable_cores).set,
            ),
            Experiment(_small_first(over), at_least=GAIN_UNDER_QUOTA),
            explains=("",) if known_quota < 1 else ("cpu.quota",),
        )
    elif reason := unread_pools(facts):
        raise Skip(reason)
