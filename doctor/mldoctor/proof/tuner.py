"""Finds the best changes for a command: screen each, join them, drop needless parts, and confirm."""

import logging
import statistics
from collections.abc import Sequence

from msgspec.structs import replace

from ..errors import OutOfTime, RunFailed
from ..machine.load import LoadMeter
from ..model.environment import Changes, described, merged
from ..model.findings import Trial
from ..model.job import Attempt
from ..trials import policy
from ..trials.loop import failed_trial, rough_gain, run_trial
from ..trials.minimise import minimise
from ..workloads.command import AS_IS, CommandWorkload, RunHistory

log = logging.getLogger(__name__)

PROMISING = 1.08
STILL_PROMISING = 1.03  # after a second round of screening
AS_GOOD = 0.95
HOPELESS = 0.8
SCREENING_ROUNDS = 3
RUNS_PER_BASELINE = 3  # in screening, this many candidates follow each run as is
MOST_JOINED = 4
HEAD_TO_HEAD = policy.rough(3, hopeless_below=HOPELESS * HOPELESS)
TIME_MARGIN = 1.1


class Tuner:
    def __init__(self, history: RunHistory, meter: LoadMeter) -> None:
        self._history = history
        self._deadline = history.deadline
        self._meter = meter
        self._gains: dict[Changes, list[float]] = {}

    def best(self, candidates: Sequence[Changes]) -> Changes | None:
        self._screen(candidates)
        promising = [changes for changes in candidates if self._gain(changes) >= PROMISING]
        if not promising:
            return None
        # Of those that come near the best, the one that changes least. Others must then beat it.
        top = max(map(self._gain, promising))
        best = min((c for c in promising if self._gain(c) >= HOPELESS * top), key=len)
        for other in sorted(promising, key=self._gain, reverse=True)[:MOST_JOINED]:
            both = merged(other, best)
            if both != best and (self._gain_over(best, both) or 0) >= PROMISING:
                best = both

        def is_as_good(part: Changes) -> bool | None:
            gain = self._gain_over(best, merged(part))
            return None if gain is None else gain >= AS_GOOD

        return merged(minimise(best, is_as_good))

    def confirm(self, changes: Changes) -> Trial:
        """A trial on new runs alone, since those that chose the changes were the lucky ones."""
        before, after = (CommandWorkload(self._history, side) for side in (AS_IS, changes))
        try:
            trial = run_trial(before, after, policy.COMMAND, self._deadline, self._meter)
        except OutOfTime:
            trial = replace(before.untested(), reason_code="too-few-pairs")
        except RunFailed as error:
            return failed_trial(before.untested(), error)
        if trial.reason_code != "too-few-pairs":
            return trial
        reason = "the budget ran out before it could be confirmed"
        return replace(before.untested(), verdict="inconclusive", reason=reason)

    def attempt(self, changes: Changes) -> Attempt:
        """What the screening showed of one candidate."""
        runs = len(self._history.runs_with(changes))
        if gain := self._gain(changes):
            return Attempt(described(changes), runs, round(gain, 3))
        if self._history.flaky_failure:
            remark = "not judged: the command is flaky"
        elif failure := self._history.failure_with(changes):
            remark = f"it {failure}"
        else:
            remark = "stopped, as too slow" if runs else "not tried: the budget ran out"
        return Attempt(described(changes), runs, remark=remark)

    def _screen(self, candidates: Sequence[Changes]) -> None:
        """Several candidates share one run as is, so this takes fewer runs than pairs would."""
        for turn in range(SCREENING_ROUNDS):
            baseline = None
            for number, changes in enumerate(candidates):
                has_a_winner = max(map(self._gain, candidates)) >= policy.BEYOND_NOISE
                if not self._has_time_to_screen(1 if baseline else 2, first_round=turn == 0):
                    return
                if baseline is None or (number % RUNS_PER_BASELINE == 0 and not has_a_winner):
                    baseline = self._history.run(AS_IS).rate
                if baseline:
                    gain = (self._history.run(changes).rate or 0) / baseline
                    self._gains.setdefault(changes, []).append(gain)
            top = max(map(self._gain, candidates), default=0)
            least = max(HOPELESS * top, STILL_PROMISING if turn else HOPELESS)
            candidates = [changes for changes in candidates if self._gain(changes) >= least]
            log.info("still promising: %s", [described(changes) for changes in candidates])
            is_slow = self._history.usual_s() > policy.SLOW_PAIR_S
            if top >= policy.BEYOND_NOISE and (len(candidates) == 1 or is_slow):
                return

    def _gain_over(self, before: Changes, after: Changes) -> float | None:
        """A rough gain of one set of changes over another. None if it cannot be measured."""
        history = self._history
        spare_s = self._deadline.remaining_s - self._reserve_s(policy.COMMAND.usual_pairs)
        if history.flaky_failure or spare_s < 3 * history.usual_s(before):
            return None
        sides = CommandWorkload(history, before), CommandWorkload(history, after)
        pairs = int(min(HEAD_TO_HEAD.most_pairs, spare_s / (2 * history.usual_s(before))))
        try:
            return rough_gain(*sides, replace(HEAD_TO_HEAD, most_pairs=pairs), self._deadline)
        except RunFailed as error:
            log.info("%s cannot be measured: %s", described(after), error)
            return None

    def _gain(self, changes: Changes) -> float:
        """The gain in screening. It is 0 for changes that have ever failed, or were never tried."""
        if self._history.failure_with(changes):
            return 0
        return statistics.median(self._gains.get(changes, [0]))

    def _reserve_s(self, pairs: int) -> float:
        """The time that the confirming trial will need."""
        return pairs * TIME_MARGIN * (self._history.usual_s() + self._history.shortest_s())

    def _has_time_to_screen(self, runs: int, first_round: bool) -> bool:
        """The first look at each candidate may leave time for only the fewest pairs."""
        needed_s = runs * self._history.usual_s()
        if any(self._gain(changes) >= PROMISING for changes in self._gains):
            confirming = policy.COMMAND
            needed_s += self._reserve_s(
                confirming.fewest_pairs if first_round else confirming.usual_pairs
            )
        return self._deadline.remaining_s > needed_s and not self._history.flaky_failure
