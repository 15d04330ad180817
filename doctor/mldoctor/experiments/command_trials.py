"""The one experiment on the user's command: it runs sides, screens changes and confirms a gain.

`tune` and `compare` choose the sides. Single runs lead their searches, since runs are costly.
Only a trial on new runs proves anything, since the runs that led the search were the lucky ones.
"""

import contextlib
import logging
import math
import statistics
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..environments.variables import labelled
from ..errors import OutOfTime, RunFailed
from ..machine.load import LoadMeter, too_busy
from ..model.environment import names_of
from ..model.findings import CONFIRMED_ABOVE, Finding, Remedy, Severity, Trial, Verdict
from ..model.job import Attempt, Tuning, UnfinishedCode
from ..model.options import Progress
from ..model.record import Record
from ..process.deadline import Deadline
from ..process.launch import Watching
from ..report.words import duration, sentence, size
from ..workloads.memory import MemoryUse
from ..workloads.metric import measure_of, unit_of
from ..workloads.results.compare import ResultCheck, compare_results
from ..workloads.results.lines import Splitter
from ..workloads.runner import Run, Runner
from ..workloads.side import Side
from ..workloads.steps import SHOW_STEPS, Stretch
from .loop import failed_trial, run_trial
from .policy import COMMAND, Policy

log = logging.getLogger(__name__)

SLOWER_AT_MOST = 2  # than the unchanged side, before a run is stopped
START_UP_S = 2  # added to that, since a short command's start-up varies
NEGLIGIBLE_SHARE = 0.05  # of a run
CACHE_RATIO, CACHE_S = 2, 1.0  # a first run that is so much longer than a later one filled a cache
MOST_WARM_UPS = 6  # each of which may show another write that needs a copy
CACHED = "the first run took much longer than later ones, so a cache or a saved state may hide part of the work"
REFUSED = (
    "the command was not allowed to write a file, so it may have skipped work (see --writable)"
)
LESS_WORK = "Or give it less work, or raise --budget"
LINKED = "the runs see a very large folder as a link, so os.walk or find may have missed its files"


