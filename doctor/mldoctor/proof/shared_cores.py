"""A virtual machine's CPUs can share one core for seconds. More threads then seem not to help."""

from collections.abc import Callable

from msgspec.structs import replace

from ..diagnosis.weigh import shows_gain
from ..errors import OutOfTime
from ..model.findings import Trial
from ..trials.policy import CLEAR_GAIN

REPEATS = 2  # of a trial that found no clear gain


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
