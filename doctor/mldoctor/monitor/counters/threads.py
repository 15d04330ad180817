"""Reads the counters of a process's threads on Linux. Of many threads, it follows those that work."""

import contextlib
import os
import time
from collections import deque

from ...model.record import Record
from . import procfs

FEW_THREADS = 8  # up to this many are all read in every sample
WORKING_SHARE = 0.01  # of the time, running or ready to
WORKED_S = 0.02  # a thread that is seen for the first time, and has run this long, may be working
FOLLOW_S = 10.0  # after a thread last worked
HIDDEN_CPUS = 0.2  # used by threads that are not followed, before they are searched for
ROUTINE_LOOKS = 8  # at other threads in each sample, which finds those that only wait for a disk
SEARCH_LOOKS = 1500  # in each sample of a search
# A look costs about 10 µs, so searching may take 60 ms, and then 0.2% of one CPU.
SAVED_LOOKS = 6000
LOOKS_PER_S = 200


class ThreadCounters(Record, frozen=True, kw_only=True):
    cpu_s: float
    waited_s: float | None = None
    switches: int | None = None
    blocked: bool | None = None  # on a disk, at this moment


class ThreadReader:
    """For one process."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._follow_until: dict[int, float] = {}
        self._last_seen: dict[int, tuple[float, ThreadCounters]] = {}
        self._queue: deque[int] = deque()  # the threads to look at next
        self._count = self._listed_count = 0
        self._process_s = self._read_at = 0.0
        self._looks = float(SAVED_LOOKS)

    def read(self, count: int, process_s: float) -> dict[int, ThreadCounters]:
        """The threads that matter, of a process with `count` threads and this much CPU time."""
        now = time.monotonic()
        if count <= FEW_THREADS:
            followed = self._list() if count > 1 else [self._pid]
        else:
            followed = [self._pid, *(t for t, until in self._follow_until.items() if until > now)]
        self._follow_until = {thread: self._follow_until.get(thread, 0) for thread in followed}
        found: dict[int, ThreadCounters] = {}
        followed_s = sum(self._look(thread, now, found) for thread in list(self._follow_until))
        if count > FEW_THREADS:
            hidden_s = process_s - self._process_s - followed_s
            for thread in self._next_to_look_at(count, hidden_s, now - self._read_at):
                if thread not in found:
                    self._look(thread, now, found)
        self._count, self._process_s, self._read_at = count, process_s, now
        return found

    def _next_to_look_at(self, count: int, hidden_s: float, seconds: float) -> list[int]:
        self._looks = min(self._looks + LOOKS_PER_S * seconds, SAVED_LOOKS)
        # Starting threads takes CPU time too, and a search then would miss those that start later.
        starting = count - self._count > SEARCH_LOOKS / 10
        searching = hidden_s > HIDDEN_CPUS * seconds and not starting
        outdated = searching and count != self._listed_count
        if not starting and (outdated or not self._queue) and self._looks > count / 10:
            self._looks -= count / 10  # listing a thread costs a tenth of a look
            self._fill_queue()
        wanted = max(min(SEARCH_LOOKS, int(self._looks)) if searching else 0, ROUTINE_LOOKS)
        chosen = [self._queue.popleft() for _ in range(min(wanted, len(self._queue)))]
        self._looks -= len(chosen)
        return chosen

    def _fill_queue(self) -> None:
        """Threads that were never seen come first: the oldest and the newest, then those between."""
        threads = self._list()
        self._listed_count = len(threads)
        seen = self._last_seen
        order = sorted(
            range(len(threads)),
            key=lambda n: (
                seen[threads[n]][0] if threads[n] in seen else 0,
                min(n, len(threads) - n),
            ),
        )
        self._queue = deque(threads[n] for n in order)

    def _list(self) -> list[int]:
        threads = list(map(int, os.listdir(f"/proc/{self._pid}/task")))
        self._last_seen = {t: self._last_seen[t] for t in threads if t in self._last_seen}
        return threads

    def _look(self, thread: int, now: float, found: dict[int, ThreadCounters]) -> float:
        """Read a thread, and add it to `found` if it is followed. Returns its CPU time since before."""
        followed = thread in self._follow_until
        # The state is a second file, and is not worth reading all through a search.
        with_state = followed or len(self._last_seen) < SEARCH_LOOKS / 10
        counters = _read_thread(f"/proc/{self._pid}/task/{thread}", with_state)
        if counters is None:
            return 0
        then, before = self._last_seen.get(thread, (now, None))
        self._last_seen[thread] = (now, counters)
        ran_s = counters.cpu_s - (before.cpu_s if before else counters.cpu_s)
        if before:
            waited_s = (counters.waited_s or 0) - (before.waited_s or 0)
            if counters.blocked or ran_s + waited_s > WORKING_SHARE * (now - then):
                self._follow_until[thread] = now + FOLLOW_S
        elif counters.blocked or counters.cpu_s >= WORKED_S:
            self._follow_until[thread] = now + 1  # long enough to see whether it still works
        if thread in self._follow_until:
            found[thread] = counters
        return ran_s


def _read_thread(folder: str, with_state: bool) -> ThreadCounters | None:
    with contextlib.suppress(ValueError, LookupError):
        scheduled = list(map(int, procfs.read(f"{folder}/schedstat").split()))
        if not any(scheduled):  # a kernel that does not count them shows zeros
            fields = procfs.stat(folder)
            return ThreadCounters(cpu_s=procfs.cpu_seconds(fields), blocked=fields[3] == "D")
        ran_ns, waited_ns, switches = scheduled
        blocked = procfs.stat(folder)[3] == "D" if with_state else None
        return ThreadCounters(
            cpu_s=ran_ns / 1e9, waited_s=waited_ns / 1e9, switches=switches, blocked=blocked
        )
    return None
