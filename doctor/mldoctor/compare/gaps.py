"""Which benchmarks differ beyond noise."""

from collections.abc import Iterator, Mapping

from ..model.facts import Facts, Measurement
from ..model.findings import CONFIRMED_ABOVE, Trial
from ..model.record import Record
from ..model.report import Gap, Report

# Two separate runs differ by more than the bursts within either show.
BETWEEN_RUNS = 1.4
CLEAR_OF_SPREAD = 1.2
IN_ALTERNATION = 1.2


class Differing(Record, frozen=True, kw_only=True):
    gaps: tuple[Gap, ...] = ()
    alike: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    paired: bool = False


def shared(first: Facts, second: Facts) -> Iterator[tuple[Measurement, Measurement]]:
    """The CPU's own figures explain gaps, and are not gaps themselves."""
    others = {benchmark.id: benchmark for benchmark in second.benchmarks}
    return (
        (m, others[m.id])
        for m in first.benchmarks
        if m.id in others and not m.id.startswith("cpu.")
    )


def between_runs(reports: Mapping[str, Report]) -> Differing:
    """Compare the benchmarks of two reports, which are given by name."""
    why = {name: report.facts.untimed for name, report in reports.items() if report.facts.untimed}
    if why:
        return Differing(left_out=tuple(f"the timings of {name}: {why[name]}" for name in why))
    gaps, alike, left_out = [], [], []
    for one, other in shared(*(report.facts for report in reports.values())):
        sizes = {one.size, *one.ladder} & {other.size, *other.ladder}
        if (one.version, one.unit) != (other.version, other.unit) or not sizes:
            left_out.append(f"{one.id}: the two reports measured it at another version or size")
            continue
        rates = [(*_at(m, max(sizes)), name) for m, name in zip((one, other), reports, strict=True)]
        (slow, _, slow_high, slower), (fast, fast_low, _, faster) = sorted(rates)
        if slow > 0 and fast >= BETWEEN_RUNS * slow and fast_low >= CLEAR_OF_SPREAD * slow_high:
            gaps.append(Gap(one.id, one.title, one.unit, slower, faster, slow, fast))
        else:
            alike.append(one.id)
    return Differing(gaps=tuple(gaps), alike=tuple(alike), left_out=tuple(left_out))


def _at(measurement: Measurement, size: int) -> tuple[float, float, float]:
    """The rate at a size, and its spread. A size passed on the way up was timed only briefly."""
    if size == measurement.size:
        return measurement.rate, measurement.low, measurement.high
    rate = measurement.ladder[size]
    return rate, rate / CLEAR_OF_SPREAD, rate * CLEAR_OF_SPREAD


def in_alternation(first: str, second: str, trials: list[Trial]) -> Differing:
    """Each trial had the first Python as is, and the second in place of a remedy."""
    gaps, alike, left_out = [], [], []
    for trial in trials:
        if not (trial.as_is and trial.with_remedy and trial.low and trial.high):
            left_out.append(f"{trial.benchmark}: {trial.reason}")
            continue
        (slow, slower), (fast, faster) = sorted([(trial.as_is, first), (trial.with_remedy, second)])
        is_clear = trial.low > CONFIRMED_ABOVE or trial.high < 1 / CONFIRMED_ABOVE
        if fast >= IN_ALTERNATION * slow and is_clear:
            gaps.append(
                Gap(trial.benchmark, trial.workload, trial.unit, slower, faster, slow, fast)
            )
        else:
            alike.append(trial.benchmark)
    return Differing(gaps=tuple(gaps), alike=tuple(alike), left_out=tuple(left_out), paired=True)
