"""Looks for variables that slow a benchmark and that no check knows.

A worker with a cut-down environment runs each benchmark briefly. If one is clearly faster,
`minimise` finds the fewest variables whose removal keeps the gain, and then the fewest entries of
each variable that is a list. A fresh trial confirms that removal.
"""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from ..diagnosis.weigh import accounts_for, with_trial
from ..environments.lists import entries_of, is_list, other_contents, without_entries
from ..environments.minimise import Helps, minimise
from ..environments.target import ProbedWorker
from ..environments.variables import (
    MAY_BE_NEEDED_TO_START,
    changes_the_result,
    is_protected,
    is_recorded,
)
from ..errors import OutOfTime, RunFailed, WorkerError
from ..gather.culprits import MOST_CULPRITS
from ..libraries.installed import is_core
from ..model.environment import Change, Changes, SetVariable, merged, names_of, unsetting
from ..model.facts import Measurement
from ..model.findings import Experiment, Finding, Remedy, Trial
from ..model.foreign import foreign
from ..model.plugin import Probe
from ..model.record import encodable, printable
from ..model.target import Blas, ProbeResult
from .benchmark_trials import BenchmarkTrials
from .combine import changes_of, was_applied
from .remedy import persists

log = logging.getLogger(__name__)

WORTH_A_LOOK = 1.25
WORTH_BISECTING = 1.3
BEYOND_CHANCE = 1.7  # two like processes can differ by less, through where their memory lies
REPEATS = 3
KEPT_GAIN = 0.6  # the power of the whole gain that a part of the variables must keep
SUSPECT_SHARE = 1 / 3  # of the expected rate; a library below it is worth importing again
SCREENING_PAIRS, BISECTING_PAIRS = 3, 5


