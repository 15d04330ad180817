"""Runs one side once, out of sight, and says how fast it was."""

import contextlib
import os
import re
from pathlib import Path

from ..environments.links import bytecode_of
from ..errors import CannotMix, CannotRun
from ..model.foreign import shortened
from ..model.record import Record
from ..process.command_line import runnable
from ..process.launch import Notify, Watching, launch
from ..process.pool import WorkerPool
from .metric import Metric
from .results import Printed
from .side import Side

NO_NUMBER = "printed no number that matches --metric"
COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
SHOWN_CHARACTERS = 200
COMPILED_BYTES_PER_S = 3e6  # of bytecode, on a slow CPU


class RunOptions(Record, frozen=True, kw_only=True):
    """How the user wants the command to be run."""

    metric: Metric | None = None
    notify: Notify  # tells the user of a wait or a download


class Run(Record, frozen=True, kw_only=True):
    seconds: float
    rate: float | None = None  # higher is better; None if it failed or was stopped
    failure: str | None = None  # such as "exited with status 1"; never the command's own words
    status: int = 0
    last_line: str = ""  # of its output, which no report may hold
    compiling_s: float = 0  # about how long it took to compile modules for the first time
    printed: Printed | None = None


class Runner:
    def __init__(self, pool: WorkerPool, options: RunOptions) -> None:
        self.metric = options.metric
        self._pool = pool
        self._notify = options.notify
        self._scratch = Path(pool.supervisor.scratch)
        self._compiled_bytes = 0

    def run(self, side: Side, limit_s: float, watching: Watching = contextlib.nullcontext) -> Run:
        """Run a side. One that cannot be built or started counts as a run that failed."""
        try:
            environment = side.mixer.build(side.environment) if side.mixer else side.environment
            command = runnable(side.command, environment.variables.get("PATH"))
        except CannotMix as error:
            return Run(seconds=0, failure=f"could not be run: {error}", status=1)
        except CannotRun as error:
            return Run(seconds=0, failure="was not found", status=1, last_line=str(error))
        output = self._scratch / "output"
        limit_s = min(limit_s, self._pool.deadline.remaining_s)
        status, seconds, was_stopped = launch(
            self._pool.supervisor, command, environment, limit_s, output, self._notify, watching
        )
        if was_stopped:
            return Run(seconds=seconds, compiling_s=self._newly_compiled_s())
        text = COLOURS.sub("", output.read_text("utf-8", "replace"))
        lines = list(filter(str.strip, text.splitlines()))
        if status:
            how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
            last_line = shortened("".join(lines[-1:]).strip(), SHOWN_CHARACTERS)
            return Run(seconds=seconds, failure=how, status=status, last_line=last_line)
        rate = self.metric.rate_of(lines) if self.metric else 1 / seconds
        return Run(
            seconds=seconds,
            rate=rate,
            failure=None if rate else NO_NUMBER,
            compiling_s=self._newly_compiled_s(),
            printed=Printed.of(
                line for line in lines if not (self.metric and self.metric.spans(line))
            ),
        )

    def _newly_compiled_s(self) -> float:
        before, self._compiled_bytes = self._compiled_bytes, 0
        for folder, _, names in os.walk(bytecode_of(self._scratch)):
            self._compiled_bytes += sum(os.path.getsize(os.path.join(folder, n)) for n in names)
        return (self._compiled_bytes - before) / COMPILED_BYTES_PER_S
