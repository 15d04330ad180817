"""Short, close looks at a job that reads, which is all that shows its input without stack samples."""

import contextlib
import os
import re
import time

from .timeline import Span
from .tree import PROC, Counters, reads_of

DATA_FILE = re.compile(
    r"(?i)\.(jpe?g|png|bmp|tiff?|webp|gif|p[gp]m|dcm|nii|wav|flac|mp[34]|ogg|avi|np[yz]|mat|csv|json|"
    r"txt|xml|pkl|pt|h5|hdf5|parquet|tfrecords?|gz|bin|dat)$"
)
ENOUGH_FILES = 8
GLIMPSE_S = 0.04
PAUSE_S = 0.0002
GLIMPSES_COST = 0.001  # of one CPU, beyond the first few
MOMENT_S = 0.02
MOMENTS = 3


class Reading:
    def __init__(self) -> None:
        self.files: set[str] = set()
        self._glimpsed_s = 0.0
        self._reads: dict[tuple[int, int], int] = {}

    def look(self, span: Span, tree: dict[int, Counters]) -> None:
        """Adds to the span the share of its time in which one busy thread was doing all the reading."""
        if not PROC or "syscr" not in span.sums:
            return
        span.sums["reading_s"] = 0
        working = (key for key, cpu_s in span.tasks.items() if cpu_s > 0.6 * span.seconds)
        busy = [(pid, thread) for _, pid, thread in working if thread]
        before, self._reads = (
            self._reads,
            {key: reads_of(*key) for key in busy[:8] if span.sums["syscr"]},
        )
        grown = {key: reads - before.get(key, 0) for key, reads in self._reads.items()}
        pids = [max(tree, key=lambda pid: span.tasks.get((tree[pid].name, pid, None), 0))]
        for reader in (key for key in grown if grown[key] >= 0.7 * span.sums["syscr"]):
            counts, pids = [reads_of(*reader)], [reader[0]]
            for _ in range(MOMENTS):
                time.sleep(MOMENT_S)
                counts.append(reads_of(*reader))
            span.sums["reading_s"] = span.seconds * (len(set(counts)) - 1) / MOMENTS
            break
        affordable = self._glimpsed_s < 0.05 + GLIMPSES_COST * span.start_s
        if span.sums["syscr"] > 3 * span.seconds and affordable and not span.sums["loaded"]:
            self._glimpse(pids[0])

    def _glimpse(self, pid: int) -> None:
        """A small file is open for well under a millisecond, so this looks many times over.

        It pauses between looks, since on a full machine it may have the very CPU that the reader needs.
        """
        start, used_s = time.monotonic(), time.thread_time()
        with contextlib.suppress(OSError):
            while len(self.files) < ENOUGH_FILES and time.monotonic() - start < GLIMPSE_S:
                for descriptor in os.listdir(f"/proc/{pid}/fd")[3:][-32:]:
                    with contextlib.suppress(OSError):
                        if DATA_FILE.search(path := os.readlink(f"/proc/{pid}/fd/{descriptor}")):
                            self.files.add(path)
                time.sleep(PAUSE_S)
        self._glimpsed_s += time.thread_time() - used_s
