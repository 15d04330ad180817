"""Figures, trials and findings in the words that every renderer shares."""

import math
import re
from collections.abc import Sequence

from ..diagnosis.weigh import matches_its_yardstick
from ..model.findings import CONFIRMED_ABOVE, Finding, Trial

MAX_WIDTH = 110  # columns, however wide the terminal is
# How far an end of a gain's interval is from its median, as a factor.
ONE_FIGURE, STALLS = 1.25, 2
OUTLYING_SHARE = 0.1  # of a trial's pairs, at each end; a range leaves them out
# Control characters, those that reorder text, and those that XML forbids.
UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def inert(text: str) -> str:
    """One line, which cannot move a cursor or change a colour."""
    text = text.replace("MLDOCTOR REPORT-", "MLDOCTOR\xa0REPORT-")  # nor pass for a report's data
    if text.isprintable():  # the pattern is slow to compile, and is seldom needed
        return text
    return re.sub(UNSAFE, lambda match: match.group().encode("unicode_escape").decode(), text)


def number(value: float) -> str:
    """Three figures, with no exponent."""
    if not 0 < value < math.inf:
        return "0"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 9.95 else f"{ratio:.1f}"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def duration(seconds: float) -> str:
    if seconds < 600:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def count(amount: int, noun: str) -> str:
    return f"{amount} {noun}{'' if amount == 1 else 's'}"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def some(names: Sequence[str], most: int = 4) -> str:
    shown = (
        [*names[: most - 1], f"{len(names) - most + 1} more"] if len(names) > most else list(names)
    )
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else "".join(shown)


def faster_or_slower(speed: float) -> str:
    if 0.95 < speed < 1.05:
        return "the same"
    return f"{times(speed)}× faster" if speed > 1 or speed <= 0 else f"{times(1 / speed)}× slower"


def gain(trial: Trial) -> str:
    """How the side with the fix compares, with the 95% interval."""
    if trial.speedup is None or trial.low is None or trial.high is None:
        return ""
    return f"{faster_or_slower(trial.speedup)} ({_interval(trial.low, trial.high)})"


def _interval(low: float, high: float) -> str:
    if 0 < high < 1:
        low, high = 1 / high, 1 / max(low, 1e-9)
    is_narrow = low < high < 2 and times(low) == times(high)
    return f"{low:.2f}–{high:.2f}×" if is_narrow else f"{times(low)}–{times(high)}×"


def is_shown_as_time(unit: str) -> bool:
    """Whether `rates` shows this unit as a time."""
    return unit == "calls/s" or unit.startswith("1/")


def rates(first: float, second: float, unit: str) -> tuple[str, str]:
    """Two rates in one unit."""
    is_brief = unit == "1/s" and min(first, second) > 1
    if (unit == "calls/s" or is_brief) and first > 0 and second > 0:
        return f"{number(1e3 / first)} ms", f"{number(1e3 / second)} ms"
    return rate(first, unit), rate(second, unit)


def rate(value: float, unit: str) -> str:
    if unit.startswith("1/") and value > 0:  # a time, which is saved as a rate like all else
        return f"{number(1 / value)} {unit[2:]}".strip()
    if unit == "calls/s" and 0 < value < 10_000:
        return f"{number(1e3 / value)} ms per call"
    return f"{number(value)} {unit}"


def headline(finding: Finding) -> str | None:
    """The cost, where a trial or a yardstick gave one."""
    trial = finding.trial
    if trial is None or trial.speedup is None or trial.verdict not in ("confirmed", "untested"):
        return None
    copies = finding.experiment.copies if finding.experiment else 1
    cost = _claim(trial, trial.speedup, copies)
    workload = trial.workload[:1].upper() + trial.workload[1:]
    return f"{workload}: {cost}× slower than it could be"


def _claim(trial: Trial, gain: float, copies: int) -> str:
    """One figure, a range or a lower bound: the most that the trial can promise."""
    low, high = trial.low or gain, trial.high or gain
    # Where some bursts stall and others do not, the median can fall among either kind. What
    # competing processes lose depends on where the system happens to place their threads.
    if low > 1 and (copies > 1 or low < gain / STALLS or high > gain * STALLS):
        return f"at least {times(low)}"
    # More pairs narrow the interval even when the gain itself swings, so the pairs have a say.
    ratios = sorted(after / before for before, after in trial.rates if before > 0)
    if outliers := int(len(ratios) * OUTLYING_SHARE):
        high = max(high, ratios[-1 - outliers])
        if ratios[outliers] > CONFIRMED_ABOVE:
            low = min(low, ratios[outliers])
    if low > 1 and max(gain / low, high / gain) > ONE_FIGURE:
        return f"{times(low)}–{times(high)}"
    return f"about {times(gain)}" if trial.yardstick else times(gain)


def outcome(trial: Trial) -> str:
    """What became of a trial, in a clause."""
    if trial.verdict == "ruled_out":
        return f"the fix made no clear difference to {trial.workload}: {gain(trial)}"
    if trial.verdict == "unsafe":
        return f"the fix is not safe, so do not apply it: {trial.reason}"
    if trial.verdict == "inconclusive":
        why = f", because {trial.reason}" if trial.reason else ""
        measured = f". With it, {trial.workload} was {gain(trial)}" if trial.speedup else ""
        return f"could not tell whether the fix helps{why}{measured}"
    if trial.as_is is None or trial.with_remedy is None:
        return f"the fix was not tried: {trial.reason}"
    return f"{trial.workload} is {gain(trial)} with {trial.yardstick or 'the fix'}"


def other_workloads(trial: Trial | None, *, only_slower: bool = False) -> list[str]:
    """Say what a confirmed fix did to the other workloads that it was tried on."""
    others = trial.others if trial and trial.verdict == "confirmed" else ()
    return [_effect(other) for other in others if other.shows_slowdown or not only_slower]


def _effect(trial: Trial) -> str:
    if trial.shows_slowdown:
        return f"But the fix makes {trial.workload} {gain(trial)}, so time your own code with it."
    if trial.verdict == "confirmed":
        return f"The fix also makes {trial.workload} {gain(trial)}."
    if trial.verdict == "ruled_out":
        return sentence(outcome(trial))
    return f"The fix's effect on {trial.workload} is not clear: {gain(trial) or trial.reason}."


def brief(finding: Finding) -> tuple[str, str]:
    """A note as a label and one line."""
    trial, said = finding.trial, finding.summary
    if trial and trial.sides:  # there is no fix, and the summary has the outcome
        return "Note", said
    if trial and (trial.speedup or trial.verdict == "unsafe" or trial.reason_code == "kept"):
        slower = other_workloads(trial, only_slower=True)
        said = " ".join([said, sentence(outcome(trial)), *slower])
    is_ruled_out = (trial and trial.verdict == "ruled_out") or matches_its_yardstick(finding)
    return "Ruled out" if is_ruled_out else "Note", said