class Unfinished(Exception):
    """Why an experiment could not give its whole answer."""

    def __init__(self, code: UnfinishedCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Proof(Record, frozen=True, kw_only=True):
    """A trial of two sides."""

    trial: Trial
    results: str  # what was compared, in sentences

    @property
    def shows_gain(self) -> bool:
        """Whether the second side is faster, whatever its results are."""
        return (self.trial.low or 0) > CONFIRMED_ABOVE

    def finding(self, id: str, summary: str, remedy: Remedy, *evidence: str) -> Finding:
        """Report the gain. It is a warning only if it is confirmed and keeps the results."""
        trial = self.trial
        if trial.pairs:
            evidence += (f"The trial had {trial.pairs} pairs of runs. {self.results}",)
        if trial.peak_bytes:
            before, after = map(size, trial.peak_bytes)
            evidence += (f"The peak memory was {before} before the change, and {after} with it.",)
        severity: Severity = "warning" if trial.verdict == "confirmed" else "note"
        return Finding(severity, summary, evidence, remedy, id=id, trial=trial)


class CommandTrials:
    def __init__(
        self, runner: Runner, meter: LoadMeter, deadline: Deadline, progress: Progress
    ) -> None:
        self.deadline = deadline
        self.unfinished: Unfinished | None = None
        self.count = 0
        self.runner = runner
        self._doubts: dict[UnfinishedCode, str] = {}  # what a gain may not cover
        self._meter = meter
        self._progress = progress
        self._first: dict[str, Run] = {}  # by the side's name
        self._runs: dict[object, list[Run]] = {}  # by the side's key
        self._screened: dict[object, tuple[Side, Side]] = {}
        self._verdicts: list[tuple[Side, Verdict]] = []

    @property
    def unit(self) -> str:
        return unit_of(self.runner.metric)

    @property
    def stretch(self) -> Stretch | None:
        """The steps that are timed. None if whole runs are."""
        return next((run.timing.stretch for run in self._first.values() if run.timing), None)

    @property
    def workload(self) -> str:
        """What a gain belongs to."""
        return "a step of your command" if self.stretch else "your command"

    @property
    def sides_without_steps(self) -> list[str]:
        return [name for name, run in self._first.items() if not run.timing]

    @property
    def can_go_on(self) -> bool:
        """Whether more runs could still show something."""
        return not self.unfinished or self.unfinished.code not in ("busy", "flaky", "interrupted")

    @property
    def tried(self) -> set[str]:
        """The names of all that a run has changed."""
        sides = (side for _, side in self._screened.values() if self.runs(side))
        return {change.name for side in sides for change in side.changes}

    def record_unfinished(self, code: UnfinishedCode, reason: str) -> None:
        """Record why the answer is not whole."""
        if self.can_go_on or code == "interrupted":
            self.unfinished = Unfinished(code, reason)

    @contextlib.contextmanager
    def until_stopped(self) -> Iterator[None]:
        """Wrap a search. What stops it early is recorded, and what it found so far stands."""
        try:
            yield
        except Unfinished as stop:
            self.record_unfinished(stop.code, str(stop))
        except OutOfTime:
            self.record_unfinished("budget", "the budget ran out")
        except KeyboardInterrupt:
            self.record_unfinished("interrupted", "you stopped it")

    def warm_up(self, side: Side, watching: Watching) -> Run:
        """Give a side its first run, which fills the caches and enters no trial."""
        load = self._meter.read()
        for _ in range(MOST_WARM_UPS):
            run = self._first[side.name] = self._launch(side, math.inf, watching)
            protection, refused = self.runner.protection, run.refused
            needs_write = refused or (refused is not None and run.failure)
            if not (protection and needs_write and protection.make_writable(refused or "")):
                break
        if run.refused:
            self._doubt("files", REFUSED)
        elif protection and protection.hides_files:
            self._doubt("files", LINKED)
        if busy := too_busy(self._meter.lasting(load)):
            self.record_unfinished("busy", busy)
        elif not run.rate:
            too_long = f"{side} did not finish in {run.seconds:.0f} s"
            advice = f"{SHOW_STEPS}. {LESS_WORK}"
            if self.runner.metric:
                advice = (
                    f"A long job must print the number for --metric every few seconds. {LESS_WORK}"
                )
            self.record_unfinished("budget", f"{too_long}, and too few steps were seen. {advice}")
        return run

    def run(self, side: Side) -> Run:
        """Run a side once more. Raises Unfinished or OutOfTime if the experiment cannot go on."""
        first = self._first[side.name]
        if self.unfinished and not (self.can_go_on and first.rate):
            raise self.unfinished
        # Changes that have had no run may be as fast as any others.
        others = (run.seconds for runs in self._runs.values() for run in runs if run.rate)
        is_new = side.changes and not self.runs(side)
        if self.deadline.remaining_s <= min([self.seconds(side), *(others if is_new else ())]):
            raise OutOfTime
        unchanged = replace(side, changes=())
        usual_s = self.seconds(unchanged)
        run = self._launch(
            side, SLOWER_AT_MOST * usual_s + START_UP_S if side.changes else math.inf
        )
        if run.rate and run.has_traceback and not first.has_traceback and side.changes:
            run = replace(run, rate=None, failure="printed a traceback")
        if run.rate and not side.changes and _filled_a_cache(first, run):
            self._doubt("cache", CACHED)
        if not (run.rate or run.failure):  # it was stopped, so it is at least this slow
            if self.deadline.remaining_s <= 0:
                raise OutOfTime
            run = replace(run, rate=self.rate(unchanged) * usual_s / run.seconds)
        earlier_failure = self.failure(side)
        if run.failure and not side.changes:
            where = "in a throw-away copy of its environment" if side.mixer else "in a later run"
            raise Unfinished("flaky", f"the command is flaky: it {run.failure} {where}")
        if earlier_failure and not run.failure:
            del self._runs[side.key]  # the changes are not to blame
            again = "and another with the same settings succeeded"
            raise Unfinished("flaky", f"the command is flaky: one run {earlier_failure}, {again}")
        self._runs.setdefault(side.key, []).append(run)
        return run

    def reject(self, side: Side, reason: str) -> None:
        """Count a side's runs as failures, because they cannot have done the work."""
        self._runs[side.key] = [replace(run, rate=None, failure=reason) for run in self.runs(side)]

    def first_run(self, side: Side) -> Run:
        return self._first[side.name]

    def runs(self, side: Side) -> list[Run]:
        return self._runs.get(side.key, [])

    def failure(self, side: Side) -> str | None:
        return next((run.failure for run in self.runs(side) if run.failure), None)

    def has_finished(self, side: Side) -> bool:
        """Whether a run of this side has come to a good end."""
        runs = self.runs(side) if side.changes else self._runs_like(side)
        return any(run.rate for run in runs)

    def seconds(self, side: Side) -> float:
        """Estimate how long a run takes."""
        return statistics.median(run.seconds for run in self._runs_like(side))

    def rate(self, side: Side, runs: int = 0) -> float:
        """Return the median rate, after running the side until it has so many runs. 0 if it fails."""
        while len(self.runs(side)) < runs and not self.failure(side):
            self.run(side)
        if self.failure(side):
            return 0
        return statistics.median(run.rate or 1 / run.seconds for run in self._runs_like(side))

    def memory(self, side: Side) -> MemoryUse:
        """Return the highest peak of a side's runs, and the growth that all of them showed."""
        uses = [run.memory for run in self._runs_like(side)]
        growth_bytes = min(use.growth_bytes for use in uses)
        return MemoryUse(max(use.peak_bytes for use in uses), growth_bytes)

    def screen(self, before: Side, after: Side, runs: int = 1) -> float:
        """Estimate the gain of `after` from so many runs of it. 0 if it fails."""
        self._screened.setdefault(after.key, (before, after))
        return self.rate(after, runs) / (self.rate(before) or math.inf)

    def confirm(self, before: Side, after: Side, policy: Policy = COMMAND) -> Proof:
        """Time two sides in alternation on new runs, and compare their results."""
        workloads = _Workload(self, before), _Workload(self, after)
        trial = replace(workloads[0].untested(), verdict="inconclusive")
        with self.until_stopped():
            try:
                trial = run_trial(*workloads, policy, self.deadline, self._meter)
            except OutOfTime:
                raise
            except RunFailed as error:
                trial = failed_trial(trial, error)
        if trial.reason_code == "too-few-pairs":
            self.record_unfinished("budget", "the budget ran out")
        elif trial.reason_code == "busy":
            self.record_unfinished("busy", str(trial.reason))
        if self.unfinished and trial.verdict == "inconclusive" and not trial.reason:
            trial = replace(trial, reason=str(self.unfinished))
        remarks = [*self._timed_steps(before, after), *map(sentence, self._doubts.values())]
        if trial.same_result is False:
            trial = replace(trial, reason="t" + workloads[0].summary[1:].rstrip("."))
        peaks = self.memory(before).peak_bytes, self.memory(after).peak_bytes
        trial = replace(trial, peak_bytes=peaks if trial.pairs and all(peaks) else None)
        self._verdicts.append((after, trial.verdict))
        return Proof(
            trial=replace(trial, unit=self.unit), results=" ".join([workloads[0].summary, *remarks])
        )

    def overrule(self, side: Side, proof: Proof, reason: str) -> Proof:
        """Make a side's trial unsafe, for a reason other than its results."""
        self._verdicts = [(s, "unsafe" if s.key == side.key else v) for s, v in self._verdicts]
        return replace(proof, trial=replace(proof.trial, verdict="unsafe", reason=reason))

    def compare_results(self, before: Side, after: Side) -> ResultCheck:
        """Compare what the finished runs of two sides printed and wrote."""
        ours, theirs = ([r.results for r in self.runs(s) if r.results] for s in (before, after))
        names = before.own_names() | after.own_names() if theirs else set()
        check = compare_results(ours, theirs, Splitter(names, self.runner.metric))
        if check.is_same and "files" in self._doubts:
            return ResultCheck(is_same=None, summary="The results could not be compared in full.")
        return check

    def tuning(self, untried: Sequence[Attempt] = ()) -> Tuning:
        """Summarise the runs for a report."""
        attempts = (*(self._attempt(*pair) for pair in self._screened.values()), *untried)
        why, code = (
            (str(self.unfinished), self.unfinished.code) if self.unfinished else (None, None)
        )
        measure = measure_of(self.runner.metric, of_steps=bool(self.stretch))
        return Tuning(measure, self.count, attempts, why, code)

    def _timed_steps(self, *sides: Side) -> Iterator[str]:
        """Say which steps were timed, and what start-up took."""
        starts = [[r.timing.start_up_s for r in self.runs(side) if r.timing] for side in sides]
        if all(starts):
            before, after = (duration(statistics.median(seconds)) for seconds in starts)
            yield f"Each run was timed on {self.stretch}, and then stopped."
            yield f"Start-up is not part of the gain. It went from {before} to {after}."

    def _doubt(self, code: UnfinishedCode, reason: str) -> None:
        if code not in self._doubts:
            self._doubts[code] = reason
            self.record_unfinished(code, reason)

    def _attempt(self, before: Side, after: Side) -> Attempt:
        added = tuple(change for change in after.changes if change not in before.changes)
        runs, failure = len(self.runs(after)), self.failure(after)
        if failure or not runs:
            return Attempt(
                labelled(added), runs, remark=f"it {failure}" if failure else "not tried"
            )
        gain = round(self.screen(before, after), 3)
        verdicts = {verdict for side, verdict in self._verdicts if set(added) <= set(side.changes)}
        if "unsafe" in verdicts and "confirmed" not in verdicts:
            return Attempt(labelled(added), runs, gain, "not safe")
        how = "together with" if set(before.changes) <= set(after.changes) else "compared with"
        remark = f"{how} {labelled(before.changes)}" if before.changes else ""
        attempt = Attempt(labelled(added), runs, gain, remark, confirmed="confirmed" in verdicts)
        proved = (side.changes for side, verdict in self._verdicts if verdict == "confirmed")
        # A group that holds a confirmed change, or a rival of one, was not just lucky.
        is_related = any(names_of(added) & names_of(changes) for changes in proved)
        if is_related and gain > CONFIRMED_ABOVE and not attempt.confirmed:
            return replace(attempt, confirmed=None)
        return attempt

    def _runs_like(self, side: Side) -> list[Run]:
        """The side's own runs, or else those of the side that it comes from."""
        origin = replace(side, changes=(), mixer=None)
        return self.runs(side) or self.runs(origin) or [self._first[side.name]]

    def _launch(self, side: Side, limit_s: float, watching: Watching | None = None) -> Run:
        """A run that spent much of its time compiling modules for the first time is repeated."""
        for _ in range(2):
            self.count += 1
            self._progress(f"run {self.count}, {side}")
            run = self.runner.run(side, limit_s, watching)
            log.info("run of %.2f s, %s: %s", run.seconds, side, run.failure or run.rate)
            is_timed_whole = not (self.runner.metric or run.timing)
            was_compiling = is_timed_whole and run.compiling_s > NEGLIGIBLE_SHARE * run.seconds
            if not was_compiling or self.deadline.remaining_s < run.seconds:
                break
        return run


def _filled_a_cache(first: Run, later: Run) -> bool:
    is_faster = (later.rate or 0) > CACHE_RATIO * (first.rate or math.inf)
    return is_faster and first.seconds - first.compiling_s > later.seconds + CACHE_S


class _Workload:
    """A side, as the trial loop times it."""

    def __init__(self, trials: CommandTrials, side: Side) -> None:
        self._trials = trials
        self._side = side
        self.summary = ""  # what the comparison of results covered

    def measure(self, turn: int) -> float:
        run = self._trials.run(self._side)
        if not run.rate:
            raise RunFailed(f"it {run.failure}")
        return run.rate

    def same_result_as(self, other: "_Workload") -> bool | None:
        check = self._trials.compare_results(self._side, other._side)
        self.summary = check.summary
        return check.is_same

    def untested(self) -> Trial:
        return Trial("untested", "job", workload=self._trials.workload)
