"""A watched job's stacks, grouped into profiles, and laid out as flame graphs."""

from collections import defaultdict
from collections.abc import Iterator

from ..model.profile import Frame, Stack
from ..model.record import Record
from ..model.report import Report
from . import words

NOT_KEPT = Frame("(rare stacks, which were not kept)", "", "python")
MOST_BOXES, LEAST_SHARE = 500, 0.005  # of one flame graph


class StackTimes(Record, frozen=True):
    title: str
    seconds: dict[Stack, float]


class Box(Record, frozen=True, kw_only=True):
    """One frame of a flame graph. `left` and `share` are parts of the graph's width."""

    frame: Frame
    depth: int
    left: float
    share: float


def profiles(report: Report) -> Iterator[StackTimes]:
    """List the parts of a job that have stacks, with the one that the findings describe first."""
    job = report.facts.job
    if job is None or report.comparison:  # its facts are those of one side
        return
    start_up = [a for phase in job.phases if phase.is_start_up for a in phase.leading]
    later = [a for phase in job.phases if not phase.is_start_up for a in phase.activities]
    parts = {
        "After start-up": job.profile,
        "In the loader's workers": [a for a in later if a.role == "loader"],
        "In other threads": [a for a in later if a.role == "thread" and not a.is_asleep],
        "With compiled code": list(job.compiled),
        "Start-up and imports": [
            *start_up,
            *(a for a in later if a.role == "main" and a.doing == "importing"),
        ],
    }
    for title, activities in parts.items():
        samples = [sample for sample in job.samples(activities) if sample.seconds > 0]
        if any(sample.stack for sample in samples):
            seconds: dict[Stack, float] = defaultdict(float)
            for sample in samples:
                # Frames of one line can differ in what was derived from it, such as their call.
                stack = tuple(Frame(f.name, f.file, f.origin, f.line) for f in sample.stack)
                seconds[stack or (NOT_KEPT,)] += sample.seconds
            taken = words.count(sum(activity.samples for activity in activities), "sample")
            yield StackTimes(f"{title} ({taken})", seconds)


def flame_graph(profile: StackTimes) -> list[Box]:
    """Lay out the widest frames. Each stands under its caller, with the widest on the left."""
    whole = sum(profile.seconds.values())
    boxes = []
    pending = [(list(profile.seconds), 0, 0.0)]
    while pending:
        stacks, depth, left = pending.pop()
        callees = defaultdict(list)
        for stack in stacks:
            if len(stack) > depth:
                callees[stack[depth]].append(stack)
        shares = {f: sum(profile.seconds[s] for s in own) / whole for f, own in callees.items()}
        for frame, share in sorted(shares.items(), key=lambda item: -item[1]):
            if share >= LEAST_SHARE:
                boxes.append(Box(frame=frame, depth=depth, left=left, share=share))
                pending.append((callees[frame], depth + 1, left))
                left += share
    return sorted(boxes, key=lambda box: (-box.share, box.depth))[:MOST_BOXES]
