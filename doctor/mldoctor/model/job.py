"""Facts about a user's own running job. None means that this system does not count it."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from .findings import Trial
from .foreign import Own
from .record import NOT_GATHERED, Record, Unknown

Role = Literal["main", "thread", "loader"]

JOB_CHECKS = "job."  # the prefix of checks that judge what was observed of a job
TUNE_GAIN = "tune.gain"
ASLEEP = ("idle", "waiting")
SEVERAL_PROCESSES = 1.3  # main threads that are seen at once, on average


class Usage(Record, frozen=True, omit_defaults=True, tag=True):
    """Means over a span of the job, for its whole process tree."""

    start_s: float
    seconds: float
    cpus: float
    memory_bytes: int = 0  # resident, with shared pages counted in each process
    waiting_cpus: float | None = None  # threads that were ready to run and had no CPU
    other_cpus: float | None = None  # taken by other processes, on the job's CPUs
    steal_share: float | None = None
    throttled_share: float | None = None  # of scheduler periods, under a quota
    io_waiting: float | None = None  # threads blocked on a disk
    read_bytes_per_s: float | None = None  # from anywhere, the page cache included
    disk_bytes_per_s: float | None = None
    reading_share: float | None = None  # of the time: one busy thread was doing all the reading
    faults_per_s: float | None = None  # page faults that needed the disk
    swapped_bytes: int | None = None
    gpu_share: float | None = None  # of the job's GPUs, or else of those that it could use
    other_gpu_share: float | None = None  # taken by other processes, on one of the job's GPUs


class Task(Record, frozen=True):
    """A process, or one of its threads."""

    name: str
    pid: int
    cpus: float
    thread: int | None = None


class Shape(Record, frozen=True):
    """How the work is spread at a typical moment. Active is running, or waiting for a CPU."""

    processes: float = 0.0  # active
    threads: float = 0.0  # active
    pooled_processes: float = 0.0  # with several active threads
    busiest_thread_cpus: float = 0.0
    switches_per_s: float | None = None  # of the active threads


class Match(Record, frozen=True):
    """A rule that some samples count for, with the line and the call that it is about."""

    rule: Own
    place: str
    call: str


class Activity(Record, frozen=True, omit_defaults=True):
    """The stack samples that found one kind of thread doing one thing, from one line."""

    role: Role  # a main thread, another thread, or a data loader's worker
    doing: Own  # one of model/library.py's Doing, or else python
    place: str  # the innermost line of the user's own code, if there is one
    samples: int
    call: str = ""  # the public library call under that line
    seconds: float | None = None  # that the samples stand for, since their rate varies
    overhead_samples: int = 0  # on lines of a library that only check arguments or pass them on
    rules: tuple[Match, ...] = ()

    @property
    def weight(self) -> float:
        return max(self.samples if self.seconds is None else self.seconds, 0)


class Phase(Record, frozen=True):
    """A stretch of the job in which it ran the same lines."""

    start_s: float
    seconds: float
    activities: tuple[Activity, ...]
    is_start_up: bool = False

    @property
    def leading(self) -> list[Activity]:
        """What the job's end waits for: its main threads, and the work that they are idle for."""
        main = [activity for activity in self.activities if activity.role == "main"]
        # A wait that a rule describes, as for a pool that is being started, is a cause itself.
        idle = [a for a in main if a.doing == "idle" and not a.rules]
        working = [a for a in main if a.doing != "idle" or a.rules]
        threads = [a for a in self.activities if a.role == "thread"]
        threads = [a for a in threads if a.doing not in ASLEEP or a.rules]
        idle_s, threads_s = _total(idle), _total(threads)
        has_workers = _total(main) > SEVERAL_PROCESSES * self.seconds
        unexplained_s = max(idle_s - threads_s - (_total(working) if has_workers else 0), 0)
        return [*working, *_scaled(threads, min(idle_s, threads_s)), *_scaled(idle, unexplained_s)]


def _total(activities: Sequence[Activity]) -> float:
    return sum(activity.weight for activity in activities)


def _scaled(activities: Sequence[Activity], seconds: float) -> list[Activity]:
    total = _total(activities)
    return [replace(a, seconds=a.weight * seconds / total) for a in activities if seconds > 0]


class Observation(Record, frozen=True):
    """What --deep saw at one line: shapes and options, and never data."""

    place: str
    values: dict[str, Own]
    looks: int


class OperationTrial(Record, frozen=True):
    """A rule's fix, tried on one operation at the job's own shapes."""

    rule: Own
    trial: Trial


class Job(Record, frozen=True):
    """Up to `activities`, everything but `timeline` describes the steady state, between start-up and shut-down."""

    program: str  # never its arguments, which may hold secrets
    seconds: float
    steady: Usage | Unknown = NOT_GATHERED
    shape: Shape = Shape()
    timeline: tuple[Usage, ...] = ()
    processes: tuple[Task, ...] = ()
    threads: tuple[Task, ...] = ()
    others: tuple[Task, ...] = ()  # the busiest processes outside the job
    processes_started: int = 0
    python: bool = False
    frameworks: tuple[Own, ...] = ()  # the known libraries that it loaded
    libraries: tuple[str, ...] = ()  # BLAS, OpenMP and GPU libraries
    data_files: dict[str, int] = {}  # the first few that were seen open, by extension
    on_gpu: bool | None = None
    activities: tuple[Activity, ...] | Unknown = NOT_GATHERED
    exit_status: int | None = None  # negative for a signal; None if it was still running
    python_examined: bool = False  # if not, the facts' `python` is mldoctor's own
    phases: tuple[Phase, ...] = ()  # of the whole run
    observations: tuple[Observation, ...] | Unknown | None = None  # None without --deep
    trials: tuple[OperationTrial, ...] = ()
    has_own_affinity: bool = False  # it may use other CPUs than the shell that mldoctor ran in

    @property
    def seen_inside(self) -> tuple[Observation, ...]:
        return self.observations if isinstance(self.observations, tuple) else ()

    @property
    def gpu_busy(self) -> bool:
        share = None if isinstance(self.steady, Unknown) else self.steady.gpu_share
        return bool(self.on_gpu) and (share or 0) >= 0.7


class Attempt(Record, frozen=True):
    """One change that `tune` screened."""

    change: Own
    runs: int
    speedup: float | None = None
    remark: Own = ""
    confirmed: bool | None = None  # whether it is part of a gain that new runs confirmed


UnfinishedCode = Literal[
    "budget", "busy", "cache", "flaky", "files", "interrupted", "noise", "not-triable"
]


class Tuning(Record, frozen=True):
    measure: Own  # what was compared
    runs: int
    attempts: tuple[Attempt, ...] = ()
    unfinished: Own | None = None  # why it could not tell whether anything helps
    reason_code: UnfinishedCode | None = None
