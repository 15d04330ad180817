"""Reads a time or a rate from what a job prints."""

import itertools
import math
import re
import statistics
from collections.abc import Iterable
from typing import Literal

import regex

from ..errors import UsageError
from ..model.foreign import foreign

Kind = Literal["time", "rate"]

NUMBER = re.compile(r"(?:\d{1,3}(?:,\d{3})+(?![\d,])|\d+)(?:[.,]\d+)?(?:e[+-]?\d+)?|\.\d+", re.I)
CLOCK = re.compile(r"(?:(\d+):)?(\d+)[:m](\d+(?:\.\d+)?)s?")
TIME_UNIT = r"([mnuµ]?s|secs?|(milli|micro|nano)?seconds?|min|mins|minutes?|h|hours?)\b"
# What follows the number is surer than what comes before it.
AFTER: dict[Kind, str] = {
    "rate": rf"[ \w]{{0,20}}?\s*(/|\bper\s)\s*{TIME_UNIT}|\s*([fiqrst]ps|[gmt]?flops?|[kmg]?hz)\b",
    "time": rf"\s*{TIME_UNIT}",
}
BEFORE: dict[Kind, str] = {
    "rate": rf"(/|per[ _]){TIME_UNIT}|throughput|speed|(?<![a-z])(rate|fps|qps)(?![a-z])",
    "time": r"time|took|elapsed|latency|duration|seconds|(?<![a-z/])(ms|secs?)(?![a-z])",
}
MATCH_S = 1.0  # for one line
NUMBERS_LOOKED_AT = 8


class Metric:
    def __init__(self, pattern: str, kind: Kind | None = None) -> None:
        try:
            # Unlike re, this library can give up on a pattern that backtracks for hours.
            self._pattern = regex.compile(pattern)
        except (regex.error, RecursionError, OverflowError) as error:
            raise UsageError(
                f"--metric {pattern}: this is no regular expression: {foreign(error)}"
            ) from None
        self.kind = kind

    def spans(self, line: str) -> list[tuple[int, int]]:
        """Find where a line has the number: in the first group, or else anywhere in the match."""
        try:
            matches = self._pattern.finditer(line, timeout=MATCH_S)
            return [match.span(min(self._pattern.groups, 1)) for match in matches]
        except TimeoutError:
            raise UsageError(
                "--metric: the pattern takes too long to match the command's output, because it "
                r"backtracks. Remove any repeat inside a repeat, such as (\w+\W*)+"
            ) from None

    def rate_of(self, lines: Iterable[str]) -> float | None:
        """Return the median of the matched numbers, as a rate."""
        values = []
        for line, (start, end) in ((text, span) for text in lines for span in self.spans(text)):
            clock = CLOCK.fullmatch(line, start, end)
            if start < 0 or not (number := clock or NUMBER.search(line, start, end)):
                continue
            if clock:
                value = sum(
                    float(part or 0) * 60 ** (2 - n) for n, part in enumerate(clock.groups())
                )
            else:
                value = float(re.sub(r",(?=\d{3}(?!\d))", "", number.group()).replace(",", "."))
            if 0 < value < math.inf and line[number.start() - 1 : number.start()] != "-":
                values.append(value)
                self.kind = self.kind or ("time" if clock else None)
                self.kind = self.kind or _kind(line[: number.start()], line[number.end() :])
        if not values:
            return None
        if self.kind is None:
            raise UsageError(
                "--metric: the output does not say what it is; add --metric-is time or rate"
            )
        return statistics.median(values) ** (1 if self.kind == "rate" else -1)


def states_a_speed(line: str) -> bool:
    """Whether a line gives a time or a rate, by the words around its first numbers."""
    numbers = itertools.islice(NUMBER.finditer(line), NUMBERS_LOOKED_AT)
    return any(_kind(line[: number.start()], line[number.end() :]) for number in numbers)


def _kind(before: str, after: str) -> Kind | None:
    kinds: tuple[Kind, ...] = ("time", "rate")
    label = re.split(r"[,;|\d]", before)[-1]
    found = [kind for kind in kinds if re.match(AFTER[kind], after, re.I)]
    found = found or [kind for kind in kinds[::-1] if re.search(BEFORE[kind], label, re.I)]
    return next(iter(found), None)


def unit_of(metric: Metric | None) -> str:
    """Of a trial's rates. A time is saved as its inverse."""
    return "1/s" if metric is None else "1/" if metric.kind == "time" else ""


def measure_of(metric: Metric | None) -> str:
    return f"the {metric.kind} that it prints" if metric else "the time of a run"
