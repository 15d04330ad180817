"""How a watched job's sampled time is shared out."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING

from mldoctor import Location, Unknown, known_or

from .samples import at, heaviest, seconds

if TYPE_CHECKING:
    from mldoctor.model.job import Job
    from mldoctor.model.profile import Activity, Sample

LEAST_SAMPLES = 15
COLLECTING_SHARE, LEAST_MEASURED_S = 0.25, 1.0
SEVERAL_THREADS = 1.2  # at work in a typical stack sample
BUSY_MAIN_SHARE = 0.3  # of its samples; a main thread with less has left the work to others


def _samples(activities: Iterable["Activity"]) -> int:
    return sum(activity.samples for activity in activities)


class Shares:
    def __init__(self, job: "Job") -> None:
        self._job = job
        self._seen = known_or(job.activities, ())
        self._main = [activity for activity in self._seen if activity.role == "main"]
        self._working_threads = [a for a in self._seen if a.role == "thread" and not a.is_asleep]
        lead = [activity for activity in self._main if activity.doing not in ("idle", "importing")]
        if _samples(lead) < BUSY_MAIN_SHARE * _samples(self._main):
            lead += self._working_threads
        # The threads that the job is waiting on: its main ones, or those to which they left the work.
        self._lead = lead if _samples(lead) >= LEAST_SAMPLES else []

    # The steady state.

    @property
    def has_stacks(self) -> bool:
        return bool(self._lead)

    @property
    def no_stacks(self) -> str:
        activities = self._job.activities
        why = activities.reason if isinstance(activities, Unknown) else "too few were taken"
        return f"no stack samples: {why}"

    def share(self, *doings: str) -> float:
        whole = sum(activity.weight for activity in self._lead) or 1
        return sum(activity.weight for activity in self._lead if activity.doing in doings) / whole

    def samples(self, role: str, *doings: str) -> int:
        return _samples(a for a in self._seen if a.role == role and a.doing in doings)

    def location(self, *doings: str) -> Location | None:
        """The line of the user's that was seen most."""
        own = (a for a in self._lead if a.place and (a.doing in doings or not doings))
        places = [(activity.place, activity.samples) for activity in own]
        return Location.of(heaviest(places)[0]) if places else None

    def place(self, *doings: str) -> str:
        """Such as ", at train.py:40"."""
        return at(self.location(*doings))

    @property
    def has_working_threads(self) -> bool:
        """Whether Python threads other than the main one do a notable part of the work."""
        return _samples(self._working_threads) >= 0.25 * _samples(self._lead)

    @property
    def threads_work_at_once(self) -> bool:
        """False if samples show one thread at work at a time, as when one hands tasks to another."""
        moments, working = _samples(self._main), _samples(a for a in self._seen if not a.is_asleep)
        return moments < LEAST_SAMPLES or working >= SEVERAL_THREADS * moments

    # All the time after start-up, so that a finding and the report's table give one figure.

    @functools.cached_property
    def stacks(self) -> list["Sample"]:
        """What the job waited for."""
        return self._job.samples(self._job.profile)

    @functools.cached_property
    def _whole_s(self) -> float:
        return seconds(self.stacks) or 1

    @property
    def has_profile(self) -> bool:
        """Whether enough of the whole run was sampled, idle or not."""
        return round(sum(sample.samples for sample in self.stacks)) >= LEAST_SAMPLES

    def share_of(self, samples: Iterable["Sample"]) -> float:
        return seconds(samples) / self._whole_s

    def shown_share(self, *doings: str) -> float:
        return self.share_of(sample for sample in self.stacks if sample.activity.doing in doings)

    @property
    def collecting_share(self) -> float:
        measured = self._job.measured
        if measured is None or measured.seconds < LEAST_MEASURED_S:
            return 0
        return min(sum(line.collecting_s for line in measured.lines) / measured.seconds, 1)

    @property
    def collects_much(self) -> bool:
        return self.collecting_share >= COLLECTING_SHARE
