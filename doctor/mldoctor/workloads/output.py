"""Reads what one run of a tuned command prints: its last lines, and the numbers for --metric."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from typing import IO

from ..model.foreign import shortened
from ..process.pool import WorkerPool
from . import matcher
from .metric import Metric
from .results import Printed

LONGEST_LINE_BYTES = 4096
SHOWN_CHARACTERS = 200
COMPARED_LINES = 1000
BATCH_BYTES = 1 << 17
BATCH_S = 0.5
# An ordinary pattern needs milliseconds for a batch. The least holds at the end of the budget.
MATCH_AT_LEAST_S, MATCH_AT_MOST_S = 1.0, 5.0


class Output(contextlib.ExitStack):
    def __init__(self, pool: WorkerPool, metric: Metric | None) -> None:
        super().__init__()
        self._pool = pool
        self._metric = metric
        self.last_line = ""
        self._last_lines: deque[bytes] = deque(maxlen=COMPARED_LINES)
        self._metric_lines: deque[str] = deque(maxlen=COMPARED_LINES)
        self.pattern_hangs = False
        if metric:
            self._matcher = self.enter_context(
                pool.supervisor.helper(
                    [sys.executable, "-I", "-S", "-B", matcher.__file__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )
            )
            self._match(metric, [], timeout_s=60)  # so that its start-up is not timed with the run

    def read(self, descriptor: int, on_hang: Callable[[], None]) -> None:
        """Read the output to its end, and close it."""
        rest, batch_bytes, due = b"", 0, 0.0
        batch: list[str] = []
        with open(descriptor, "rb", buffering=0) as stream:
            while True:
                chunk = stream.read(1 << 16)
                *lines, rest = re.split(rb"[\r\n]+", rest + (chunk or b"\n"))
                rest = rest[-LONGEST_LINE_BYTES:]
                self._last_lines.extend(filter(None, lines[-COMPARED_LINES:]))
                texts = _decoded(lines if self._metric else lines[-2:])
                if texts:
                    self.last_line = texts[-1].strip()
                if self._metric and not self.pattern_hangs:
                    batch += texts
                    batch_bytes += len(chunk)
                    is_due = not chunk or batch_bytes > BATCH_BYTES or time.monotonic() > due
                    if batch and is_due:
                        timeout_s = min(
                            max(self._pool.deadline.remaining_s, MATCH_AT_LEAST_S), MATCH_AT_MOST_S
                        )
                        if not self._match(self._metric, batch, timeout_s):
                            self.pattern_hangs = True
                            on_hang()
                        batch, batch_bytes, due = [], 0, time.monotonic() + BATCH_S
                if not chunk:
                    return

    def printed(self) -> Printed | None:
        """What it printed last, other than the metric."""
        metric_lines = set(self._metric_lines)
        return Printed.of(
            line for line in _decoded(list(self._last_lines)) if line not in metric_lines
        )

    @property
    def shown_line(self) -> str:
        """The start of the last line, in whole words: redaction cannot know half of a secret."""
        return shortened(self.last_line, SHOWN_CHARACTERS)

    def _match(self, metric: Metric, lines: list[str], timeout_s: float) -> bool:
        """Whether the matcher answered in time."""
        assert self._matcher.stdin and self._matcher.stdout
        try:
            send(self._matcher.stdin, [metric.pattern, lines, timeout_s])
            answer = json.loads(self._matcher.stdout.readline())
        except (OSError, ValueError):
            return False
        for line, spans in answer:
            metric.read(line, spans)
            self._metric_lines.append(line)
        return True


def _decoded(lines: list[bytes]) -> list[str]:
    return [line[-LONGEST_LINE_BYTES:].decode(errors="replace") for line in lines if line.strip()]


def send(stream: IO[bytes], message: object) -> None:
    """Write a line of JSON, past the stream's buffer, so that a signal handler or any thread may."""
    data = json.dumps(message).encode() + b"\n"
    while data:
        data = data[os.write(stream.fileno(), data) :]
