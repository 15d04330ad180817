"""From the ratios of a trial's pairs to a gain with an interval."""

import math
import statistics
from collections.abc import Sequence

from ..model.record import Record

RANKED_PAIRS = 6  # the fewest whose extremes make a 95% interval
STUDENT_95 = {3: 4.303, 4: 3.182, 5: 2.776}  # by the number of samples
FEWEST_PAIRS = min(STUDENT_95)
TAIL = 0.025  # on each side of a 95% interval


class Estimate(Record, frozen=True, kw_only=True):
    value: float
    low: float
    high: float


def estimate(ratios: Sequence[float]) -> Estimate:
    """The gain and its 95% interval. With one or two ratios, the interval is only their range."""
    return _by_student(ratios) if len(ratios) in STUDENT_95 else _by_ranks(ratios)


def _by_ranks(ratios: Sequence[float]) -> Estimate:
    """The median and the sign test's interval. A stall in one pair cannot move either."""
    ordered, count = sorted(ratios), len(ratios)
    dropped, outside = 0, 1
    while (outside := outside + math.comb(count, dropped + 1)) / 2**count <= TAIL:
        dropped += 1
    return Estimate(
        value=statistics.median(ordered), low=ordered[dropped], high=ordered[-1 - dropped]
    )


def _by_student(ratios: Sequence[float]) -> Estimate:
    """Where each pair takes minutes, there may be too few for ranks."""
    logs = list(map(math.log, ratios))
    middle = statistics.mean(logs)
    margin = STUDENT_95[len(logs)] * statistics.stdev(logs) / math.sqrt(len(logs))
    return Estimate(
        value=math.exp(middle), low=math.exp(middle - margin), high=math.exp(middle + margin)
    )
