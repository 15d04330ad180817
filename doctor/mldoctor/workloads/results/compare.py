"""Says whether the runs of two sides gave the same results, and what that covers."""

import itertools
from collections import Counter
from collections.abc import Sequence

from ...model.foreign import foreign
from ...model.record import Record
from .arrays import Floats, compare_arrays
from .formats import FilePart, parts_of
from .lines import Splitter
from .stopped import common_lines, shows_a_result
from .store import Content, Results
from .tally import Tally
from .texts import compare_texts, split_runs

MOST_RUNS = 4  # of each side
LONGEST_TEXT = 16 << 20  # a longer one must be equal byte for byte
SHORT_TEXT_BYTES = (
    1 << 16
)  # an equal file is read only if it is so small that it may hold only times


class ResultCheck(Record, frozen=True, kw_only=True):
    is_same: bool | None  # None if that could not be told
    summary: str  # what was compared, in sentences


def compare_results(
    before: Sequence[Results], after: Sequence[Results], splitter: Splitter
) -> ResultCheck:
    """The runs in `before` are unchanged, and show what varies anyway."""
    if len(before) < 2 or not after:
        return ResultCheck(is_same=None, summary="Too few runs finished to compare their results.")
    runs, count = [*before[-MOST_RUNS:], *after[-MOST_RUNS:]], min(len(before), MOST_RUNS)
    tally = Tally()
    if runs[0].lines is not None:
        return _compare_steps(runs, count, splitter, tally)
    _compare([run.stdout for run in runs], count, "stdout", splitter, tally)
    _compare([run.stderr for run in runs], count, "stderr", splitter, tally)
    names = _matched_names([sorted(run.files) for run in runs], count, splitter, tally)
    for name in names:
        contents = [run.files[own] for run, own in zip(runs, name, strict=True)]
        _compare(contents, count, f"the file {foreign(name[0])}", splitter, tally)
    what = f"the output and {_counted(len(names), 'written file')}" if names else "the output"
    return _concluded(tally, what, runs[0].unseen)


def _compare_steps(
    runs: Sequence[Results], count: int, splitter: Splitter, tally: Tally
) -> ResultCheck:
    """Files are left out, because a run that is stopped may leave one half written."""
    printed = [run.lines or () for run in runs]
    # A bar skips steps, so perhaps only some of the runs have drawn the same ones.
    fewest = itertools.product(itertools.combinations(printed[:count], 2), printed[count:])
    choices = [(printed, count), *(([*before, after], 2) for before, after in fewest)]
    for chosen, unchanged in choices:
        common = common_lines(chosen, unchanged)
        if has_result := any(map(shows_a_result, common[0])):
            count = unchanged
            break
    else:
        common = common_lines(printed, count)
    for stream, place in enumerate(("stdout", "stderr")):
        texts = [
            "\n".join(line.text for line in lines if line.stream == stream) for lines in common
        ]
        compare_texts(texts[:count], texts[count:], place, splitter, tally)
    if not has_result:
        tally.compared = 0
    what = "what both sides printed up to the last timed step"
    return _concluded(tally, what, "later steps; written files")


def _matched_names(
    lists: list[list[str]], count: int, splitter: Splitter, tally: Tally
) -> list[list[str]]:
    """Match the written files across the runs. Their names may hold a date or a process's id."""
    texts = ["\n".join(ascii(name).replace("/", " / ") for name in names) for names in lists]
    of_names = Tally()
    compare_texts(
        texts[:count], texts[count:], "the names of the written files", splitter, of_names
    )
    tally.difference = tally.difference or of_names.difference
    matched: dict[object, list[str]] = {}
    for names, lines in zip(lists, split_runs(texts, count, splitter), strict=True):
        seen = Counter[object]()
        for name, line in zip(names, lines, strict=True):
            seen[line.shape] += 1
            matched.setdefault((line.shape, seen[line.shape]), []).append(name)
    in_all = [names for names in matched.values() if len(names) == len(lists)]
    if len(in_all) < len(matched):
        tally.varying += len(matched) - len(in_all)
        tally.has_blind_spot = True
    return in_all


def _compare(
    contents: list[Content], count: int, place: str, splitter: Splitter, tally: Tally
) -> None:
    paths = [content.path for content in contents if content.path]
    is_equal = len({content.digest for content in contents}) == 1
    if len(paths) < len(contents) or (is_equal and paths[0].stat().st_size > SHORT_TEXT_BYTES):
        _compare_whole([content.digest for content in contents], count, place, tally)
        return
    is_printed = place in ("stdout", "stderr")
    opened = {
        path: {"": path.read_bytes().decode(errors="surrogateescape")}
        if is_printed
        else parts_of(path.read_bytes())
        for path in set(paths)
    }
    runs = [opened[path] for path in paths]
    for name in {name for parts in runs for name in parts}:
        _compare_part([parts.get(name) for parts in runs], count, place, splitter, tally)


def _compare_part(
    parts: Sequence[FilePart | None], count: int, place: str, splitter: Splitter, tally: Tally
) -> None:
    texts = [part for part in parts if isinstance(part, str) and len(part) <= LONGEST_TEXT]
    if len(texts) == len(parts):
        compare_texts(texts[:count], texts[count:], place, splitter, tally)
        return
    arrays = [part for part in parts if isinstance(part, Floats)]
    if len(arrays) == len(parts) and len({(array.code, len(array.data)) for array in arrays}) == 1:
        compare_arrays(arrays[:count], arrays[count:], place, tally)
    else:
        _compare_whole(parts, count, place, tally)


def _compare_whole(wholes: Sequence[object], count: int, place: str, tally: Tally) -> None:
    if len(set(wholes[:count])) > 1:
        tally.varying += 1
        tally.has_blind_spot = True
    elif len(set(wholes)) > 1:
        tally.differs_at(f"{place}, compared byte for byte")
    else:
        tally.compared += 1


def _concluded(tally: Tally, what: str, unseen: str | None) -> ResultCheck:
    if tally.difference:
        return ResultCheck(is_same=False, summary=f"The results differ in {tally.difference}.")
    has_doubt = tally.has_blind_spot or tally.near_zero or tally.unclear
    is_enough = tally.compared > tally.varying and not has_doubt
    if is_enough:
        said = f"The results are the same in {what}."
    elif tally.compared:
        said = f"The results could not be compared in full, so check them yourself. Part of {what} is equal."
    else:
        said = f"The results could not be compared, so check them yourself. No result was found in {what}."
    counts = {
        "changing from run to run": tally.varying,
        "too near to zero to judge": tally.near_zero,
        "that may be a time or a result": tally.unclear,
    }
    left_out = [
        "times and rates" if tally.times else None,
        *(f"{_counted(count, 'value')} {why}" for why, count in counts.items() if count),
        f"{_counted(tally.notices, 'notice')}" if tally.notices else None,
        unseen,
    ]
    if any(left_out):
        said += f" Not compared: {'; '.join(filter(None, left_out))}."
    return ResultCheck(is_same=is_enough or None, summary=said)


def _counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
