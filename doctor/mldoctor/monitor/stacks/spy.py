"""Samples a job's Python stacks with py-spy, in one window after another. It sends the job no signal."""

import contextlib
import functools
import logging
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from ...machine.processes import only_ancestors_may_read
from ...model.foreign import foreign
from ...model.profile import Activity
from ...model.record import Unknown
from ...process.pool import WorkerPool
from ..counters.others import cpu_seconds
from ..counters.tree import Counters, thread_counts
from ..same_cpu import move_beside
from ..task_limit import TASKS_ARE_SCARCE, tasks_are_scarce
from .frames import Folders, read_threads
from .profile import NOTABLE_SHARE, START_UP, Profile, Slice, joined, sliced
from .sightings import sighting

log = logging.getLogger(__name__)

RATE = 20  # samples a second, of each thread, where that is cheap enough
IMPORTING_RATE = 10  # an import's stacks are deep and costly, and say little
SHORTEST_WINDOW_S, LONGEST_WINDOW_S = 2, 30  # a longer one pays less for attaching
COST = 0.01  # of one CPU, which the rate keeps it to once there are enough samples
# Until the cost so far is within that, the rate stays low, and new processes are followed later.
CATCHING_UP_RATE = 2
ATTACH_S = 0.035  # about the CPU time that py-spy needs before its first sample
# py-spy reads every Python thread, asleep or not. Native threads cost far less, and look the same.
THREAD_SAMPLE_S = 0.00016
FEW_THREADS = 8  # in a process; with more, py-spy's cost is followed during a window
SOME_THREADS = 16  # for which the full rate is tried first
# Until it has this many samples from after start-up, it keeps a high rate, unless threads are many.
ENOUGH_SAMPLES, MANY_THREADS = 100, 64
STARTING_THREADS = 32  # new since the last look: many more may follow, so py-spy waits
MOST_THREADS = 2000  # py-spy fails at 4,096, and takes a minute to do so
# A window is cut short when py-spy has used this much CPU time, plus this share of one CPU.
RUNAWAY_S, RUNAWAY_SHARE = 0.15, 0.05
POLL_S = 0.2
# A window ends once other processes have had the work for this long.
RETARGET_S, SAVING_RETARGET_S = 2.0, 20.0
NO_PYTHON = Unknown("the job runs no Python")
TOO_MANY_THREADS = "the job has so many threads that sampling their stacks would slow it down"
REFUSED = (
    "py-spy is not permitted to read the job. It needs root on macOS, --cap-add SYS_PTRACE in "
    "Docker, and root or kernel.yama.ptrace_scope=0 on many Linux systems"
)
UNDER_YAMA = (
    ". With ptrace_scope=1 it can read the command's first process, so start `python` directly, "
    "with no script or launcher before it"
)
# What py-spy says on Linux, macOS and Windows.
REFUSAL = re.compile(r"(?i)permission denied|not permitted|requires root|access is denied")


@functools.cache
def find_py_spy() -> str | None:
    beside = os.pathsep.join([sysconfig.get_path("scripts"), os.path.dirname(sys.executable)])
    return shutil.which("py-spy", path=beside) or shutil.which("py-spy")


