"""A virtual machine's CPUs can share one core for seconds. More threads then seem not to help."""

import logging
import statistics
from collections.abc import Callable

from msgspec.structs import replace

from ..diagnosis.weigh import shows_gain
from ..errors import OutOfTime, WorkerError, ignoring
from ..gather.reference import cpu_workloads
from ..model.environment import Environment
from ..model.findings import Trial
from ..model.machine import Machine
from ..process.pool import WorkerPool
from .policy import CLEAR_GAIN

log = logging.getLogger(__name__)

REPEATS = 2  # of a trial that found no clear gain
SEPARATE_CORES = 1.4  # the least that several cores do together, against one alone


def share_one_core(
    pool: WorkerPool, environment: Environment, machine: Machine, cores: int
) -> bool:
    """Whether this many cores now do little more together than one alone."""
    with ignoring(WorkerError), cpu_workloads(pool, environment, machine) as (_, peak):
        rates = []
        for threads in (1, cores):
            peak.call("set_threads", threads)
            rates.append(statistics.median(map(peak.prepare().measure, range(3))))
        log.info("peak rates on one core and on %d: %s", cores, rates)
        return cores > 1 and rates[1] < SEPARATE_CORES * rates[0]
    return False


def despite_shared_cores(run: Callable[[], Trial], cores_are_shared: Callable[[], bool]) -> Trial:
    """Run a trial of threads. A small gain is believed only if the cores were apart before and after it.

    One look afterwards is not enough, since the look itself often makes the host part the CPUs.
    """
    trial, were_apart = run(), False
    for repeats in range(REPEATS + 1):
        if _is_settled(trial):
            return trial
        are_apart = not cores_are_shared()
        if were_apart and are_apart:
            return trial
        were_apart = are_apart
        if repeats < REPEATS:
            try:
                trial = run()
            except OutOfTime:
                break
    if trial.verdict != "ruled_out":
        return trial
    reason = "the CPUs may have been sharing a core"
    return replace(trial, verdict="inconclusive", reason=reason, reason_code="shared-core")


def _is_settled(trial: Trial) -> bool:
    is_clear = shows_gain(trial) and (trial.speedup or 0) >= CLEAR_GAIN
    return is_clear or trial.verdict in ("unsafe", "untested")
