"""What this CPU should reach: measured where that is possible, else from its width and clock."""

import contextlib
import platform
import sys
from collections.abc import Iterator

from ..errors import WorkerError
from ..model.environment import Environment
from ..model.facts import Measurement
from ..model.machine import Machine
from ..model.plugin import WORKER_FILES, Benchmark, Probe
from ..model.record import Record, known_or
from ..process.pool import WorkerPool
from ..workloads.benchmark import BenchmarkWorkload

USUAL_CLOCK_GHZ = 2.5
# These have four vector units of 128 bits, and most cores have two (AWS's guide to Graviton).
FOUR_UNITS = ("Neoverse V1", "Neoverse V2")
CLOCK = Benchmark("clock", "CPU clock", unit="GHz", per=1e9, sizes=(100_000,))
PEAK = Benchmark(
    "peak",
    "CPU's float32 peak",
    unit="GFLOP/s",
    per=1e9,
    sizes=(500_000, 2_000_000, 8_000_000),
    threaded=True,
    sweep=True,
)
CPU = Probe("cpu", WORKER_FILES / "cpu.py", benchmarks=(CLOCK, PEAK))


@contextlib.contextmanager
def cpu_workloads(
    pool: WorkerPool, environment: Environment, machine: Machine
) -> Iterator[tuple[BenchmarkWorkload, BenchmarkWorkload]]:
    """The benchmarks of the clock and the peak. Raises WorkerError where they cannot run."""
    instructions = known_or(machine.cpu.instructions, ())
    if sys.platform == "win32" or platform.machine() != "x86_64" or "fma" not in instructions:
        raise WorkerError("the CPU's peak is measured only on x86-64 with FMA, outside Windows")
    with contextlib.closing(pool.start(environment.with_own_python())) as worker:
        clock, peak = (
            BenchmarkWorkload(pool, machine.limits, [worker], CPU, b) for b in (CLOCK, PEAK)
        )
        peak.call("set_width", machine.cpu.vector_bits)
        yield clock, peak


class Reference(Record, frozen=True, kw_only=True):
    clock_ghz: float
    peaks: dict[int, float]  # float32 GFLOP/s, by thread count
    measured: bool

    @classmethod
    def of(cls, machine: Machine, measurements: tuple[Measurement, ...]) -> "Reference":
        by_id = {measurement.id: measurement for measurement in measurements}
        if "cpu.clock" in by_id and "cpu.peak" in by_id:
            return cls(
                clock_ghz=by_id["cpu.clock"].rate, peaks=by_id["cpu.peak"].scaling, measured=True
            )
        limits = machine.limits
        clock_ghz = known_or(machine.cpu.clock_mhz, USUAL_CLOCK_GHZ * 1e3) / 1e3
        clock_ghz *= min(1, limits.throttling_quota or 1)
        units = 4 if machine.cpu.microarchitecture in FOUR_UNITS else 2
        # A unit does two operations at once if it can multiply and add.
        fused = {"fma", "asimd"} & set(known_or(machine.cpu.instructions, ()))
        core = clock_ghz * known_or(machine.cpu.vector_bits, 128) / 32 * units * (2 if fused else 1)
        return cls(
            clock_ghz=clock_ghz,
            peaks={1: core, limits.usable_cores: core * limits.usable_cores},
            measured=False,
        )

    def expected(self, benchmark: Benchmark, threads: int | None = None) -> float | None:
        """With every usable CPU, unless a thread count is given."""
        gain = max(self.peaks.values()) / self.peaks[1] if benchmark.threaded else 1
        gain = min(gain, threads or gain)
        if benchmark.peak_share:
            return benchmark.peak_share * self.peaks[1] * gain
        if benchmark.per_cycle:  # such work is too short to scale far
            return benchmark.per_cycle * self.clock_ghz * 1e9 / benchmark.per * min(gain, 2)
        return None
