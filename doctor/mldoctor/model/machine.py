"""Facts about the machine. None means that there is no such thing; Unknown, that we cannot tell."""

import math
from typing import Literal

from .foreign import Own, Version
from .gpu import Accelerators, Gpu
from .record import NOT_GATHERED, Record, Unknown, known_or


class CLibrary(Record, frozen=True, tag=True):
    name: Literal["glibc", "musl"]
    version: Version | None = None  # musl does not give its own


class Tool(Record, frozen=True):
    """A compiler, a build tool or a GPU toolkit."""

    name: Own
    version: Version | None  # None if its files do not say


class System(Record, frozen=True):
    name: Own  # Linux, Darwin or Windows
    release: Version
    architecture: Own
    distribution: Own | None = None
    libc: CLibrary | Unknown | None = NOT_GATHERED  # None: it is not Linux
    hypervisor: Own | Unknown | None = NOT_GATHERED
    tools: tuple[Tool, ...] = ()


class Cpu(Record, frozen=True):
    model: Own | Unknown = NOT_GATHERED
    vendor: Own | Unknown = NOT_GATHERED  # intel, amd, apple, or as the CPU names itself
    instructions: tuple[Own, ...] | Unknown = NOT_GATHERED  # the vector ones, as Linux spells them
    physical_cores: int | Unknown = NOT_GATHERED
    logical_cores: int | Unknown = NOT_GATHERED
    performance_cores: int | Unknown | None = NOT_GATHERED  # None: all cores are alike
    numa_nodes: int | Unknown = NOT_GATHERED
    clock_mhz: float | Unknown = NOT_GATHERED
    unread_instructions: tuple[Own, ...] = ()  # which it may have, and the system does not show
    family: int | None = None
    model_number: int | None = None  # on Arm, the part number
    stepping: int | None = None
    microarchitecture: Own | None = None
    cache_bytes: dict[int, int] = {}  # by level, from 2: each cache that the first CPU uses

    @property
    def vector_bits(self) -> int | Unknown:
        """The widest vectors that a BLAS can use."""
        if isinstance(self.instructions, Unknown):
            return self.instructions
        have = set(self.instructions)
        if {"avx512f", "avx512vl"} <= have:
            return 512
        return 256 if "avx" in have else 128


class Limits(Record, frozen=True):
    """What this process may use of the CPUs."""

    cpus: int  # logical CPUs left by affinity and cpuset
    cores: int  # the physical cores under those
    affinity: tuple[int, ...] | Unknown = NOT_GATHERED
    cpuset: tuple[int, ...] | Unknown = NOT_GATHERED  # what the affinity could be widened to
    quota_cpus: float | Unknown | None = NOT_GATHERED
    quota_period_s: float = 0.1

    @property
    def throttling_quota(self) -> float | None:
        """The quota, if busy threads on every allowed CPU would run into it."""
        quota = known_or(self.quota_cpus, None)
        return quota if quota is not None and quota < self.cpus else None

    @property
    def usable_cpus(self) -> int:
        """How many threads can run at once, with the quota rounded up."""
        return math.ceil(self.throttling_quota or self.cpus)

    @property
    def usable_cores(self) -> int:
        """How many threads can each have a whole core, unthrottled."""
        return max(1, min(self.cores, math.floor(self.throttling_quota or self.cpus)))


class Memory(Record, frozen=True):
    total_bytes: int | Unknown = NOT_GATHERED
    available_bytes: int | Unknown = NOT_GATHERED  # with the limit counted
    limit_bytes: int | Unknown | None = NOT_GATHERED
    shared_bytes: int | Unknown = NOT_GATHERED  # the size of /dev/shm
    huge_pages: Own | Unknown = NOT_GATHERED  # always, madvise or never
    address_space_bytes: int | Unknown | None = NOT_GATHERED  # the limit of `ulimit -v`


class Process(Record, frozen=True):
    pid: int
    name: str
    cpus: float


class Load(Record, frozen=True, tag=True):
    """What others did to this machine during the examination."""

    other_cpus: float  # CPU time that other processes took on the CPUs that we may use
    steal_share: float | Unknown = NOT_GATHERED
    swap_bytes_per_s: float | Unknown = NOT_GATHERED
    memory_stall_share: float | Unknown = NOT_GATHERED
    processes: tuple[Process, ...] = ()
    # Which of them are bad enough that timings mean nothing.
    spoilers: tuple[Literal["processes", "steal", "memory", "quota"], ...] = ()


class Power(Record, frozen=True):
    governor: Own | Unknown = NOT_GATHERED
    driver: Own | Unknown = NOT_GATHERED
    clock_cap_share: float | Unknown = NOT_GATHERED  # the allowed top clock over the hardware's
    saving_mode: Own | Unknown | None = NOT_GATHERED  # the name of the one that is on
    on_battery: bool | Unknown = NOT_GATHERED
    thermal_throttle_share: float | Unknown = NOT_GATHERED  # of the examination's time


class ReadTest(Record, frozen=True, tag=True):
    files: int
    bytes: int
    seconds: float
    open_s: float  # the mean time to open a file and get its first megabyte
    bytes_per_s: float | None  # within large files, if there were any
    uncached: bool


class Volume(Record, frozen=True):
    role: Literal["environment", "data"]
    path: str
    filesystem: Own | Unknown = NOT_GATHERED
    kind: Literal["local", "network", "windows-drive", "spinning"] | Unknown = NOT_GATHERED
    read: ReadTest | Unknown = NOT_GATHERED


class Machine(Record, frozen=True):
    system: System
    cpu: Cpu
    limits: Limits
    memory: Memory
    gpus: tuple[Gpu, ...] | Unknown = NOT_GATHERED
    accelerators: Accelerators = Accelerators()
    load: Load | Unknown = NOT_GATHERED
    power: Power = Power()
    volumes: tuple[Volume, ...] = ()
