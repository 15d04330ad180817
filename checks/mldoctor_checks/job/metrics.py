"""What a watched job's counters and shares amount to. The job checks put it into words."""

import functools
import re

from mldoctor import Facts, Remedy, Skip, known, known_or

from ..common import GPU_FRAMEWORKS, count
from ..system.pools import fit, launch, sizings
from .rules import Hit, hits
from .samples import seconds
from .shares import Shares

LISTED_THREADS = 24  # a job lists only its busiest threads, and at least this many
OVERHEAD_SHARE = 0.3  # of the time, from which repeated set-up is the verdict
WORKERS_SHARE = 0.8  # of the CPU time; with more, their parent only waits for them
WORKING_CPUS = 0.3  # below this, a job is mostly asleep
LEAST_OF_EVEN_SHARE = 0.3  # of the CPU time, which each thread of a pool that is too large gets
SATURATED_SHARE = 0.75  # of the cores; serial steps keep even a parallel job below all of them
ONE_CPU = (0.75, 1.3)  # an idle pool spins for a while, so one core's work can show as more
SEVERAL_PROCESSES = 1.5  # at work, on average
# A few swapped pages are normal. The job must also keep waiting for them.
SWAPPED_BYTES, SWAP_FAULTS_PER_S, THRASHING_FAULTS_PER_S = 20e6, 100, 2000
SWAP_WAITING, DISK_WAITING = 0.15, 0.35  # threads that are blocked on a disk, on average
THROTTLED_SHARE = 0.25  # of scheduler periods
# Other processes count from this much, since a desktop and mldoctor itself take a little.
OTHERS_CPUS, OTHERS_SHARE = 0.35, 0.15
FULL_SHARE, NEARLY_FULL_SHARE = 0.95, 0.7  # of the CPUs, used by the job and others together
WAITING_PER_CPU = 0.15  # threads with no CPU, for each CPU that the job uses
PINNED_LOSS, PINNED_USE = 1.5, 0.8  # times as many CPUs on offer; the use of those that it has
SURPLUS_THREADS = 1.75  # for each CPU; a pool's threads are not all at work in every sample
SPINNING_CPUS = 0.25  # of one thread
# For each second of CPU time. A spinning thread uses up its time slices of 2 to 4 ms.
MOST_SPINNING_SWITCHES = 600
BRIEF_WORKER_S = 4
RESTARTS, RESTARTING_SHARE = 2, 0.2  # new processes, and the share of the time that they cost
INPUT_SHARE, WAITING_FOR_INPUT_SHARE = 0.4, 0.25  # some input work is part of any healthy job
READING_SHARE, LEAST_FILES = 0.55, 3
GPU_SHARED, GPU_STARVED, GPU_BUSY = 0.2, 0.5, 0.7  # shares of its time
GIL_SWITCHES_PER_S = 100  # a thread that waits for the GIL wakes 200 times a second
INPUT = ("waiting-for-input", "reading", "decoding", "preparing-input")
SPINNING_POOLS = re.compile(r"(?i)openblas|omp")
POOLS = re.compile(r"(?i)blas|mkl|blis|omp|tbb")


