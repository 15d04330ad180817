"""Finds the changes that make a command fastest."""

import contextlib
import math
from collections.abc import Callable

from ..environments.minimise import minimise
from ..model.environment import Changes, merged
from ..model.findings import CLEAR_LOSS, CONFIRMED_ABOVE
from ..report.words import size
from ..workloads.side import Side
from . import policy
from .candidates import Candidates
from .command_trials import CommandTrials, Proof

DOUBTFUL = (1.06, 1.18)  # a group that gains so much in one run gets a second
NOISE = 1.07  # between two single runs
# A change is needless if it adds less than this ratio, and less than this power of the whole gain.
NEGLIGIBLE, NEGLIGIBLE_POWER = 1.09, 0.25
MOST_SEARCHES = 3
TIME_MARGIN = 1.1
MORE_MEMORY = 1.05  # than before: like runs differ by less
MOST_OF_FREE_MEMORY = 0.8
NOTABLE_GROWTH_BYTES = 500_000  # in a second or two, which makes about a gigabyte an hour


def find_safe_gain(
    trials: CommandTrials, base: Side, candidates: Candidates, free_bytes: float = math.inf
) -> list[tuple[Changes, Proof]]:
    """Search for a gain. If it is unsafe or was luck, search again without it: it may hide another.

    `free_bytes` is the memory that the command can have.
    """

    def is_unsafe(changes: Changes) -> bool:
        side = base.with_changes(changes)
        if not trials.rate(side, 1) or trials.compare_results(base, side).is_same is False:
            return True
        return _why_it_may_not_fit(trials, base, side, free_bytes) is not None

    found = []
    while trials.can_go_on and (best := find_gain(trials, base, candidates)):
        changes, proof = best
        side = base.with_changes(changes)
        if proof.trial.verdict in ("confirmed", "inconclusive") and (
            reason := _why_it_may_not_fit(trials, base, side, free_bytes)
        ):
            proof = trials.overrule(side, proof, reason)
        found.append((changes, proof))
        if proof.trial.verdict not in ("unsafe", "ruled_out") or len(found) == MOST_SEARCHES:
            break
        if proof.trial.verdict == "unsafe":
            with trials.until_stopped():
                changes = _fewest(changes, candidates, is_unsafe)
        candidates = {c: kind for c, kind in candidates.items() if not set(changes) & set(c)}
    return found


def find_gain(
    trials: CommandTrials, base: Side, candidates: Candidates
) -> tuple[Changes, Proof] | None:
    """Join the candidates that help, and put them to a trial. None if none looks faster."""
    search = _GainSearch(trials, base, candidates)
    with trials.until_stopped():
        trials.rate(base, 1)
        for group in _groups(candidates):
            search.try_group(group)
        if not search.best.changes:  # one's loss may have hidden another's gain
            for changes in candidates:
                search.try_group([changes])
        search.drop_needless()
    if not search.best.changes:
        return None
    best, expected = search.best, search.whole_gain
    proof = trials.confirm(base, best)
    # Single runs dropped the parts, so a machine that changed its speed may have cost a needed one.
    if proof.trial.verdict == "confirmed" and (proof.trial.high or 0) * NEGLIGIBLE < expected:
        with trials.until_stopped():
            search.choose_parts_again()
            if search.best.key != best.key:
                second = trials.confirm(base, search.best)
                if second.trial.confirmed_gain > proof.trial.confirmed_gain:
                    best, proof = search.best, second
    return best.changes, proof


def _groups(candidates: Candidates) -> list[list[Changes]]:
    """Put the candidates of one kind together, unless they exclude each other."""
    groups: list[list[Changes]] = []
    for changes, kind in candidates.items():
        for group in groups:
            if candidates[group[0]] == kind and set(changes) <= set(merged(*group, changes)):
                group.append(changes)
                break
        else:
            groups.append([changes])
    return groups


