"""Finds the changes that make a command fastest."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..environments.minimise import minimise
from ..model.environment import Changes, merged
from ..model.findings import CLEAR_LOSS
from ..workloads.side import Side
from . import policy
from .command_trials import CommandTrials, Proof

PROMISING = 1.08
# By the number of runs: the gain below which changes are dropped, and above which they are kept.
SCREENING = {1: (0.9, policy.LARGE_GAIN), 2: (1.03, policy.CLEAR_GAIN), 3: (PROMISING, PROMISING)}
MOST_SEARCHES = 3
TIME_MARGIN = 1.1


def find_safe_gain(
    trials: CommandTrials, base: Side, candidates: Sequence[Changes]
) -> list[tuple[Changes, Proof]]:
    """Search for a gain. If it is unsafe, search again without its cause, so that it hides no other."""
    found = []
    while trials.can_go_on and (best := find_gain(trials, base, candidates)):
        found.append(best)
        if best[1].trial.verdict != "unsafe":
            break
        with trials.until_stopped():
            unsafe = minimise(best[0], lambda part: _changes_results(trials, base, part))
            candidates = [changes for changes in candidates if not set(unsafe) & set(changes)]
        if len(found) == MOST_SEARCHES:
            break
    return found


def find_gain(
    trials: CommandTrials, base: Side, candidates: Sequence[Changes]
) -> tuple[Changes, Proof] | None:
    """Join the candidates that help, and put them to a trial. None if none looks faster."""
    best, waiting = base, dict.fromkeys(candidates, 1)  # each with the runs that it is to have

    def keeps_the_gain(changes: Changes) -> bool:
        part = base.with_changes(changes)
        answers = (_is_promising(trials, part, best, runs) for runs in SCREENING)
        return bool(trials.rate(part, 1)) and not next(a for a in answers if a is not None)

    with trials.until_stopped():
        while waiting:
            runs = waiting.pop(changes := next(iter(waiting)))
            side = base.with_changes(merged(changes, best.changes))
            with trials.deadline.at_most(_spare_s(trials, base, best)):
                is_promising = side.key != best.key and _is_promising(trials, best, side, runs)
                if is_promising is None:  # the others get their first run before it gets another
                    waiting[changes] = runs + 1
                elif is_promising:
                    best = side
                    for ruled_out in _ruled_out_together(trials, base, best, list(waiting)):
                        del waiting[ruled_out]
        with trials.deadline.at_most(_spare_s(trials, base, best)):
            best = base.with_changes(minimise(best.changes, keeps_the_gain))
    return (best.changes, trials.confirm(base, best)) if best.changes else None


def _changes_results(trials: CommandTrials, base: Side, changes: Changes) -> bool:
    side = base.with_changes(changes)
    return not trials.rate(side, 1) or trials.compare_results(base, side).is_same is False


def _is_promising(trials: CommandTrials, before: Side, after: Side, runs: int) -> bool | None:
    """None if so many runs cannot tell."""
    trials.rate(before, runs)
    gain, (drop_below, keep_above) = trials.screen(before, after, runs), SCREENING[runs]
    if _has_large_gain(trials, before):  # a little more is not worth many more runs
        drop_below = PROMISING
    if trials.failure(after):
        trials.run(after)  # if it succeeds now, the command is flaky
    return None if drop_below <= gain < keep_above else gain >= keep_above


def _has_large_gain(trials: CommandTrials, side: Side) -> bool:
    return trials.rate(side) >= policy.LARGE_GAIN * trials.rate(replace(side, changes=()))


def _ruled_out_together(
    trials: CommandTrials, base: Side, best: Side, waiting: list[Changes]
) -> list[Changes]:
    """After a large gain, the other candidates share one run, which usually rules them all out."""
    together = base.with_changes(merged(best.changes, *waiting))
    if not _has_large_gain(trials, best) or together.key == best.key:
        return []
    # A large loss could hide a gain.
    if not 1 / policy.LARGE_GAIN < trials.screen(best, together) < CLEAR_LOSS:
        return []
    return [changes for changes in waiting if set(changes) <= set(together.changes)]


def _spare_s(trials: CommandTrials, base: Side, best: Side) -> float:
    """The time that screening may take, so that a gain can still be confirmed."""
    pair_s = trials.seconds(base) + trials.seconds(best) if best.changes else 0
    return trials.deadline.remaining_s - TIME_MARGIN * policy.COMMAND.fewest_pairs * pair_s
