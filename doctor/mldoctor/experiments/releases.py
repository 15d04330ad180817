"""--download: which release of a culprit changed the command's speed, and what the newest does."""

import math
from collections.abc import Iterator

from packaging.version import Version

from ..environments.download import Downloader
from ..errors import CannotMix
from ..model.environment import SwapPackage, merged
from ..report.words import some
from .culprits import Culprit, CulpritSearch
from .policy import LARGE_GAIN

RUNS_WHEN_CLOSE = 3  # with a small gain, one run could fall on the wrong side of the middle


def examine_releases(search: CulpritSearch, culprit: Culprit, index: Downloader) -> Iterator[str]:
    """Yield each sentence of the answer as it becomes known, since the budget may end at any run."""
    swap, trial = search.mixer.differences.get(culprit.changes[0].name), culprit.proof.trial
    ours, theirs = (swap.ours, swap.theirs) if swap else (None, None)
    if not (ours and theirs and ours.name == theirs.name and trial.as_is and trial.with_remedy):
        return
    slow, fast = ours.release, theirs.release
    if not (slow and fast) or slow == fast:
        return
    try:
        releases = index.releases(search.mixer.base.python, ours.name, min(slow, fast))
    except CannotMix as error:
        yield f"The releases of {ours.name} could not be listed: {error}."
        return
    middle = math.sqrt(trial.as_is * trial.with_remedy)
    runs = 1 if trial.with_remedy / trial.as_is >= LARGE_GAIN else RUNS_WHEN_CLOSE

    def is_fast(version: Version) -> bool | None:
        if version in (slow, fast):
            return version == fast
        fetched = SwapPackage(ours.name, str(version), is_fetched=True)
        for others in (culprit.side.changes, ()):
            if rate := search.trials.rate(
                search.copy.with_changes(merged([fetched], others)), runs
            ):
                return rate > middle
        return None

    old, new = sorted((slow, fast))
    newest = max([*releases, new])
    fixed = "has fixed it" if slow > fast else "is fast too"
    state = {True: fixed, False: "is slow", None: "did not run"}[is_fast(newest)]
    yield f"The newest release for this Python, {newest}, {state}."
    untested: list[Version] = []
    while between := [v for v in releases if old < v < new and v not in untested]:
        version = between[len(between) // 2]
        if (answer := is_fast(version)) is None:
            untested.append(version)
        elif answer == (slow > fast):
            old = version
        else:
            new = version
    was, became = ("fast", "slow") if slow > fast else ("slow", "fast")
    skipped = [str(version) for version in sorted(untested) if old < version < new]
    gap = f" Between them, {some(skipped)} did not run." if skipped else ""
    yield f"The first {became} release is {new}, and {old} is {was}.{gap}"
