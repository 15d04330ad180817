"""Samples a job's Python stacks with py-spy, in windows, and never pauses the job to do it."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from ..model.foreign import foreign
from ..model.job import Activity
from ..model.record import Unknown, printable
from ..process.pool import WorkerPool
from .others import cpu_seconds
from .stacks import Sighting, libraries_in, sightings
from .task_limit import TASKS_ARE_SCARCE, tasks_are_scarce
from .timeline import added, largest
from .tree import Counters, thread_counts

RATE = 20  # samples a second, of each thread, where that is cheap enough
IMPORTING_RATE = 5  # an import's stacks are deep and costly, and only its end matters
LONGEST_WINDOW_S = 8
NOTABLE_SHARE = 0.1  # of a window's samples
COST = 0.01  # of one CPU, which the rate and the rests between windows keep it to
ATTACH_S = 0.035  # about the CPU time that py-spy needs before its first sample
# py-spy reads every Python thread, asleep or not. Native threads cost far less, and look the same.
THREAD_SAMPLE_S = 0.00016
FEW_THREADS = 8  # in a process, for which the full rate is tried first
# Until it has this many samples from after start-up, it does not rest, unless threads are many.
ENOUGH_SAMPLES, MANY_THREADS = 40, 64
STARTING_THREADS = 32  # new since the last look: many more may follow, so py-spy waits
MOST_THREADS = 2000  # py-spy fails at 4,096, and takes a minute to do so
# A window is cut short when py-spy has used this much CPU time, plus this share of one CPU.
RUNAWAY_S, RUNAWAY_SHARE = 0.15, 0.05
MAX_WINDOWS = 32
MAX_SIGHTINGS = 200
NO_PYTHON = Unknown("the job runs no Python")
TOO_MANY_THREADS = "the job has so many threads that sampling their stacks would slow it down"
REFUSED = (
    "py-spy is not permitted to read the job. It needs root on macOS, --cap-add SYS_PTRACE in "
    "Docker, and root or kernel.yama.ptrace_scope=0 on many Linux systems"
)


def find_py_spy() -> str | None:
    beside = os.pathsep.join([sysconfig.get_path("scripts"), os.path.dirname(sys.executable)])
    return shutil.which("py-spy", path=beside) or shutil.which("py-spy")


def worth_sampling(
    pythons: list[int], tree: dict[int, Counters], busy: dict[int, float]
) -> set[int]:
    """The busiest Python, the one above it and the busiest below it: a trainer and its loader.

    py-spy's own --subprocesses scans the whole machine ten times a second, and samples every worker.
    """

    def busiest(pids: list[int]) -> list[int]:
        return sorted(pids, key=lambda pid: -busy.get(pid, 0))[:1]

    def above(pid: int) -> int | None:
        while (pid := tree[pid].parent) in tree:
            if pid in pythons and (tree[pid].own_s > 0.3 or tree[pid].parent not in tree):
                return pid  # and not a fork server, which does nothing
        return None

    chosen = busiest([pid for pid in pythons if pid in tree])
    for first in chosen[:1]:
        chosen += filter(None, [above(first)])
        below = (pid for pid in pythons if pid in tree and above(pid) == first)
        chosen += busiest([pid for pid in below if busy.get(pid, 0) > 0.02])
    return set(chosen)


class Spy:
    def __init__(self, elapsed_s: Callable[[], float], stop: threading.Event) -> None:
        self._elapsed_s = elapsed_s
        self._stop = stop
        self._program = find_py_spy()
        self._windows: list[tuple[float, float, dict[Sighting, float]]] = []
        self._trouble = NO_PYTHON.reason
        self._rate: int | None = None
        self._most_threads = MOST_THREADS
        self._spent_s = 0.0  # CPU time, since the job's start-up
        self.libraries: set[str] = set()  # that the samples have shown

    def run(
        self,
        pool: WorkerPool,
        targets: Callable[[], Mapping[int, int]],
        directory: Callable[[], str],
    ) -> None:
        """`targets` gives the processes to sample, and how many threads each has."""
        failures = count = 0
        while not self._stop.wait(0.2):
            threads = targets()
            count_before, count = count, sum(threads.values())
            if not threads or count - count_before > STARTING_THREADS:
                continue
            if not self._program:
                self._trouble = "py-spy is not installed"
                return
            if not self._can_afford(threads):
                self._trouble = TOO_MANY_THREADS
                self._stop.wait(1)
            elif tasks_are_scarce():
                self._trouble = TASKS_ARE_SCARCE
                self._stop.wait(LONGEST_WINDOW_S)
            else:
                start_s, cost_s = self._elapsed_s(), _children_s()
                rate = self._next_rate(threads)
                seen = self._window(pool, threads, rate, directory)
                end_s, cost_s = self._elapsed_s(), _children_s() - cost_s
                self._keep(start_s, end_s, seen)
                if not _shows_start_up(seen):
                    self._adapt_rate(targets() or threads, rate * (end_s - start_s), cost_s)
                failures = 0 if seen else min(failures + 1, 12)
                rest_s = self._rest_s(seen, end_s - start_s, cost_s, len(threads))
                if seen and self._needs_samples(threads):
                    rest_s = 0
                self._stop.wait(max(rest_s, min(2**failures / 4 - 0.5, self._age_s() / 2)))

    def _age_s(self) -> float:
        return self._elapsed_s() - self.opening_s("importing")

    def _needs_samples(self, threads: Mapping[int, int]) -> bool:
        """Whether a job that ended now would have too few samples for a verdict."""
        steady = [seen for _, _, seen in self._windows if not _shows_start_up(seen)]
        samples = sum(count for seen in steady for key, count in seen.items() if key[0] == "main")
        return bool(steady) and samples < ENOUGH_SAMPLES and max(threads.values()) <= MANY_THREADS

    def _next_rate(self, threads: Mapping[int, int]) -> int:
        last = self._windows[-1][2] if self._windows else {}
        if _share(last, "importing") > 1 - NOTABLE_SHARE:
            return IMPORTING_RATE
        if self._rate:
            return max(self._rate, RATE // 2) if self._needs_samples(threads) else self._rate
        # Compiling can last through most of a short job, and leave little time for samples.
        is_compiling = _share(last, "compiling") > NOTABLE_SHARE
        return RATE if is_compiling or max(threads.values()) <= FEW_THREADS else RATE // 2

    def _can_afford(self, threads: Mapping[int, int]) -> bool:
        """Whether the first sample is cheap enough, even if all the threads are Python's."""
        most = max(threads.values())
        first_sample_s = 3 * most * THREAD_SAMPLE_S  # attaching reads every stack twice
        return most <= self._most_threads and first_sample_s <= ATTACH_S + COST * self._elapsed_s()

    def _adapt_rate(self, threads: Mapping[int, int], samples: float, cost_s: float) -> None:
        """Set the rate from what the last window cost. Stop if one sample a second is too much."""
        most = max(threads.values())
        if most > FEW_THREADS:
            sample_s = max(cost_s - ATTACH_S * len(threads), 0.001) / max(samples, 1)
            affordable = COST / sample_s
            self._rate = min(max(round(affordable), 1), RATE)
            if affordable < 0.3 and most * THREAD_SAMPLE_S > COST:
                self._most_threads, self._trouble = most // 2, TOO_MANY_THREADS

    def _rest_s(
        self, seen: dict[Sighting, float], seconds: float, cost_s: float, processes: int
    ) -> float:
        """How long to rest after a window, to pay for it."""
        age_s = self._age_s()
        if not seen or _shows_start_up(seen):
            # A short job needs samples from after its start-up, however long that took.
            return min(cost_s / COST - seconds, age_s / (8 if age_s < 12 else 2))
        self._spent_s += cost_s
        return (self._spent_s - ATTACH_S * processes) / COST - age_s

    def _window(
        self, pool: WorkerPool, pids: Iterable[int], rate: int, directory: Callable[[], str]
    ) -> dict[Sighting, float]:
        seconds = min(max(2, int(self._age_s() / 3)), LONGEST_WINDOW_S)
        files = {pid: os.path.join(pool.supervisor.scratch, f"stacks-{pid}") for pid in pids}
        seen: Counter[Sighting] = Counter()
        with contextlib.ExitStack() as stack:
            spies = {
                pid: stack.enter_context(self._start(pool, pid, seconds, rate, file))
                for pid, file in files.items()
            }
            self._wait_for(spies, seconds)
            for pid, spy in spies.items():
                try:
                    folded = Path(files[pid]).read_text("utf-8", "replace").split("\n")
                    self.libraries = self.libraries | libraries_in(folded)
                    for sighting, samples in sightings(folded, directory()):
                        seen[sighting] += samples
                    os.unlink(files[pid])
                except OSError:
                    self._note_failure(spy)
        return dict(seen)

    def _wait_for(self, spies: dict[int, subprocess.Popen[bytes]], seconds: int) -> None:
        start = time.monotonic()
        while any(spy.poll() is None for spy in spies.values()):
            stopped, waited_s = self._stop.wait(0.2), time.monotonic() - start
            threads = thread_counts(spies)
            crowded = [spy for pid, spy in spies.items() if threads.get(pid, 0) > FEW_THREADS]
            used_s = max(cpu_seconds(spy.pid for spy in crowded).values(), default=0)
            if crowded and not self._can_afford(threads):  # the threads have only just started
                return
            if stopped or waited_s > seconds + 2 or used_s > RUNAWAY_S + RUNAWAY_SHARE * waited_s:
                for spy in spies.values():
                    _finish(spy)
                return

    def _start(
        self, pool: WorkerPool, pid: int, seconds: int, rate: int, file: str
    ) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
        assert self._program
        options = f"--pid {pid} --duration {seconds} --rate {rate} --format raw"
        flags = "--nonblocking --idle --full-filenames"
        return pool.supervisor.helper(
            [self._program, "record", *options.split(), *flags.split(), "--output", file],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )

    def _note_failure(self, spy: subprocess.Popen[bytes]) -> None:
        said = spy.stderr.read(2000).decode(errors="replace") if spy.poll() and spy.stderr else ""
        if any(words in said.lower() for words in ("permission denied", "not permitted", "root")):
            self._trouble = REFUSED
        elif self._trouble != REFUSED:
            message = " ".join(said.split())[:200]
            self._trouble = (
                f"py-spy failed: {foreign(message) if message else 'it gave no samples'}"
            )

    def _keep(self, start_s: float, end_s: float, seen: dict[Sighting, float]) -> None:
        windows = [*self._windows, (start_s, end_s, seen)] if seen else self._windows
        if len(windows) > MAX_WINDOWS:  # join the neighbours that cover the least time
            n = min(range(MAX_WINDOWS), key=lambda n: windows[n + 1][1] - windows[n][0])
            both = largest(added([windows[n][2], windows[n + 1][2]]), MAX_SIGHTINGS)
            windows[n : n + 2] = [(windows[n][0], windows[n + 1][1], both)]
        self._windows = windows

    def opening_s(self, *doings: str) -> float:
        """For how long the job began by doing these things."""
        until_s = 0.0
        for start_s, end_s, seen in self._windows:
            share = _share(seen, *doings)
            until_s = start_s + share * (end_s - start_s) if share > 0.1 else until_s
            if share < 0.5:
                break
        return until_s

    def activities(self, from_s: float) -> tuple[Activity, ...] | Unknown:
        steady = [seen for start_s, end_s, seen in self._windows if start_s + end_s > 2 * from_s]
        if not steady:
            gave_up = not self._windows or self._trouble in (TOO_MANY_THREADS, TASKS_ARE_SCARCE)
            return Unknown(self._trouble if gave_up else "none were taken after start-up")
        seen = added(steady)
        # A first compilation can come late and last long. Only one that goes on is the job's habit.
        late_s = self._windows[-1][1] - (self._windows[-1][1] - from_s) / 3
        late = added(each for _, end_s, each in self._windows if end_s > late_s)
        if _share(late, "compiling") <= 0.1:
            seen = {key: samples for key, samples in seen.items() if key[1] != "compiling"}
        return tuple(
            Activity(role, doing, printable(place), int(samples))
            for (role, doing, place), samples in largest(seen, MAX_SIGHTINGS // 2).items()
        )


def _shows_start_up(seen: dict[Sighting, float]) -> bool:
    return _share(seen, "importing", "compiling") > NOTABLE_SHARE


def _children_s() -> float:
    """The CPU time of the helpers that have ended."""
    return sum(os.times()[2:4])


def _share(seen: dict[Sighting, float], *doings: str) -> float:
    """Of the main threads' samples."""
    main = {key: samples for key, samples in seen.items() if key[0] == "main"}
    return sum(main[key] for key in main if key[1] in doings) / (sum(main.values()) or 1)


def _finish(spy: subprocess.Popen[bytes]) -> None:
    """It writes its samples when it is interrupted, as it does when the job ends."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if sys.platform != "win32":
            spy.send_signal(signal.SIGINT)
        spy.wait(0.5)