class _GainSearch:
    """`best` is the fastest side so far. It stands if the budget or the user stops the search."""

    def __init__(self, trials: CommandTrials, base: Side, candidates: Candidates) -> None:
        self._trials, self._candidates = trials, candidates
        self._base = self.best = base
        self._fastest = base  # `best`, or its whole last group if that ran faster

    def try_group(self, group: list[Changes]) -> None:
        """One run rules out a whole group, or shows how much its members gain together."""
        before, together = self.best, self._with(self.best, *group)
        if together.key == before.key:
            return
        gain = self._gain(before, together)
        if DOUBTFUL[0] < gain < DOUBTFUL[1]:
            gain = self._gain(before, together, runs=2)
        # One's loss could hide another's gain. Guesses gain so rarely that only a large loss counts.
        hiding_loss = policy.LARGE_GAIN if self._candidates[group[0]] == "guess" else CLEAR_LOSS
        if gain >= CONFIRMED_ABOVE:
            self.best = self._fastest = together
            self.best = self._with_first_members(before, group)
            # If the machine has become faster meanwhile, the older run would make a part look needless.
            self._fastest = max(together, self.best, key=self._trials.rate)
        elif gain < 1 / hiding_loss and len(group) > 1:
            self.try_group(group[: len(group) // 2])
            self.try_group(group[len(group) // 2 :])

    def drop_needless(self) -> None:
        def is_enough(changes: Changes) -> bool:
            return self._is_as_fast(self._with(self._base, changes))

        self.best = self._with(self._base, _fewest(self.best.changes, self._candidates, is_enough))

    def choose_parts_again(self) -> None:
        """Give the fastest side enough new runs to outvote its first, and drop what is needless."""
        self._trials.rate(self._fastest, 3)
        if not self._is_as_fast(self.best):
            self.best = self._fastest
            self.drop_needless()

    @property
    def whole_gain(self) -> float:
        return self._trials.rate(self._fastest) / self._trials.rate(self._base)

    def _with_first_members(self, side: Side, group: list[Changes]) -> Side:
        """Add the members that help, the likeliest first, until they are as fast as the whole group."""
        for changes in group:
            if self._gain(side, more := self._with(side, changes)) > self._negligible:
                side = more
                if self._is_as_fast(side):
                    return side
        return self.best

    def _with(self, side: Side, *group: Changes) -> Side:
        return self._base.with_changes(merged(*group, side.changes))

    @property
    def _negligible(self) -> float:
        """The largest gain that is not worth one more change."""
        return min(NEGLIGIBLE, math.pow(max(self.whole_gain, 1), NEGLIGIBLE_POWER))

    def _gain(self, before: Side, after: Side, runs: int = 1) -> float:
        with self._leaving_time_for_a_trial():
            gain = self._trials.screen(before, after, runs)
            if self._trials.failure(after) and len(self._trials.runs(after)) == 1:
                self._trials.run(after)  # if it succeeds now, the command is flaky
        return gain

    def _is_as_fast(self, side: Side) -> bool:
        """Whether a side with fewer changes keeps nearly all the gain."""
        least = self._trials.rate(self._fastest) / self._negligible
        with self._leaving_time_for_a_trial():
            is_near = least / NOISE < self._trials.rate(side, 1) < least
            return self._trials.rate(side, 2 if is_near else 1) >= least

    def _leaving_time_for_a_trial(self) -> contextlib.AbstractContextManager[None]:
        trials, pairs = self._trials, policy.COMMAND.fewest_pairs if self.best.changes else 0
        trial_s = TIME_MARGIN * pairs * (trials.seconds(self._base) + trials.seconds(self.best))
        return trials.deadline.at_most(trials.deadline.remaining_s - trial_s)


def _fewest(changes: Changes, candidates: Candidates, holds: Callable[[Changes], bool]) -> Changes:
    """Find a smallest part of the changes for which something holds. No switch is split."""
    parts = [c for c, kind in candidates.items() if kind == "switch" and set(c) <= set(changes)]
    parts += [(change,) for change in changes if not any(change in part for part in parts)]
    return merged(*minimise(tuple(parts), lambda some: holds(merged(*some))))


def _why_it_may_not_fit(
    trials: CommandTrials, base: Side, side: Side, free_bytes: float
) -> str | None:
    before, after = trials.memory(base), trials.memory(side)
    # The first run of a long job goes further than the others, so its peak may be higher.
    unseen = max(trials.first_run(base).memory.peak_bytes - before.peak_bytes, 0)
    needed, needs_more = (
        after.peak_bytes + unseen,
        after.peak_bytes > MORE_MEMORY * before.peak_bytes,
    )
    if needs_more and needed > MOST_OF_FREE_MEMORY * free_bytes:
        return f"it needs {size(needed)} of memory, and only {size(free_bytes)} are free"
    if after.growth_bytes > CLEAR_LOSS * before.growth_bytes + NOTABLE_GROWTH_BYTES:
        return "the job's memory was still growing faster with it when the runs were stopped"
    return None