class Search:
    def __init__(
        self,
        template: Finding,
        trials: BenchmarkTrials,
        findings: Sequence[Finding],
        unreported: Sequence[Finding],
    ) -> None:
        self._template = template
        self._trials = trials
        self._target = trials.target
        self._findings = list(findings)
        # A variable that was ruled out on one benchmark may still slow another.
        standing = [
            f for f in (*findings, *unreported) if not (f.trial and f.trial.verdict == "ruled_out")
        ]
        spared = names_of(changes_of(standing)) | set(trials.facts.kept)
        names = sorted(self._target.environment.variables.keys() - spared)
        self._suspects = unsetting(n for n in names if _may_be_changed(n))
        self.gaps: list[str] = []

    def run(self) -> list[Finding]:
        """The findings, with what the search adds to them."""
        facts = self._trials.facts
        for name in facts.probes:
            probe = self._trials.registry.probes[name]
            measured = [m for m in facts.benchmarks if m.id.startswith(f"{name}.")]
            if measured and self._suspects and self._is_worth_searching(probe, measured):
                try:
                    self._search(probe, measured)
                except RunFailed as error:
                    self.gaps.append(f"{probe.title or name}: {error}")
        return self._findings

    def _is_worth_searching(self, probe: Probe, measured: list[Measurement]) -> bool:
        """Importing a library again costs seconds, so it takes a reason."""
        reads_one = any(change.name.startswith(probe.variables) for change in self._suspects)
        is_slow = any(m.expected and m.high < SUSPECT_SHARE * m.expected for m in measured)
        return self._trials.deep or is_core(probe.name) or reads_one or is_slow

    def _search(self, probe: Probe, measured: list[Measurement]) -> None:
        self._target.make_room(probe)
        with contextlib.ExitStack() as stack:
            removed, bare = self._cut_down(probe, stack)
            rough = {m.id: self._screen(m, bare) for m in measured}
            slowed = [m for m in measured if rough[m.id] >= WORTH_A_LOOK]
            slowed.sort(key=lambda m: -rough[m.id])
            tried = ((m, self._trial(probe, m.id, bare)) for m in slowed)
            worst, gain = next(((m, t.speedup) for m, t in tried if _is_clear(t)), (None, None))
        if worst is None or gain is None:
            return
        helps = self._keeps_the_gain(probe, worst, gain)
        prefixes = (*probe.variables, *MAY_BE_NEEDED_TO_START)
        likely = tuple(c for c in removed if is_recorded(c.name) or c.name.startswith(prefixes))
        culprits = minimise(likely if likely and helps(likely) else removed, helps)
        log.info("%s is faster without %s", worst.id, sorted(names_of(culprits)))
        if len(culprits) > MOST_CULPRITS:
            raise WorkerError(
                "a cut-down environment measured faster, and no few variables explain it"
            )
        narrowed = _narrowed(culprits, self._target.environment.variables, helps)
        self._confirm(probe, worst.id, narrowed, tuple(m.id for m in slowed))
        self._suspects = _without(self._suspects, culprits)
        if self._suspects:
            self._search(probe, slowed)

    def _open(
        self, probe: Probe, changes: Changes, stack: contextlib.ExitStack
    ) -> ProbedWorker | None:
        """A worker with these changes, or None if the library does not start with them."""
        try:
            return stack.enter_context(self._target.open(probe, changes))
        except OutOfTime:
            raise
        except WorkerError as error:
            log.debug("%s does not start: %s", probe.name, error)
            return None

    def _cut_down(self, probe: Probe, stack: contextlib.ExitStack) -> tuple[Changes, ProbedWorker]:
        """The removals that the library starts with, and a worker that has them."""

        def starts_if_spared(spared: Changes) -> bool:
            with contextlib.ExitStack() as briefly:
                return self._open(probe, _without(self._suspects, spared), briefly) is not None

        removed = self._suspects
        bare = self._open(probe, removed, stack)
        if bare is None:
            paths = tuple(
                change for change in removed if change.name.startswith(MAY_BE_NEEDED_TO_START)
            )
            candidates = paths if paths and starts_if_spared(paths) else removed
            removed = _without(removed, minimise(candidates, starts_if_spared))
            bare = self._open(probe, removed, stack)
        if bare is None:
            raise WorkerError("it does not start with a cut-down environment")
        return removed, bare

    def _screen(self, measured: Measurement, bare: ProbedWorker) -> float:
        """A rough gain, from two looks. A healthy machine mostly pays for the first alone."""
        trials = self._trials
        after = trials.workload(measured.id, bare).prepare([measured.size])
        gain = after.prepared_rate / measured.rate
        if after.throttled and measured.call_s:  # the best of a few calls dodges a quota
            gain = measured.call_s / after.call_s
        elif after.benchmark.threaded:  # a new pool's threads may not have spread out yet
            gain = max(gain, after.measure() / measured.rate)
        if gain < WORTH_A_LOOK:
            return gain
        before = trials.workload(measured.id).prepare([measured.size])
        return trials.screen(before, after, SCREENING_PAIRS)

    def _trial(self, probe: Probe, benchmark: str, bare: ProbedWorker) -> Trial:
        trials = self._trials
        trial = trials.compare(trials.workload(benchmark), trials.workload(benchmark, bare))
        if not _is_clear(trial) or _is_beyond_chance(trial):
            return trial
        with self._target.open(probe) as fresh:  # one process can be unlucky
            return trials.compare(
                trials.workload(benchmark, fresh), trials.workload(benchmark, bare)
            )

    def _keeps_the_gain(self, probe: Probe, slow: Measurement, gain: float) -> Helps:
        """Make the test of whether some changes still give most of this gain."""
        trials = self._trials
        before = trials.workload(slow.id).prepare([slow.size])

        def helps(changes: Changes) -> bool | None:
            try:
                with self._target.open(probe, changes) as changed:
                    after = trials.workload(slow.id, changed).prepare([slow.size])
                    return bool(trials.screen(before, after, BISECTING_PAIRS) > gain**KEPT_GAIN)
            except OutOfTime:
                raise
            except RunFailed:
                return None

        return helps

    def _confirm(
        self, probe: Probe, benchmark: str, culprits: Changes, slowed: tuple[str, ...]
    ) -> None:
        trial, changed = self._trial_in_new_workers(probe, benchmark, culprits)
        if trial.verdict != "unsafe" and not _is_beyond_chance(trial):
            # A gain by chance ends the bisection with several variables, or does not come again.
            again = (
                self._trial_in_new_workers(probe, benchmark, culprits)[0] for _ in range(REPEATS)
            )
            if not _is_clear(trial) or len(culprits) > 1 or not all(map(_is_clear, again)):
                return
        if self._is_fixed_already(benchmark, culprits):
            return
        finding = self._finding(probe, benchmark, culprits, slowed, changed)
        if trial.verdict == "confirmed" and not finding.changes:
            names = " and ".join(sorted(names_of(culprits)))
            trial = replace(
                trial,
                verdict="untested",
                yardstick=printable(f"that taken out of {names}"),
                reason="the fix must be made by hand",
            )
        finding = with_trial(finding, trial)
        # A check may have seen the effect, a slow library or a small pool, without the cause.
        for index, earlier in enumerate(self._findings):
            blames_them = names_of(earlier.changes) & names_of(culprits)
            is_effect = accounts_for(earlier, benchmark) and not earlier.is_confirmed
            if blames_them or (
                is_effect and not persists(earlier, culprits, changed, self._trials)
            ):
                evidence = (earlier.summary, *finding.evidence[1:])
                self._findings[index] = replace(finding, id=earlier.id, evidence=evidence)
                return
        self._findings.append(finding)

    def _finding(
        self,
        probe: Probe,
        benchmark: str,
        culprits: Changes,
        slowed: tuple[str, ...],
        changed: ProbedWorker,
    ) -> Finding:
        facts, names = self._trials.facts, [change.name for change in culprits]
        values = facts.shell_variables  # only these may be shown
        settings = [f"{name}={values[name]}" if name in values else name for name in names]
        verb = "slow" if len(settings) > 1 else "slows"
        return replace(
            self._template,
            summary=printable(
                f"{' and '.join(settings)} in the environment {verb} {probe.title or probe.name} down."
            ),
            evidence=(
                "No check knows this setting: it was found by taking variables away.",
                *_differences(facts.probes[probe.name], changed.result),
            ),
            remedy=self._remedy(probe, culprits),
            experiment=Experiment((benchmark,)),
            explains=slowed,
        )

    def _remedy(self, probe: Probe, culprits: Changes) -> Remedy:
        """Advise the changes that were tried, unless a folder in them holds other code too."""
        variables, result = (
            self._target.environment.variables,
            self._trials.facts.probes[probe.name],
        )
        known = (probe.module or probe.name, *result.libraries)
        steps = []
        for change in culprits:
            name, value = change.name, variables[change.name]
            if not is_list(name):
                steps.append(f"Remove {name}, unless something else needs it.")
                continue
            rest = entries_of(name, change.value) if isinstance(change, SetVariable) else []
            guilty = [
                entry for entry in dict.fromkeys(entries_of(name, value)) if entry not in rest
            ]
            for entry in guilty:
                if others := other_contents(name, entry, known):
                    text = (
                        f"Remove or replace what {probe.title or probe.name} loads from "
                        f"{foreign(entry or '.')}. Keep that folder in {name}, because it also "
                        f"holds other code, such as {foreign(others[0])}."
                    )
                    return Remedy(printable(text))
            steps.append(f"Take {' and '.join(map(foreign, guilty))} out of {name}.")
        remedy = Remedy.of(printable(" ".join(steps)), culprits)
        return remedy if encodable(remedy.variables) == remedy.variables else Remedy(remedy.text)

    def _trial_in_new_workers(
        self, probe: Probe, benchmark: str, culprits: Changes
    ) -> tuple[Trial, ProbedWorker]:
        """Fillers keep the size of the variables, since that size moves memory about."""
        trials, variables = self._trials, self._target.environment.variables
        fillers = [
            _filler(f"X{number}", change, variables[change.name])
            for number, change in enumerate(culprits)
        ]
        with (
            self._target.open(probe) as fresh,
            self._target.open(probe, (*culprits, *fillers)) as changed,
        ):
            sides = trials.workload(benchmark, fresh), trials.workload(benchmark, changed)
            trial = trials.compare(*sides)
            may_gain = sides[0].benchmark.threaded or (trial.high or 0) >= WORTH_BISECTING
            if may_gain and not _is_clear(trial) and trial.verdict != "unsafe":
                trial = trials.compare_patiently(*sides, culprits)
        return trial, changed

    def _is_fixed_already(self, benchmark: str, culprits: Changes) -> bool:
        """Whether the variables do harm only together with a fault that has been found."""
        given = changes_of(f for f in self._findings if was_applied(f) and f.severity != "note")
        if not given:
            return False
        trial = self._trials.apply(benchmark, merged(given, culprits), given)
        return trial.speedup is not None and not _is_clear(trial)


