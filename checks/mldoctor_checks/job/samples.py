"""Questions about a job's saved stacks, and about the calls that were measured under its lines."""

import functools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from mldoctor import Location

if TYPE_CHECKING:
    from mldoctor.model.job import Job
    from mldoctor.model.profile import Sample, Stack
    from mldoctor.model.rule import Measure

K = TypeVar("K", bound=Hashable)

REPEATED = 4  # runs of a line
LEAST_CALLS = 3  # that were timed, for a typical time or size
SHORT_S = 0.001  # waking the job after a look takes about a fifth of this
# In values: about one row for a model, and so few that starting a call is nearly all its time.
SIZES = {"small": 1000, "tiny": 100}
LEAST_GROWTHS, GROWTHS_PER_SHRINK, LEAST_SIZES = 5, 3, 6


@functools.lru_cache(maxsize=100_000)
def matches(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text))


def passes(stack: "Stack", pattern: str) -> bool:
    return any(matches(pattern, frame.label) for frame in stack)


def seconds(samples: Iterable["Sample"]) -> float:
    return sum(sample.seconds for sample in samples)


def heaviest(weighted: Iterable[tuple[K, float]]) -> tuple[K, float]:
    """The key with the largest sum of weights, and that sum."""
    totals: dict[K, float] = defaultdict(float)
    for key, weight in weighted:
        totals[key] += weight
    return max(totals.items(), key=lambda item: item[1])


def median(values: Sequence[float]) -> float:
    return sorted(values)[len(values) // 2]


def location(samples: Iterable["Sample"]) -> Location | None:
    """The line of the user's that holds most of these samples."""
    places = [(s.activity.place, s.seconds) for s in samples if s.activity.place]
    return Location.of(heaviest(places)[0]) if places else None


def at(where: Location | None) -> str:
    return f", at {where.file}:{where.line}" if where else ""


def duration(value_s: float) -> str:
    return f"{value_s:.1f} s" if value_s >= 1 else f"{float(f'{1000 * value_s:.2g}'):g} ms"


def user_above(stack: "Stack", index: int) -> int | None:
    return next((n for n in reversed(range(index)) if stack[n].is_users), None)


class CallSite:
    """A line of the user's on a stack, with what was measured of it and of the call under it."""

    def __init__(self, job: "Job", stack: "Stack", index: int) -> None:
        self.frame = stack[index]
        below = stack[index + 1 : index + 2]
        self.package = below[0].package if below else self.frame.call.partition(".")[0]
        lines = job.measured.lines if job.measured else ()
        self._line = next((line for line in lines if line.place == self.frame.place), None)
        calls = self._line.calls if self._line and below else ()
        self._calls = next((each for each in calls if each.function == below[0].function), None)

    @property
    def runs(self) -> int:
        """A lower bound. Without --deep, a line that never lets another run looks like one call."""
        counts = (self._line.runs if self._line else 0, self._calls.count if self._calls else 0)
        return max(self.frame.visits, *counts)

    @property
    def call_s(self) -> float | None:
        timed = self._calls.seconds if self._calls else ()
        return median(timed) if len(timed) >= LEAST_CALLS else None

    @property
    def size(self) -> float | None:
        """The values in the call's largest argument, or else in the line's largest array."""
        source = self._calls or self._line
        return median(source.sizes) if source and len(source.sizes) >= LEAST_CALLS else None

    def shows(self, measure: "Measure") -> bool:
        line, calls = self._line, self._calls
        match measure:
            case "repeated":
                return self.runs >= REPEATED
            case "short":
                return self.call_s is not None and self.call_s < SHORT_S
            case "small" | "tiny":
                return calls is not None and self.size is not None and self.size <= SIZES[measure]
            case "growing":
                grows = line and line.grew >= max(LEAST_GROWTHS, GROWTHS_PER_SHRINK * line.shrank)
                return bool(line and grows and len(set(line.sizes)) >= LEAST_SIZES)
            case "same-size":
                sizes = line.sizes if line else ()
                return len(sizes) >= LEAST_CALLS and 2 * sizes.count(max(sizes)) > len(sizes)
            case "same-arguments":  # a function may convert its argument, which gives two forms
                return calls is not None and calls.alike >= max(REPEATED, 0.4 * len(calls.seconds))

    def how_often(self, total_s: float) -> str:
        """Such as "6 times, for about 0.9 s each", given the time that all its calls took."""
        if self.call_s is None:
            return f"at least {self.runs} times" if self.runs > 1 else ""
        count = int(float(f"{total_s / max(self.call_s, SHORT_S):.2g}"))
        count = max(count, self._calls.count if self._calls else 0)
        if self.call_s < SHORT_S:
            return f"over {count:,} times, for under {duration(SHORT_S)} each"
        return f"about {count:,} times, for about {duration(self.call_s)} each"

    @property
    def how_large(self) -> str:
        if self._line and self.shows("growing"):
            return f"data that grows from {min(self._line.sizes):,} to {max(self._line.sizes):,} values"
        return f"{self.size:,.0f} value{'s' * (self.size != 1)} at a time" if self.size else ""

    @property
    def slowing(self) -> tuple[float, float] | None:
        """The time of its first and its last calls, if they keep getting slower."""
        timed = self._calls.seconds if self._calls else ()
        third = len(timed) // 3
        if third < LEAST_CALLS + 1:
            return None
        first, middle, last = map(median, (timed[:third], timed[third:-third], timed[-third:]))
        return (
            (first, last) if first < middle < last and last > max(3 * first, 5 * SHORT_S) else None
        )
