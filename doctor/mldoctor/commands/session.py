"""What a command holds while it examines: the machine's turn to measure, the workers and the time."""

import contextlib
import os
import time
from collections.abc import Iterator

from msgspec.structs import replace

from ..errors import UsageError
from ..machine.cgroup import Cgroups
from ..machine.cpu import describe_limits
from ..model.machine import Limits
from ..model.options import BUDGETS_S, Options, Progress
from ..model.record import Record
from ..process.deadline import Deadline
from ..process.measurement_lock import taking_turns
from ..process.numbered_progress import NumberedProgress
from ..process.pool import WorkerPool, worker_pool
from ..registry import Registry, Selection

LONGEST_WAIT_S = 900
# On a starved machine loading takes seconds, and writing the report takes half as long again.
LOADING_AND_WRITING = 1.5


class Session(Record, frozen=True, kw_only=True):
    options: Options
    registry: Registry
    selection: Selection
    progress: NumberedProgress
    pool: WorkerPool
    limits: Limits
    no_turn: str | None  # why nothing may be timed, if another mldoctor kept its turn


@contextlib.contextmanager
def open_session(
    options: Options,
    registry: Registry,
    progress: Progress,
    *,
    pool: WorkerPool | None = None,
    pythons: int = 1,
    steps: int = 0,
) -> Iterator[Session]:
    """`pool` is one whose first workers have started early. `pythons` multiplies the usual budget.

    `steps` is how many the progress line counts.
    """
    selection = registry.selection(options)
    if not selection.chosen and not selection.unloaded:
        raise UsageError("--only and --skip leave no check to run")
    for folder in options.data:
        if not os.path.isdir(folder):
            raise UsageError(f"--data {folder}: no such folder")
    start, no_turn = time.monotonic(), None
    with contextlib.ExitStack() as stack:
        if options.mode != "quick":
            patience_s = options.budget_s / 2 if options.budget_s else LONGEST_WAIT_S
            if not stack.enter_context(taking_turns(patience_s, progress)):
                no_turn = "another mldoctor is measuring on this machine"
        limits = describe_limits(Cgroups())
        pool = pool or stack.enter_context(worker_pool())
        pool.usable_cores = limits.usable_cores
        pool.deadline.restart(_remaining_s(options, start, pythons))
        yield Session(
            options=replace(options, variables=registry.variables),
            registry=registry,
            selection=selection,
            progress=NumberedProgress(progress, steps, Deadline(pool.deadline.remaining_s)),
            pool=pool,
            limits=limits,
            no_turn=no_turn,
        )


def _remaining_s(options: Options, waiting_since: float, pythons: int) -> float:
    """A budget that the user set holds whatever happens. The usual one starts with the turn."""
    if not options.budget_s:
        return BUDGETS_S[options.mode] * pythons
    loading_s = waiting_since - (options.started or waiting_since)
    return options.budget_s - (time.monotonic() - waiting_since) - LOADING_AND_WRITING * loading_s