class JobMetrics:
    """The figures of one job. All its checks share them, since the rules take a while to weigh."""

    _last: "JobMetrics | None" = None

    @classmethod
    def of(cls, facts: Facts) -> "JobMetrics":
        if cls._last is None or cls._last.facts is not facts:
            cls._last = cls(facts)
        return cls._last

    def __init__(self, facts: Facts) -> None:
        if facts.job is None:
            raise Skip("only watch and tune see a job")
        self.facts, self.job, self.limits = facts, facts.job, facts.machine.limits
        self.usage, self.shape = known(facts.job.steady), facts.job.shape
        self.cores = self.limits.usable_cores
        self.sampled = Shares(facts.job)

    @functools.cached_property
    def hits(self) -> list[Hit]:
        """The libraries' rules that hold a measured share of the time."""
        situation = {
            "one-core": self.uses_one_core and not self.held_back and not launch(self.facts),
            "gpu": bool(self.job.on_gpu),
            "idle-gpu": bool(self.job.on_gpu) and (self.usage.gpu_share or 1) < GPU_BUSY,
            "idle-cpu": not self.saturated,
            "busy-parent": (self.usage.worker_cpus or 0) <= WORKERS_SHARE * self.usage.cpus,
        }
        needs = {name for name, holds in situation.items() if holds}
        return hits(self.job, self.sampled.stacks, needs) if self.sampled.has_profile else []

    @property
    def has_pattern(self) -> bool:
        return any(hit.is_warning for hit in self.hits)

    def unclaimed_share(self, *doings: str) -> float:
        """The share that no rule has explained."""
        own = {sample for sample in self.sampled.stacks if sample.activity.doing in doings}
        told = {sample for hit in self.hits if hit.is_warning for sample in hit.samples}
        return self.sampled.share(*doings) * (1 - seconds(own & told) / (seconds(own) or 1))

    @property
    def waiting_share(self) -> float:
        """Of the time that its threads wanted a CPU, how much they had none."""
        waiting = self.usage.waiting_cpus or 0
        return waiting / ((waiting + self.usage.cpus) or 1)

    @property
    def idle_cores_share(self) -> float:
        return max(0, 1 - self.usage.cpus / self.cores)

    @property
    def use(self) -> str:
        usable = self.limits.throttling_quota or self.limits.cpus
        return f"It used {self.usage.cpus:.1f} of {count(usable, 'usable CPU')}."

    @property
    def has_pools(self) -> bool:
        return any(map(POOLS.search, self.job.libraries))

    def fewer_threads(self, threads: int, text: str) -> Remedy:
        sized = [sizing for sizing in sizings(self.facts) if sizing.chain]
        return Remedy(text, set={"OMP_NUM_THREADS": str(threads), **fit(sized, threads).set})

    # What holds a job back from outside.

    @property
    def swapping(self) -> bool:
        usage, faults = self.usage, self.usage.faults_per_s or 0
        is_paged_out = (usage.swapped_bytes or 0) >= SWAPPED_BYTES and faults >= SWAP_FAULTS_PER_S
        waits = (usage.io_waiting or 0) >= SWAP_WAITING or faults >= THRASHING_FAULTS_PER_S
        return is_paged_out and waits

    @property
    def throttled(self) -> bool:
        return (self.usage.throttled_share or 0) >= THROTTLED_SHARE and not self.swapping

    @property
    def crowded(self) -> bool:
        """Others use the job's CPUs, and the job would have."""
        usage, others, cpus = self.usage, self.usage.other_cpus or 0, self.limits.cpus
        if usage.waiting_cpus is None:
            wanted = usage.cpus + others >= FULL_SHARE * cpus and usage.cpus >= WORKING_CPUS
        else:
            wanted = (
                usage.waiting_cpus >= WAITING_PER_CPU * max(usage.cpus, 1)
                and usage.cpus + others >= NEARLY_FULL_SHARE * cpus
            )
        is_notable = others >= max(OTHERS_CPUS, OTHERS_SHARE * cpus)
        return wanted and is_notable and not (self.swapping or self.throttled)

    @property
    def pinned(self) -> bool:
        limits = self.limits
        offered = min(len(known_or(limits.cpuset, ())), known_or(limits.quota_cpus, None) or 1e9)
        is_filled = self.usage.cpus >= PINNED_USE * limits.cpus
        if offered < PINNED_LOSS * limits.cpus or not is_filled or self.gpu_busy:
            return False
        # A pool is sized by the affinity, so it has no thread left waiting to show the lack.
        pooled = self.has_pools and (
            self.sampled.share("computing") >= 0.5 or not self.sampled.has_stacks
        )
        half_of_each_core = limits.cores >= known_or(self.facts.machine.cpu.physical_cores, 1 << 30)
        return not half_of_each_core and (pooled or (self.usage.waiting_cpus or 0) >= WORKING_CPUS)

    @property
    def held_back(self) -> bool:
        return self.swapping or self.throttled or self.crowded or self.pinned

    def skip_if_stopped(self) -> None:
        """A job that the kernel keeps stopping does not show how much CPU time it wants."""
        if self.swapping:
            raise Skip("it cannot be judged while the job is swapping")
        if self.throttled:
            raise Skip("it cannot be judged while a CPU quota throttles the job")

    def skip_if_held_back(self) -> None:
        self.skip_if_stopped()
        if self.crowded:
            raise Skip("it cannot be judged while another process takes the job's CPUs")
        if self.pinned:
            raise Skip("it cannot be judged while the job is pinned to too few CPUs")

    def skip_if_explained(self) -> None:
        self.skip_if_held_back()
        if self.oversubscribed:
            raise Skip("it cannot be judged while the job runs too many threads")
        if self.overhead:
            raise Skip("it cannot be judged while the job repeats its set-up")
        if self.input_bound:
            raise Skip("it cannot be judged while the job waits for its input")
        if self.pools_compete:
            raise Skip("it cannot be judged while two thread pools compete")
        if self.has_pattern:
            raise Skip("it cannot be judged until the slow code that job.pattern names is fixed")
        if self.sampled.collects_much:
            raise Skip("it cannot be judged while garbage collection takes the time")

    def skip_without_threads(self) -> None:
        """A job that works has an active thread, so none means that they could not be seen."""
        if not self.shape.threads and self.usage.cpus >= WORKING_CPUS:
            raise Skip("the job's working threads could not be seen")

    # What it does to itself.

    @property
    def oversubscribed(self) -> bool:
        shape, cpus = self.shape, self.limits.usable_cpus
        waiting = self.usage.waiting_cpus
        # Each of several processes has a pool, or one has a pool that is far too large.
        is_too_large = shape.threads >= 2 * cpus + shape.processes - 1 and self._share_the_cpus
        pools = shape.pooled_processes >= SEVERAL_PROCESSES or is_too_large
        return (
            self.has_pools
            and pools
            and shape.threads >= SURPLUS_THREADS * cpus
            and (waiting is None or waiting >= 0.5 * cpus)
            and self.saturated  # threads that wait for the GIL leave CPUs idle
            and not self.held_back
        )

    @property
    def _share_the_cpus(self) -> bool:
        """A pool that sleeps when it is idle, such as a tokenizer's, waits for a CPU but hardly uses one."""
        threads, cpus = self.job.threads, self.limits.usable_cpus
        if not threads or len(threads) >= LISTED_THREADS:
            return True
        least = LEAST_OF_EVEN_SHARE * self.usage.cpus / self.shape.threads
        return sum(thread.cpus >= least for thread in threads) > cpus

    @property
    def pools_compete(self) -> bool:
        """One process has two pools, and the idle one spins on the CPUs that the other needs."""
        pools = [name for name in self.job.libraries if SPINNING_POOLS.search(name)]
        cpus, waiting = self.limits.usable_cpus, self.usage.waiting_cpus or 0
        # A pool that sleeps when it is idle, such as a tokenizer's, takes little CPU time.
        spinning = sum(thread.cpus >= SPINNING_CPUS for thread in self.job.threads)
        is_crowded = spinning > min(cpus, LISTED_THREADS) and waiting >= SPINNING_CPUS * cpus
        is_alone = self.shape.processes < SEVERAL_PROCESSES and not self._has_python_threads
        fits = len(pools) > 1 and cpus > 1 and self.saturated and is_crowded and is_alone
        # A busy pool that sleeps between short tasks, such as JAX's, is switched far more often.
        sleeps = (self.shape.switches_per_s or 0) > MOST_SPINNING_SWITCHES * self.usage.cpus
        return fits and not (sleeps or self.held_back or self.oversubscribed)

    @property
    def restarts_workers(self) -> bool:
        restarts = self.job.processes_restarted
        restarts = self.job.processes_started if restarts is None else restarts
        importing, loading = (
            self.sampled.samples("main", "importing"),
            self.sampled.samples("loader", *INPUT),
        )
        are_too_brief_to_sample = not loading and restarts * BRIEF_WORKER_S >= self.usage.seconds
        lost = self.sampled.share("starting-workers")
        if importing > loading or are_too_brief_to_sample:
            lost += self.sampled.share("waiting-for-input")
        return restarts >= RESTARTS and lost >= RESTARTING_SHARE

    @property
    def overhead(self) -> bool:
        shares = map(self.unclaimed_share, ("predict-overhead", "compiling"))
        return self.restarts_workers or max(shares) >= OVERHEAD_SHARE

    @property
    def reading_is_slow(self) -> bool:
        return (self.usage.io_waiting or 0) >= DISK_WAITING

    @property
    def keeps_reading(self) -> bool:
        """One busy thread reads all the time, and no stack sample says what for."""
        return not self.sampled.has_stacks and (self.usage.reading_share or 0) >= READING_SHARE

    @property
    def input_bound(self) -> bool:
        if self.held_back or self.gpu_busy or self.restarts_workers:
            return False
        if self.sampled.has_stacks:
            # With no model to feed, decoding on every CPU is the job's own work.
            feeds = set(self.job.frameworks) & set(GPU_FRAMEWORKS) or not self.saturated
            # A spawned worker repeats the job's imports, and the job waits for those only once.
            start_up_s = sum(phase.seconds for phase in self.job.phases if phase.is_start_up)
            once = (
                start_up_s / self.usage.seconds if self.sampled.samples("main", "importing") else 0
            )
            waits = self.unclaimed_share("waiting-for-input") - once >= WAITING_FOR_INPUT_SHARE
            return bool(feeds) and (waits or self.unclaimed_share(*INPUT) - once >= INPUT_SHARE)
        one_reader = self.keeps_reading and sum(self.job.data_files.values()) >= LEAST_FILES
        reads_disk = self.reading_is_slow and (self.usage.disk_bytes_per_s or 0) > 0
        return one_reader or (reads_disk and not self.saturated)

    @property
    def saturated(self) -> bool:
        return self.usage.cpus >= SATURATED_SHARE * min(
            self.cores, self.limits.throttling_quota or self.cores
        )

    @property
    def gpu_busy(self) -> bool:
        return self.job.gpu_busy

    @property
    def computing(self) -> bool:
        """A pool that spins while it waits for a reader fills the CPUs too."""
        return self.gpu_busy or (self.saturated and not self.keeps_reading)

    @property
    def gpu_shared(self) -> bool:
        return (self.usage.other_gpu_share or 0) >= GPU_SHARED

    @property
    def gpu_starved(self) -> bool:
        share = self.usage.gpu_share
        return (
            bool(self.job.on_gpu)
            and share is not None
            and share < GPU_STARVED
            and not self.gpu_shared
        )

    @property
    def gpu_unused(self) -> bool:
        could = set(self.job.frameworks) & set(GPU_FRAMEWORKS)
        working = self.usage.cpus >= 0.5 and not self.input_bound
        return self.job.on_gpu is False and bool(could) and working

    @property
    def explained(self) -> bool:
        threads = self.oversubscribed or self.pools_compete
        code = self.overhead or self.has_pattern or self.sampled.collects_much
        return self.held_back or threads or code or self.input_bound

    @property
    def _has_python_threads(self) -> bool:
        """A framework hands work to native threads and waits, which looks like taking turns too."""
        if not self.sampled.has_stacks:
            return not set(self.job.frameworks) & set(GPU_FRAMEWORKS)
        return self.sampled.has_working_threads

    @property
    def takes_turns(self) -> bool:
        """Whether several Python threads share one CPU's worth of work, through the GIL."""
        shape, cpus, switches = self.shape, self.usage.cpus, self.shape.switches_per_s
        if not self.job.python or self.cores < 2 or self.explained or self.gpu_busy:
            return False
        fills_one_cpu = ONE_CPU[0] <= cpus <= ONE_CPU[1] and shape.processes < SEVERAL_PROCESSES
        has_several = shape.threads >= 1.7 or shape.busiest_thread_cpus < 0.6
        is_shared_out = has_several and 0 < shape.busiest_thread_cpus < 0.85 * cpus
        are_pythons = self._has_python_threads and self.sampled.threads_work_at_once
        wake_often = switches is None or switches >= GIL_SWITCHES_PER_S
        return fills_one_cpu and is_shared_out and are_pythons and wake_often

    @property
    def uses_one_core(self) -> bool:
        return (
            self.cores >= 2
            and self.shape.busiest_thread_cpus >= 0.7
            and self.usage.cpus < ONE_CPU[1]
        )

    @property
    def one_thread(self) -> bool:
        return self.uses_one_core and not (self.explained or self.takes_turns or self.job.on_gpu)

    @property
    def diagnosed(self) -> bool:
        serial = self.takes_turns or self.one_thread
        return self.explained or serial or self.gpu_starved or self.gpu_shared or self.gpu_unused
