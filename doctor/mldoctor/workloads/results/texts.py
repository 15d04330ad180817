"""Compares one text, such as stdout, between the runs of two sides.

Lines are matched by their shape, and not by their place, since processes take turns to print.
"""

import functools
import math
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence

from .lines import LEFT_OUT, NOTICE, SplitLine, Splitter, Value, screen_lines, split
from .tally import Tally, are_near_zero, is_same_value

Shape = tuple[str, ...]
Rows = list[tuple[Value, ...]]  # of one run: the values of each line that has one shape

RESULT = re.compile(
    r"(?<![a-z])(loss|acc|accuracy|score|error|auc|f1|r?mse|mae|precision|recall|perplexity|reward)(?![a-z])"
)
CLEAR_SHIFT = 10  # standard deviations, by which a result that varies must move to count as changed


def split_runs(texts: Sequence[str], unchanged: int, splitter: Splitter) -> list[list[SplitLine]]:
    """Split the text of each run. The first `unchanged` runs show which words are stable."""
    runs = list(map(functools.cache(screen_lines), texts))
    tokens = functools.cache(splitter.tokens)
    words = [{t[0] for line in set(lines) for t in tokens(line)} for lines in runs[:unchanged]]
    stable, heading = set.intersection(*words), "".join(runs[0][:1])
    split_line = functools.cache(lambda line: split(tokens(line), stable, heading))
    return [list(map(split_line, lines)) for lines in runs]


def compare_texts(
    before: Sequence[str], after: Sequence[str], place: str, splitter: Splitter, tally: Tally
) -> None:
    """Add to the tally what the runs of each side show. `place` names the text."""
    runs, count = split_runs([*before, *after], len(before), splitter), len(before)
    by_shape: dict[Shape, list[Rows]] = defaultdict(lambda: [[] for _ in runs])
    for number, lines in enumerate(runs):
        for line in lines:
            by_shape[line.shape][number].append(line.values)
    one_sided = {s: any(rows[:count]) for s, rows in by_shape.items() if _is_one_sided(rows, count)}
    matched = set()
    for shape, rows in by_shape.items():
        sizes = [len(run) for run in rows]
        if shape in one_sided and _is_notice(shape, one_sided, place == "stderr"):
            tally.notices += max(sizes)
        elif len(set(sizes)) == 1:
            matched.add(shape)
            _compare_rows(shape, _in_one_order(rows, count), count, place, tally)
        elif len(set(sizes[:count])) == 1 and not set(sizes[:count]) & set(sizes[count:]):
            tally.differs_at(place)
        elif all(sizes):  # the number of such lines depends on the clock, as in a progress log
            tally.varying += max(sizes) - 1
            _compare_rows(shape, [run[-1:] for run in rows], count, place, tally)
        else:
            tally.varying += 1
            tally.has_blind_spot |= bool(RESULT.search(" ".join(shape).lower()))
    orders = [tuple(line.shape for line in lines if line.shape in matched) for lines in runs]
    if len(set(orders[:count])) == len(set(orders[count:])) == 1 and orders[0] != orders[-1]:
        tally.differs_at(place)


def _is_one_sided(rows: list[Rows], count: int) -> bool:
    before, after = rows[:count], rows[count:]
    return (all(before) and not any(after)) or (any(after) and not any(before))


def _is_notice(shape: Shape, one_sided: dict[Shape, bool], is_stderr: bool) -> bool:
    """A line that only one side prints is a notice, unless it is a changed form of a result."""
    text = " ".join(shape)
    if NOTICE.search(text):
        return True
    others = (other for other, side in one_sided.items() if side != one_sided[shape])
    has_twin = any(
        len(other) == len(shape) and sum(map(str.__ne__, other, shape)) == 1 for other in others
    )
    return is_stderr and not has_twin and not RESULT.search(text.lower())


def _in_one_order(rows: list[Rows], count: int) -> list[Rows]:
    """Sort the lines if runs of one side print the same ones in another order."""
    ordered = [sorted(run, key=lambda row: [value.text for value in row]) for run in rows]
    for side in (range(count), range(count, len(rows))):
        first = side[0]
        if any(rows[n] != rows[first] for n in side) and all(
            ordered[n] == ordered[first] for n in side
        ):
            return ordered
    return rows


def _compare_rows(shape: Shape, rows: list[Rows], count: int, place: str, tally: Tally) -> None:
    lines = len(rows[0])
    tally.times += lines * shape.count(LEFT_OUT)
    if not rows[0][0] and LEFT_OUT not in shape and place != "stderr":
        tally.compared += lines  # its words are its result
    for number, line in enumerate(zip(*rows, strict=True), 1):
        for values in zip(*line, strict=True):
            usual, texts = values[0], [value.text for value in values]
            if all(is_same_value(usual.text, text) for text in texts[1:count]):
                tally.compared += 1
                others = [text for text in texts[count:] if not is_same_value(usual.text, text)]
                if not all(are_near_zero(usual.text, text) for text in others):
                    tally.differs_at(place)
                tally.near_zero += bool(others)
                continue
            tally.varying += 1
            if RESULT.search(re.split(r"[,;|]|\d\s", usual.label)[-1]):
                tally.has_blind_spot = True
                if number == lines and _has_shifted(texts[:count], texts[count:]):
                    tally.differs_at(place)


def _has_shifted(before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether a number that varies anyway is clearly another one on the second side."""
    try:
        usual, now = ([float(text) for text in side] for side in (before, after))
    except ValueError:
        return False
    if not all(map(math.isfinite, usual)):
        return False
    if not all(map(math.isfinite, now)):
        return True
    spread = max(statistics.pstdev(side) for side in (usual, now))
    return abs(statistics.mean(usual) - statistics.mean(now)) > CLEAR_SHIFT * spread
