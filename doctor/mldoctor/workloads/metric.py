"""Reads a time or a rate from what a job prints."""

import math
import re
import statistics
from collections.abc import Iterable

import regex

from ..errors import UsageError
from ..model.foreign import foreign
from .units import MULTIPLES, UNIT, TimeOrRate, kind_of_label, label_before, seconds_in

NUMBER = re.compile(r"(?:\d{1,3}(?:,\d{3})+(?![\d,])|\d+)(?:[.,]\d+)?(?:e[+-]?\d+)?|\.\d+", re.I)
CLOCK = re.compile(r"(?:(\d+):)?(\d+)[:m](\d+(?:\.\d+)?)s?")
MATCH_S = 1.0  # for one line


class Metric:
    def __init__(self, pattern: str, kind: TimeOrRate | None = None) -> None:
        """`kind` is for numbers whose unit does not say what they are."""
        try:
            # Unlike re, this library can give up on a pattern that backtracks for hours.
            self._pattern = regex.compile(pattern)
        except (regex.error, RecursionError, OverflowError) as error:
            raise UsageError(
                f"--metric {pattern}: this is no regular expression: {foreign(error)}"
            ) from None
        self._given_kind = kind
        # How the first number was printed, and so how a report shows them all.
        self.kind: TimeOrRate | None = None
        self.has_unit = False

    def spans(self, line: str) -> list[tuple[int, int]]:
        """Find where a line has the number: in the first group, or else anywhere in the match."""
        try:
            matches = self._pattern.finditer(line, timeout=MATCH_S)
            spans = [match.span(min(self._pattern.groups, 1)) for match in matches]
        except TimeoutError:
            raise UsageError(
                "--metric: the pattern takes too long to match the command's output, because it "
                r"backtracks. Remove any repeat that can match in many ways, such as (a|aa)+"
            ) from None
        numbers = (CLOCK.fullmatch(line, *s) or NUMBER.search(line, *s) for s in spans if s[0] >= 0)
        return [number.span() for number in numbers if number]

    def rate_of(self, lines: Iterable[str]) -> float | None:
        """Return the median of the matched numbers as a rate: for each second, if they have units."""
        rates = (self._rate(line, *span) for line in lines for span in self.spans(line))
        return statistics.median(found) if (found := list(filter(None, rates))) else None

    def _rate(self, line: str, start: int, end: int) -> float | None:
        text, unit = line[start:end], UNIT.match(line, end)
        kind: TimeOrRate | None
        if clock := CLOCK.fullmatch(text):
            parts = enumerate(clock.groups())
            kind, value = "time", sum(float(part or 0) * 60 ** (2 - n) for n, part in parts)
        else:
            value = float(re.sub(r",(?=\d{3}(?!\d))", "", text).replace(",", "."))
            if unit and unit["time"]:
                kind, value = "time", value * seconds_in(unit["time"])
            elif unit:
                per_s = seconds_in(unit["per"] or "s")
                kind, value = "rate", value * MULTIPLES.get(unit["multiple"], 1) / per_s
            else:
                kind = self._given_kind or _kind_by_words(line[:start])
        if not 0 < value < math.inf or line[start - 1 : start] == "-":
            return None
        if kind is None:
            raise UsageError(
                "--metric: the output does not say what it is; add --metric-is time or rate"
            )
        if self.kind is None:
            self.kind, self.has_unit = kind, bool(clock or unit)
        return value if kind == "rate" else 1 / value


def _kind_by_words(before: str) -> TimeOrRate | None:
    """The user has said that this number is a speed, so any word of its label may tell."""
    label = label_before(re.split(r"[,;|\d]", before)[-1])
    ends = [word.end() for word in re.finditer(r"[a-z]+", label)]
    kinds = (kind_of_label(label[:end]) for end in reversed(ends))
    return next(filter(None, kinds), "rate" if re.search(r"\brate\b", label) else None)


def unit_of(metric: Metric | None) -> str:
    """Of a trial's rates. A time is saved as its inverse."""
    if metric is None or metric.kind == "time":
        return "1/s" if metric is None or metric.has_unit else "1/"
    return "per second" if metric.has_unit else ""


def measure_of(metric: Metric | None, of_steps: bool = False) -> str:
    if metric:
        return f"the {metric.kind or 'number'} that it prints"
    return "the time of a step" if of_steps else "the time of a run"