def start_py_spy(
    pool: WorkerPool, pid: int, seconds: int, rate: int, file: Path, flags: str
) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    options = f"--pid {pid} --duration {seconds} --rate {rate} --format speedscope {flags}"
    return pool.supervisor.helper(
        [
            find_py_spy() or "py-spy",
            "record",
            *options.split(),
            "--full-filenames",
            "-o",
            str(file),
        ],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )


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
    def __init__(
        self,
        elapsed_s: Callable[[], float],
        stop: threading.Event,
        python_threads: Callable[[], Mapping[int, int]] = dict,
    ) -> None:
        self._python_threads = python_threads
        self._elapsed_s = elapsed_s
        self._stop = stop
        self._trouble = NO_PYTHON.reason
        self._rate: int | None = None
        self._most_threads = MOST_THREADS
        self._spent_s = 0.0  # of CPU time, by py-spy and on reading its samples
        self._wasted_s = 0.0  # the part of that which gave no sample
        self._is_saving = False
        self.profile = Profile()

    def run(
        self,
        pool: WorkerPool,
        targets: Callable[[], Mapping[int, int]],
        folders: Callable[[], Folders],
    ) -> None:
        """`targets` gives the processes to sample, and how many threads each has."""
        failures = count = 0
        pause_s = POLL_S
        while not self._stop.wait(pause_s):
            threads, pause_s = targets(), POLL_S
            count_before, count = count, sum(threads.values())
            if not threads or count - count_before > STARTING_THREADS:
                continue
            if not find_py_spy():
                self._trouble = "py-spy is not installed"
                return
            if not self._can_afford(threads):
                self._trouble, pause_s = TOO_MANY_THREADS, 1
            elif tasks_are_scarce():
                self._trouble, pause_s = TASKS_ARE_SCARCE, LONGEST_WINDOW_S
            else:
                self._is_saving = self._is_over_budget(threads)
                cost_s, rate = _cpu_s(), self._next_rate(threads)
                slices = self._window(pool, targets, rate, folders)
                self.profile.add(slices)
                window, cost_s = joined(slices), _cpu_s() - cost_s
                self._spent_s += cost_s
                if not slices and max(threads.values()) > MANY_THREADS:
                    self._wasted_s += cost_s
                log.debug(
                    "%d stack samples at %d a second cost %.3f s",
                    window.process_samples,
                    rate,
                    cost_s,
                )
                seconds = window.end_s - window.start_s
                if slices and window.share(*START_UP) <= NOTABLE_SHARE:
                    self._adapt_rate(targets() or threads, rate * seconds, cost_s)
                failures = 0 if slices else min(failures + 1, 12)
                pause_s = 2**failures / 4 - 0.25
                if self._is_saving and seconds < SHORTEST_WINDOW_S:  # its processes are short-lived
                    pause_s = max(pause_s, ATTACH_S / COST - seconds)
                pause_s = max(0, min(pause_s, self._age_s() / 2))

    def _is_over_budget(self, threads: Mapping[int, int]) -> bool:
        return self._spent_s > COST * self._elapsed_s() and not self._needs_samples(threads)

    def _age_s(self) -> float:
        return self._elapsed_s() - self.profile.opening_s("importing")

    def _missing_samples(self) -> int:
        """How many more a job that ended now would need for a profile."""
        later = self.profile.since(self.profile.start_up_s())
        return max(ENOUGH_SAMPLES - sum(part.process_samples for part in later), 0)

    def _needs_samples(self, threads: Mapping[int, int]) -> bool:
        return bool(self._missing_samples()) and max(threads.values()) <= MANY_THREADS

    def _next_rate(self, threads: Mapping[int, int]) -> int:
        if joined(self.profile.slices[-2:]).share("importing") > 1 - NOTABLE_SHARE:
            return IMPORTING_RATE
        full_rate = RATE if max(threads.values()) <= SOME_THREADS else RATE // 2
        if self._rate is None:
            return full_rate
        if self._is_saving:
            return min(self._rate, CATCHING_UP_RATE)
        return max(self._rate, full_rate) if self._needs_samples(threads) else self._rate

    def _can_afford(self, threads: Mapping[int, int]) -> bool:
        """Whether the first sample is cheap enough, even if all the threads are Python's."""
        most = max(threads.values())
        first_sample_s = 3 * most * THREAD_SAMPLE_S  # attaching reads every stack twice
        allowed_s = ATTACH_S + max(COST * self._elapsed_s() - self._wasted_s, 0)
        return most <= self._most_threads and first_sample_s <= allowed_s

    def _adapt_rate(self, threads: Mapping[int, int], samples: float, cost_s: float) -> None:
        """Set the rate from what the last window cost. Stop if one sample a second is too much."""
        most = max(threads.values())
        sample_s = max(cost_s - ATTACH_S * len(threads), 0.001) / max(samples, 1)
        affordable = COST / sample_s
        self._rate = min(max(round(affordable), 1), RATE)
        if affordable < 0.3 and most * THREAD_SAMPLE_S > COST:
            self._most_threads, self._trouble = most // 2, TOO_MANY_THREADS

    def _window(
        self,
        pool: WorkerPool,
        targets: Callable[[], Mapping[int, int]],
        rate: int,
        folders: Callable[[], Folders],
    ) -> list[Slice]:
        files = {pid: Path(pool.supervisor.scratch, f"stacks-{pid}") for pid in targets()}
        longest_s = LONGEST_WINDOW_S
        if rate == RATE and (missing := self._missing_samples()):  # then the rate may fall
            longest_s = math.ceil(missing / rate / max(len(files), 1))
        seconds = max(SHORTEST_WINDOW_S, min(int(self._age_s()), longest_s))
        processes, start_s = [], self._elapsed_s()
        with contextlib.ExitStack() as stack:
            spies = {
                pid: stack.enter_context(
                    start_py_spy(pool, pid, seconds, rate, file, "--nonblocking --idle")
                )
                for pid, file in files.items()
            }
            self._wait_for(spies, seconds, rate, targets)
            end_s = self._elapsed_s()
            for pid, spy in spies.items():
                try:
                    threads = read_threads(files[pid].read_bytes(), folders())
                    files[pid].unlink()
                except (OSError, ValueError):
                    self._note_failure(spy)
                    continue
                directory = folders().directory
                processes.append([[sighting(s, directory) for s in thread] for thread in threads])
                for thread in threads:
                    self.profile.count_visits(thread)
        return sliced(start_s, end_s, processes)

    def _wait_for(
        self,
        spies: dict[int, subprocess.Popen[bytes]],
        seconds: int,
        rate: int,
        targets: Callable[[], Mapping[int, int]],
    ) -> None:
        start, on_target_s = time.monotonic(), 0.0
        poll_s = max(POLL_S, 1 / rate)
        patience_s = SAVING_RETARGET_S if self._is_saving else RETARGET_S
        while any(spy.poll() is None for spy in spies.values()):
            stopped, waited_s = self._stop.wait(poll_s), time.monotonic() - start
            for pid, thread in self._python_threads().items():
                if pid in spies and spies[pid].poll() is None:
                    move_beside(spies[pid].pid, pid, thread)
            wanted = targets()
            threads = wanted if wanted.keys() == spies.keys() else thread_counts(spies)
            crowded = [spy for pid, spy in spies.items() if threads.get(pid, 0) > FEW_THREADS]
            used_s = max(cpu_seconds(spy.pid for spy in crowded).values(), default=0)
            if crowded and not self._can_afford(threads):  # the threads have only just started
                return
            # One worker of a pool is as good as another, so only a change in their number counts.
            if len(wanted) <= sum(spy.poll() is None for spy in spies.values()):
                on_target_s = waited_s
            is_late = waited_s > min(seconds + 2, on_target_s + patience_s)
            if stopped or is_late or used_s > RUNAWAY_S + RUNAWAY_SHARE * waited_s:
                finish(spies.values(), 0.5 + 2 / rate)
                return

    def _note_failure(self, spy: subprocess.Popen[bytes]) -> None:
        said = spy.stderr.read(2000).decode(errors="replace") if spy.poll() and spy.stderr else ""
        if REFUSAL.search(said):
            self._trouble = REFUSED + (UNDER_YAMA if only_ancestors_may_read() else "")
        elif not self._trouble.startswith(REFUSED):
            message = " ".join(said.split())[:200]
            self._trouble = (
                f"py-spy failed: {foreign(message) if message else 'it gave no samples'}"
            )

    def activities(self, from_s: float, end_s: float) -> tuple[Activity, ...] | Unknown:
        """Those of the steady state."""
        steady = [part for part in self.profile.since(from_s) if part.start_s < end_s]
        if not steady:
            gave_up = self._trouble in (TOO_MANY_THREADS, TASKS_ARE_SCARCE)
            none = gave_up or not self.profile.slices
            return Unknown(self._trouble if none else "none were taken after start-up")
        without = "" if self.profile.compiles_late(from_s) else "compiling"
        return joined(steady).activities(without=without)


def _cpu_s() -> float:
    """The CPU time of this thread, and of the helpers that have ended."""
    return time.thread_time() + sum(os.times()[2:4])


def finish(spies: Collection[subprocess.Popen[bytes]], wait_s: float) -> None:
    """py-spy writes its samples when it is interrupted, but only after its next sample."""
    for spy in spies:
        with contextlib.suppress(OSError):
            if sys.platform != "win32":
                spy.send_signal(signal.SIGINT)
    for spy in spies:
        with contextlib.suppress(subprocess.TimeoutExpired):
            spy.wait(wait_s)