def _may_be_changed(name: str) -> bool:
    """Whether a variable may be removed or, if it is a list, lose an entry."""
    if is_protected(name):
        return False
    if changes_the_result(name):  # the rest of a list is printed, so it must be safe to show
        return is_list(name) and is_recorded(name)
    return True


def _narrowed(removals: Changes, variables: Mapping[str, str], helps: Helps) -> Changes:
    """Replace the removal of each list with the removal of its fewest entries that still help."""

    def narrow(name: str, changes: Changes) -> Changes:
        def without(entries: Changes) -> Changes:
            return merged([without_entries(name, variables[name], names_of(entries))], changes)

        # For the bisection, each entry is a removal that has the entry as its name.
        entries = unsetting(dict.fromkeys(entries_of(name, variables[name])))
        return without(minimise(entries, lambda some: helps(without(some))))

    for name in filter(is_list, sorted(names_of(removals))):
        removals = narrow(name, removals)
    return removals


def _filler(name: str, change: Change, value: str) -> SetVariable:
    """Make a variable that takes the room that a change frees."""
    if isinstance(change, SetVariable):
        return SetVariable(name, "x" * (len(value) - len(change.value) - len(f"{name}=\0")))
    return SetVariable(name.ljust(len(change.name), "_"), "x" * len(value))


def _without(changes: Changes, left_out: Changes) -> Changes:
    return tuple(change for change in changes if change not in left_out)


def _is_clear(trial: Trial) -> bool:
    return trial.confirmed_gain >= WORTH_BISECTING


def _is_beyond_chance(trial: Trial) -> bool:
    return trial.confirmed_gain >= BEYOND_CHANCE


def _differences(before: ProbeResult, after: ProbeResult) -> Iterator[str]:
    if before.version != after.version:
        yield f"With it, {before.title} {before.version} is imported; without it, {after.version}."
    one, other = before.blas, after.blas
    if isinstance(one, Blas) and isinstance(other, Blas) and one.path != other.path:
        yield f"With it, the BLAS is {one.path}; without it, {other.path}."
    elif changed := set(before.libraries) ^ set(after.libraries):
        sides = [", ".join(sorted(changed & set(side.libraries))) for side in (before, after)]
        yield (
            f"The two sides loaded different libraries: {sides[0] or 'none more'} with it, "
            f"{sides[1] or 'none more'} without it."
        )
