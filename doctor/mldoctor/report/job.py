"""A watched or tuned job, in words, rows and a timeline."""

import operator
from collections.abc import Callable, Iterator

from ..model.job import Attempt, Job, Tuning, Usage
from ..model.record import Record, known_or
from ..model.report import Report
from . import words

LEVELS = "▁▂▃▄▅▆▇█"
SCREENING_NOISE = 1.5  # one run of a command can be this much faster or slower than the next


class Lane(Record, frozen=True, kw_only=True):
    """One figure over time."""

    label: str
    shares: tuple[float, ...]  # of the lane's height, at even steps
    text: str

    @property
    def spark(self) -> str:
        return "".join(LEVELS[round(share * (len(LEVELS) - 1))] for share in self.shares)

    @property
    def outline(self) -> str:
        """The points of an SVG polygon, in a box of 100 by 10."""
        step = 100 / len(self.shares)
        corners = ((n + side, share) for n, share in enumerate(self.shares) for side in (0, 1))
        return " ".join(
            ["0,10", *(f"{x * step:.1f},{10 - 10 * y:.1f}" for x, y in corners), "100,10"]
        )


class TimelineChart(Record, frozen=True, kw_only=True):
    title: str
    lanes: tuple[Lane, ...]
    start_up: float  # its share of the width

    @property
    def rows(self) -> Iterator[tuple[str, str, str]]:
        """As text."""
        yield from ((lane.label, lane.spark, lane.text) for lane in self.lanes)
        if cells := round(self.start_up * len(self.lanes[0].shares)):
            yield "left out", "─" * cells, ""


def timeline(report: Report, steps: int) -> TimelineChart | None:
    job = report.facts.job
    if job is None or report.tuning or len(job.timeline) < 4:
        return None
    spans, cpus = job.timeline, max(report.facts.machine.limits.cpus, 1)
    end_s = max(spans[-1].start_s + spans[-1].seconds, 0.001)
    steady = known_or(job.steady, None)

    def lane(
        label: str,
        of: Callable[[Usage], float | None],
        top: float,
        least: float,
        say: Callable[[float], str],
    ) -> Iterator[Lane]:
        """A lane whose figure stays under `least` is left out."""
        values = [max(of(span) or 0, 0) for span in spans]
        if sorted(values)[len(values) * 4 // 5] >= least and any(of(s) is not None for s in spans):
            top = top or max(values) or 1
            means = (_mean(spans, values, end_s * n / steps, end_s / steps) for n in range(steps))
            text = say(of(steady) or 0) if steady else ""
            yield Lane(label=label, shares=tuple(min(mean / top, 1) for mean in means), text=text)

    lanes = (
        *lane("CPU", lambda u: u.cpus, cpus, 0, lambda v: f"{v:.1f} of {cpus} busy"),
        *lane("GPU", lambda u: u.gpu_share, 1, 0, "{:.0%}".format),
        *lane("others' GPU", lambda u: u.other_gpu_share, 1, 0.1, "{:.0%}".format),
        *lane("others' CPU", lambda u: u.other_cpus, cpus, 0.15, "{:.1f}".format),
        *lane("CPU wait", lambda u: u.waiting_cpus, cpus, 0.15, "{:.1f} threads wait".format),
        *lane("throttled", lambda u: u.throttled_share, 1, 0.05, "{:.0%}".format),
        *lane("data read", lambda u: u.read_bytes_per_s, 0, 1e5, lambda v: f"{v / 1e6:.1f} MB/s"),
        *lane("disk wait", lambda u: u.io_waiting, 0, 0.1, "{:.1f} threads".format),
        *lane("page faults", lambda u: u.faults_per_s, 0, 50, "{:,.0f}/s".format),
        *lane("memory", lambda u: u.memory_bytes, 0, 0, words.size),
    )
    title = f"Timeline of {words.duration(end_s)}"
    if steady:
        ends = {"first": steady.start_s, "last": end_s - steady.start_s - steady.seconds}
        left_out = [f"the {name} {words.duration(s)}" for name, s in ends.items() if s >= 0.1]
        title += f"; the figures leave out {' and '.join(left_out)}" if left_out else ""
    return TimelineChart(
        title=title, lanes=lanes, start_up=min(max(steady.start_s / end_s, 0), 1) if steady else 1
    )


def _mean(spans: tuple[Usage, ...], values: list[float], start_s: float, seconds: float) -> float:
    end_s = start_s + seconds
    overlaps = [max(min(s.start_s + s.seconds, end_s) - max(s.start_s, start_s), 0) for s in spans]
    return sum(map(operator.mul, overlaps, values)) / (sum(overlaps) or 1)


def task_rows(job: Job) -> Iterator[tuple[str, ...]]:
    for process in job.processes:
        threads = [f"{thread.cpus:.2f}" for thread in job.threads if thread.pid == process.pid]
        yield f"{process.name} (pid {process.pid})", f"{process.cpus:.2f}", ", ".join(threads)


def attempt_rows(tuning: Tuning) -> Iterator[tuple[str, ...]]:
    for attempt in tuning.attempts:
        change = f"{attempt.change} ({attempt.remark})" if attempt.remark else attempt.change
        yield _speed(attempt), words.count(attempt.runs, "run"), change


def _speed(attempt: Attempt) -> str:
    """A few screening runs are too noisy to show a gain, or a small loss."""
    if not attempt.speedup:
        return ""
    if attempt.confirmed is False and attempt.speedup > 1 / SCREENING_NOISE:
        return "no clear gain"
    return words.faster_or_slower(attempt.speedup)
