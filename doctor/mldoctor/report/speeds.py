"""Each benchmark's rate, and what to make of it."""

from ..model.facts import Measurement
from ..model.report import Report
from .words import rate, times

# Of the expected rate. Good libraries reach three quarters of it, and an estimate is much rougher.
NORMAL_SHARE, NORMAL_SHARE_OF_ESTIMATE = 0.7, 0.3
YARDSTICK_MARGIN = 1 / NORMAL_SHARE
LEAST_SHARE_OF_BEST = 0.5  # of the best rate that the same run saw for the same work
UNSTEADY = 1.5  # a benchmark's high rate over its low one


def speed(measurement: Measurement, report: Report) -> tuple[str, str, str]:
    """A benchmark's title, its rate, and what to make of that."""
    remarks = []
    if measurement.expected:
        remarks.append(normal_or_slow(measurement, report))
    if len(scaling := measurement.scaling) > 1 and scaling.get(1):
        best = max(scaling, key=scaling.__getitem__)
        gained = f"{times(scaling[best] / scaling[1])}× faster on {best} threads than on 1"
        remarks.append(gained if best > 1 else "fastest on 1 thread")
    if measurement.throttled_share:
        remarks.append(f"throttled in {measurement.throttled_share:.0%} of periods")
    return measurement.title, rate(measurement.rate, measurement.unit), ", ".join(remarks)


def normal_or_slow(measurement: Measurement, report: Report) -> str:
    """Judge a rate, if one was expected. A trial knows better than that expectation."""
    if not measurement.expected:
        return ""
    trials = [f.trial for f in report.findings if f.trial and f.trial.benchmark == measurement.id]
    if any(trial.shows_loss for trial in trials):
        return "slow: see above"
    share = measurement.rate / measurement.expected
    least = NORMAL_SHARE if measurement.basis == "measured peak" else NORMAL_SHARE_OF_ESTIMATE
    matches_yardstick = any(t.yardstick and t.high and t.high < YARDSTICK_MARGIN for t in trials)
    best = _best_seen(measurement, report)
    if share < least and not matches_yardstick:
        said = f"slow: about {rate(measurement.expected, measurement.unit)} is normal for this CPU"
    elif measurement.rate < LEAST_SHARE_OF_BEST * best:
        said = f"slow: the same work also ran {times(best / measurement.rate)}× faster"
    else:  # a quota slows the CPU's measured clock and peak too, and so lowers the expected rate
        said = "normal for this CPU quota" if measurement.throttled_share else "normal"
    if measurement.high >= UNSTEADY * measurement.low > 0:
        return f"{said} (speed varied {times(measurement.high / measurement.low)}× in this run)"
    return said


def _best_seen(measurement: Measurement, report: Report) -> float:
    """The best rate of this work: at any moment, thread count or setting, and in any library."""
    peers = [
        other
        for other in report.facts.benchmarks
        if (other.unit, other.expected) == (measurement.unit, measurement.expected)
    ]
    names = {measurement.id, *(peer.id for peer in peers)}
    trials = (f.trial for f in report.findings if f.trial and f.trial.benchmark in names)
    return max(
        measurement.high,
        *measurement.scaling.values(),
        *(peer.rate for peer in peers),
        *(trial.with_remedy or 0 for trial in trials if trial.verdict != "unsafe"),
        0,
    )
