"""Finds the best remedy for a command: screen each, join them, drop needless parts, and confirm."""

import statistics
from collections.abc import Sequence

from ..engine.options import Progress
from ..measure import stats
from ..model.findings import Remedy, Trial
from ..model.job import Attempt
from ..target.crew import Crew
from .candidates import lesser, together
from .runs import Command, Run

AS_IS = Remedy("as is")
PROMISING = 1.08
AS_GOOD = 0.95
HOPELESS = 0.8
CLEAR = 2.0  # a gain that no noise would give
SLOW_S = 5.0  # runs this long are not spent on a gain that is clear
SCREENING_ROUNDS = 3
MAX_PAIRS = 16
SLOWER_AT_MOST = 2  # than as is, before a run is stopped


class Contest:
    def __init__(self, command: Command, crew: Crew, first_s: float, progress: Progress) -> None:
        self._command = command
        self._crew = crew
        self._progress = progress
        self._run_s = first_s  # how long it takes as is
        self._runs: dict[str, list[Run]] = {}
        self._gains: dict[str, list[float]] = {}
        self.failure: str | None = None  # of a run whose settings succeeded another time

    def best(self, remedies: Sequence[Remedy]) -> Remedy | None:
        self._screen(remedies)
        ranked = sorted(
            (r for r in remedies if self._gain(r) >= PROMISING), key=self._gain, reverse=True
        )
        if not ranked:
            return None
        # Of those that come near the best, the one that changes least. Others must then beat it.
        close = [
            r for r in remedies if r in ranked and self._gain(r) >= HOPELESS * self._gain(ranked[0])
        ]
        best = min(close, key=lambda each: len(each.variables) + bool(each.cpus))
        for other in ranked[:4]:
            both = together(other, best)
            if both.text != best.text and self._against(both, best) >= PROMISING:
                best = both
        tried: set[str] = set()
        while part := next((r for r in lesser(best) if r.applicable and r.text not in tried), None):
            tried.add(part.text)
            best = part if self._against(part, best) >= AS_GOOD else best
        return best

    def confirm(self, remedy: Remedy) -> Trial:
        """On new runs alone, since those that chose the remedy were the lucky ones."""
        pairs: list[tuple[float, float]] = []
        pair_s = self._run_s + self._seconds(remedy)
        while len(pairs) < MAX_PAIRS and self._crew.remaining_s > pair_s and not self.failure:
            order = (AS_IS, remedy) if len(pairs) % 2 else (remedy, AS_IS)
            runs = {each.text: self._run(each) for each in order}
            before, after = runs[AS_IS.text], runs[remedy.text]
            if after.failure:
                return Trial("unsafe", "job", reason=f"with the remedy, it {after.failure}")
            if not before.rate or (not after.rate and self._crew.remaining_s <= 0):
                break
            pairs.append((before.rate, after.rate or before.rate * before.seconds / after.seconds))
            ratios = [after / before for before, after in pairs]
            if self._enough(ratios):
                break
        if len(pairs) < stats.FEWEST_PAIRS or self.failure:
            return Trial(
                "inconclusive", "job", reason="the budget ran out before it could be confirmed"
            )
        found = stats.estimate_few([after / before for before, after in pairs])
        as_is = statistics.median(before for before, _ in pairs)
        figures = (round(each, 3) for each in (found.value, found.low, found.high))
        speedup, low, high = figures
        return Trial(
            found.verdict,
            "job",
            speedup,
            low,
            high,
            as_is=as_is,
            with_remedy=as_is * found.value,
            pairs=len(pairs),
        )

    def _enough(self, ratios: list[float]) -> bool:
        if len(ratios) >= stats.MIN_PAIRS:
            return stats.estimate(ratios).verdict != "inconclusive"
        slow = len(ratios) >= stats.FEWEST_PAIRS and self._run_s > SLOW_S
        return slow and stats.estimate_few(ratios).low >= CLEAR

    def attempt(self, remedy: Remedy) -> Attempt:
        runs = self._runs.get(remedy.text, [])
        failure = next((run.failure for run in runs if run.failure), None)
        if gain := self._gain(remedy):
            return Attempt(remedy.text, len(runs), round(gain, 3))
        if self.failure:
            remark = "not judged: the command is flaky"
        elif failure:
            remark = f"it {failure}"
        else:
            remark = "stopped, as too slow" if runs else "not tried: the budget ran out"
        return Attempt(remedy.text, len(runs), remark=remark)

    def _screen(self, remedies: Sequence[Remedy]) -> None:
        """A few remedies at a time follow a run as is, and are set against it."""
        for turn in range(SCREENING_ROUNDS):
            before = None
            for number, remedy in enumerate(remedies):
                clear = max(map(self._gain, remedies)) >= CLEAR
                if not self._has_time(1 if before else 2, first=not turn):
                    return
                if before is None or not (clear or number % 3):
                    before = self._run(AS_IS).rate
                if before:
                    gain = (self._run(remedy).rate or 0) / before
                    self._gains.setdefault(remedy.text, []).append(gain)
            top = max(map(self._gain, remedies), default=0)
            bar = max(HOPELESS * top, 1.03 if turn else HOPELESS)
            remedies = [each for each in remedies if self._gain(each) >= bar]
            if top >= CLEAR and (len(remedies) == 1 or self._run_s > SLOW_S):
                break

    def _against(self, remedy: Remedy, other: Remedy) -> float:
        ratios = []
        for turn in range(3):
            needed_s = self._reserve_s(stats.MIN_PAIRS) + 3 * self._seconds(other)
            if self._crew.remaining_s > needed_s and not self.failure:
                order = (remedy, other) if turn % 2 else (other, remedy)
                rates = {each.text: self._run(each).rate for each in order}
                ratios.append((rates[remedy.text] or 0) / (rates[other.text] or float("inf")))
                if ratios[-1] < HOPELESS * HOPELESS:
                    return 0
        return statistics.median(ratios or [0])

    def _run(self, remedy: Remedy) -> Run:
        """A remedy is blamed for a failure only if it fails again, and a run as is does not."""
        run = self._run_once(remedy)
        if run.failure and remedy is not AS_IS:
            for again in (remedy, AS_IS, remedy):
                if not self.failure and self._crew.remaining_s > self._run_s:
                    succeeded = self._run_once(again).rate
                    if succeeded and again is remedy:
                        self.failure = run.failure
        return run

    def _run_once(self, remedy: Remedy) -> Run:
        self._progress(f"run {self._command.runs + 1}, {remedy.text}")
        limit_s = float("inf") if remedy is AS_IS else SLOWER_AT_MOST * self._run_s + 2
        run = self._command.run(remedy, limit_s)
        self._runs.setdefault(remedy.text, []).append(run)
        if remedy is AS_IS:
            self.failure = self.failure or run.failure
            self._run_s = self._seconds(AS_IS)
        return run

    def _gain(self, remedy: Remedy) -> float:
        """0 for a remedy that has ever failed, or was never tried."""
        failed = any(run.failure for run in self._runs.get(remedy.text, ()))
        return 0 if failed else statistics.median(self._gains.get(remedy.text, [0]))

    def _seconds(self, remedy: Remedy) -> float:
        return statistics.median(
            [run.seconds for run in self._runs.get(remedy.text, ())] or [self._run_s]
        )

    def _reserve_s(self, pairs: int) -> float:
        return (
            pairs * 1.1 * (self._run_s + min(map(self._seconds, map(Remedy, self._runs or [""]))))
        )

    def _has_time(self, runs: int, first: bool) -> bool:
        """The first look at each remedy may leave time for only the fewest pairs."""
        reserve_s = self._reserve_s(stats.FEWEST_PAIRS if first else stats.MIN_PAIRS)
        to_confirm = any(self._gain(Remedy(text)) >= PROMISING for text in self._gains)
        enough = self._crew.remaining_s > runs * self._run_s + reserve_s * to_confirm
        return enough and not self.failure
