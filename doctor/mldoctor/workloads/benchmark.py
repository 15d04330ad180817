"""One benchmark, prepared in workers and run in bursts."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from ..errors import WorkerError, blaming_the_remedy
from ..machine.memory import available_bytes
from ..model.findings import Trial
from ..model.machine import Limits
from ..model.plugin import Benchmark, Probe
from ..process.pool import WorkerPool
from ..process.worker import Worker

Digest = Sequence[float | None]  # None stands for NaN or infinity

BURST_S = 0.02
SELF_WARMING_S = 0.012  # a call this long needs no other before it
COPIES_WARM_S, COPIES_BURST_S = 0.02, 0.15  # long enough that several copies really overlap
CALL_S = 0.004  # a size is large enough once a call takes this long
TRIAL_CALL_S = 0.012  # the changed side takes a size at which threads have room to help
SLOW_CALL_S = 0.1  # unless the unchanged side takes this long on a smaller one
MEMORY_SHARE = 1 / 3  # of what is free
TIMEOUT_S = 60.0


class NoRoom(WorkerError):
    """Too little memory is free."""

    blameless = True


class BenchmarkWorkload:
    """Several workers can run the benchmark at once. Their rates then add up."""

    def __init__(
        self,
        pool: WorkerPool,
        limits: Limits,
        workers: Sequence[Worker],
        probe: Probe,
        benchmark: Benchmark,
    ) -> None:
        self._pool = pool
        self._limits = limits
        self._workers = workers
        self._path = benchmark.path or probe.path
        self._work = 0.0
        self._result: Digest | None = None
        self.benchmark = benchmark
        self.id = probe.benchmark_id(benchmark)
        self.slot = 0  # two workloads in one worker need one each
        self.size = 0
        self.ladder: dict[int, float] = {}
        self.call_s = self.first_call_s = 0.0

    @property
    def throttled(self) -> bool:
        quota = self._limits.throttling_quota
        return quota is not None and (quota < 1 or self.benchmark.threaded)

    @property
    def prepared_rate(self) -> float:
        """The rate of the best call while preparing: rough, but free."""
        return self._work / self.call_s / self.benchmark.per

    def prepare(
        self, sizes: Sequence[int] | None = None, enough_s: float = CALL_S
    ) -> "BenchmarkWorkload":
        """Choose the first size at which a call takes `enough_s`, and set it up."""
        sizes = sizes or self.benchmark.sizes
        if needs := self.benchmark.memory_bytes:
            room = available_bytes() * MEMORY_SHARE / len(self._workers)
            sizes = [size for size in sizes if needs(size) <= room]
            if not sizes:
                raise NoRoom("too little memory is free for this benchmark")
        for worker in self._workers:
            prepared = self._ask(
                worker,
                "prepare",
                slot=self.slot,
                path=self._path,
                function=self.benchmark.function,
                sizes=list(sizes),
                enough_s=enough_s,
            )
            sizes = [prepared["size"]]
        self.size, self._work = prepared["size"], prepared["work"]
        self.ladder = {size: rate / self.benchmark.per for size, rate in prepared["ladder"]}
        self.call_s, self.first_call_s = prepared["call_s"], prepared["first_call_s"]
        return self

    def prepare_beside(self, changed: "BenchmarkWorkload", *, same_work: bool) -> None:
        """Prepare both sides of a trial. With `same_work`, their results are taken too."""
        if self.benchmark.sizes != changed.benchmark.sizes:
            self.prepare(enough_s=TRIAL_CALL_S * 2)
            changed.prepare()
        else:
            with blaming_the_remedy():
                changed.prepare(enough_s=TRIAL_CALL_S)
            self.prepare(
                [size for size in self.benchmark.sizes if size <= changed.size], SLOW_CALL_S
            )
            if self.size != changed.size:
                with blaming_the_remedy():
                    changed.prepare([self.size])
        if same_work:
            self._result = self.result()
            with blaming_the_remedy():
                changed._result = changed.result()

    def measure(self, turn: int = 0, seconds: float = BURST_S) -> float:
        """The mean rate over one burst. `turn` picks the CPU for a benchmark of one thread."""
        # A pool needs a moment to wake. A call much longer than that is its own warm-up.
        warm_s = seconds / 4 if self.call_s < max(seconds, SELF_WARMING_S) else 0.0
        if self.throttled:  # spend the quota that built up at rest, then span several periods
            warm_s, seconds = self._limits.quota_period_s, 2 * self._limits.quota_period_s
        elif len(self._workers) > 1:
            warm_s, seconds = COPIES_WARM_S, COPIES_BURST_S
        spreads = self.benchmark.threaded or self.benchmark.on_device or len(self._workers) > 1
        for worker in self._workers:
            worker.send(
                "burst",
                slot=self.slot,
                warm_s=warm_s,
                seconds=seconds,
                turn=None if spreads else turn,
            )
        calls_s: list[float] = [self._pool.receive(worker, TIMEOUT_S) for worker in self._workers]
        return sum(self._work / call_s for call_s in calls_s) / self.benchmark.per

    def same_result_as(self, other: "BenchmarkWorkload") -> bool | None:
        return same_digest(self._result, other._result, self.benchmark.tolerance)

    def untested(self) -> Trial:
        benchmark = self.benchmark
        return Trial(
            "untested",
            self.id,
            workload=benchmark.title,
            unit=benchmark.unit,
            size=self.size,
            shape=benchmark.shape.format(self.size),
        )

    @contextlib.contextmanager
    def running(self, seconds: float) -> Iterator[None]:
        """Keep the benchmark going, as a load for something else to watch."""
        self._workers[0].send("burst", slot=self.slot, warm_s=0, seconds=seconds, turn=None)
        try:
            yield
        finally:
            self._pool.receive(self._workers[0], seconds + TIMEOUT_S)

    def result(self) -> Digest | None:
        digest: Digest | None = self._ask(self._workers[0], "result", slot=self.slot)
        return digest

    def call(self, function: str, *arguments: Any) -> None:
        """Call a function of the benchmark's file, in each worker."""
        for worker in self._workers:
            self._ask(worker, "call", path=self._path, function=function, arguments=arguments)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _ask(self, worker: Worker, name: str, **arguments: Any) -> Any:
        return self._pool.ask(worker, name, TIMEOUT_S, **arguments)


def same_digest(first: Digest | None, second: Digest | None, tolerance: float) -> bool | None:
    """Whether two results of a benchmark agree, relative to their largest value. None without any."""
    if first is None and second is None:
        return None
    if first is None or second is None or len(first) != len(second):
        return False
    scale = max((abs(number) for number in first if number is not None), default=0)
    return all(
        a is b if a is None or b is None else abs(a - b) <= tolerance * scale
        for a, b in zip(first, second, strict=True)
    )
