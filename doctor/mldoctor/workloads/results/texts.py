"""Compares one text, such as stdout, between the runs of two sides.

Lines are matched by their shape, and not by their place, since processes take turns to print.
"""

import functools
import math
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence

from .lines import LEFT_OUT, MAY_BE_A_TIME, SplitLine, Splitter, Value, screen_lines, split
from .tally import Tally, are_near_zero, is_same_value

LineShape = tuple[str, ...]
LineValues = list[tuple[Value, ...]]  # of one run: the values of each line that has one shape

NOTICE = re.compile(r"Warning\b|\bWARN|(?i:\b(warning|notice): |deprecat)")
ABOUT_THE_FUTURE = re.compile(r"(?i)deprecat|future")
ALARM = re.compile(r"(?i)\b(error|fail\w*|skip\w*|nan|out of memory|exception)\b")
RESULT = re.compile(
    r"(?<![a-z])(loss|acc|accuracy|score|error|auc|f1|r2|r?mse|mae|map|m?iou|bleu|[cw]er|ppl"
    r"|precision|recall|perplexity|reward)(?![a-z])"
)
CLEAR_SHIFT = 10  # standard deviations, by which a number that varies must move to count as changed
REPEATED_DIGITS = 4  # no clock repeats so many in every run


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
    by_shape: dict[LineShape, list[LineValues]] = defaultdict(lambda: [[] for _ in runs])
    examples: dict[LineShape, str] = {}
    for number, lines in enumerate(runs):
        for line in lines:
            by_shape[line.shape][number].append(line.values)
            examples[line.shape] = line.text
    # The shapes that only one side prints. True is for the unchanged side.
    one_sided = {s: any(rows[:count]) for s, rows in by_shape.items() if _is_one_sided(rows, count)}
    matched = set()
    for shape, rows in by_shape.items():
        sizes = [len(run) for run in rows]
        if shape in one_sided and _is_notice(shape, examples[shape], one_sided, place):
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
            tally.has_blind_spot |= bool(RESULT.search(examples[shape].lower()))
    orders = [tuple(line.shape for line in lines if line.shape in matched) for lines in runs]
    if len(set(orders[:count])) == len(set(orders[count:])) == 1 and orders[0] != orders[-1]:
        tally.differs_at(place)


def _is_one_sided(rows: list[LineValues], count: int) -> bool:
    before, after = rows[:count], rows[count:]
    return (all(before) and not any(after)) or (any(after) and not any(before))


def _is_notice(shape: LineShape, text: str, one_sided: dict[LineShape, bool], place: str) -> bool:
    """Judge a line that only one side prints. A new error, or a changed result, is no notice."""
    if not one_sided[shape] and ALARM.search(text) and not ABOUT_THE_FUTURE.search(text):
        return False
    if NOTICE.search(text):
        return True
    others = (other for other, side in one_sided.items() if side != one_sided[shape])
    has_twin = any(
        len(other) == len(shape) and sum(map(str.__ne__, other, shape)) == 1 for other in others
    )
    return place == "stderr" and not has_twin and not RESULT.search(text.lower())


def _in_one_order(runs: list[LineValues], count: int) -> list[LineValues]:
    """Sort the lines if runs of one side print the same ones in another order."""

    def key(row: tuple[Value, ...]) -> list[str]:
        return [value.text for value in row if not MAY_BE_A_TIME.search(value.label)]

    for side in (runs[:count], runs[count:]):
        first, *others = ([key(row) for row in run] for run in side)
        if any(run != first for run in others) and all(sorted(r) == sorted(first) for r in others):
            return [sorted(run, key=key) for run in runs]
    return runs


def _compare_rows(
    shape: LineShape, runs: list[LineValues], count: int, place: str, tally: Tally
) -> None:
    lines = len(runs[0])
    tally.times += lines * shape.count(LEFT_OUT)
    if not runs[0][0] and LEFT_OUT not in shape and place != "stderr":
        tally.compared += lines  # its words are its result
    for number, line in enumerate(zip(*runs, strict=True), 1):
        for values in zip(*line, strict=True):
            label, texts = re.split(r"[,;|]|\d\s", values[0].label)[-1], [v.text for v in values]
            before, after = texts[:count], texts[count:]
            if MAY_BE_A_TIME.search(label):
                _compare_possible_time(before, after, place, tally)
            elif all(is_same_value(before[0], text) for text in before):
                _compare_stable(before[0], after, place, tally)
            else:
                _compare_varying(before, after, label, number == lines, place, tally)


def _compare_stable(usual: str, after: Sequence[str], place: str, tally: Tally) -> None:
    tally.compared += 1
    others = [text for text in after if not is_same_value(usual, text)]
    tally.near_zero += bool(others)
    if not all(are_near_zero(usual, text) for text in others):
        tally.differs_at(place)


def _compare_possible_time(
    before: Sequence[str], after: Sequence[str], place: str, tally: Tally
) -> None:
    """A number that each side repeats exactly is a result, or else a roughly rounded time."""
    if len(set(before)) > 1 or len(set(after)) > 1 or is_same_value(before[0], after[0]):
        tally.times += 1
    elif len(before[0].replace(".", "").strip("0")) >= REPEATED_DIGITS:
        tally.differs_at(place)
    else:
        tally.unclear += 1


def _compare_varying(
    before: Sequence[str], after: Sequence[str], label: str, is_last: bool, place: str, tally: Tally
) -> None:
    """Only the last line of a kind is tested for a shift, since among many one would shift by chance."""
    tally.varying += 1
    is_result = bool(RESULT.search(label))
    tally.has_blind_spot |= is_result
    try:
        usual, now = ([float(text) for text in side] for side in (before, after))
    except ValueError:  # it is a word
        return
    if not all(map(math.isfinite, usual)):
        return
    if not all(map(math.isfinite, now)):
        tally.differs_at(place)
    elif is_last and label[-1:].isalpha() and any("." in text for text in before):
        spread = max(statistics.pstdev(side) for side in (usual, now))
        if abs(statistics.mean(usual) - statistics.mean(now)) > CLEAR_SHIFT * spread:
            tally.has_blind_spot = True
            if is_result:
                tally.differs_at(place)
