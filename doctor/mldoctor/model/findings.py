"""What checks yield, and what trials add."""

from typing import Literal

from .environment import (
    PRELOAD_VARIABLE,
    Changes,
    PinCpus,
    PreloadLibrary,
    SetVariable,
    ShellChange,
    UnsetVariable,
    merged,
)
from .foreign import Own
from .record import Record

Severity = Literal["error", "warning", "note"]
Verdict = Literal["confirmed", "ruled_out", "inconclusive", "unsafe", "untested"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
CLEAR_LOSS = 1.2  # the cost that a warning stands for
CONFIRMED_ABOVE = 1.1  # for a gain's low end: two like processes can differ by less than this


class Remedy(Record, frozen=True):
    """What to do. A trial applies `set`, `unset`, `cpus` and `preload`, and never `commands`."""

    text: Own
    set: dict[str, str] = {}
    unset: tuple[Own, ...] = ()
    commands: tuple[Own, ...] = ()
    cpus: tuple[int, ...] | None = None
    preload: PreloadLibrary | None = None  # once it is confirmed, `commands` and `set` apply it
    alternative: tuple[Own, ...] = ()  # the commands of another fix, to run in place of all this

    @classmethod
    def of(cls, text: str, changes: Changes) -> "Remedy":
        return cls(
            text,
            set={c.name: c.value for c in changes if isinstance(c, SetVariable)},
            unset=tuple(c.name for c in changes if isinstance(c, UnsetVariable)),
            cpus=next((c.cpus for c in changes if isinstance(c, PinCpus)), None),
        )

    @property
    def changes(self) -> Changes:
        return (*self.settings, self.preload) if self.preload else self.settings

    @property
    def settings(self) -> tuple[ShellChange, ...]:
        """The changes to variables and CPUs, apart from the one that `preload` makes."""
        changes: list[ShellChange] = [
            SetVariable(name, value)
            for name, value in self.set.items()
            if not (self.preload and name == PRELOAD_VARIABLE)
        ]
        return merged(
            changes, map(UnsetVariable, self.unset), [PinCpus(self.cpus)] if self.cpus else []
        )

    @property
    def variables(self) -> dict[str, str | None]:
        """The changes, with None for a variable to remove."""
        return {**dict.fromkeys(self.unset), **self.set}

    @property
    def applicable(self) -> bool:
        return bool(self.set or self.unset or self.cpus or self.preload)


class Experiment(Record, frozen=True):
    """How a trial can put a finding to the test."""

    benchmarks: tuple[Own, ...]  # tried in order, until one confirms it
    if_confirmed: Severity = "warning"
    # apply: run with the remedy. yardstick: the fix is an install, so compare with a good BLAS.
    # rewrite: the second benchmark is a better way to write the first.
    # search: look for variables that no check knows.
    method: Literal["apply", "yardstick", "rewrite", "search"] = "apply"
    at_least: float = 1.15  # what the gain's whole interval must pass; this rounds to 1.2
    copies: int = 1  # how many processes run the benchmark at once


class Trial(Record, frozen=True):
    verdict: Verdict
    benchmark: Own
    speedup: float | None = None
    low: float | None = None
    high: float | None = None
    workload: Own = ""
    unit: Own = ""
    as_is: float | None = None
    with_remedy: float | None = None
    size: int | None = None
    shape: Own = ""
    pairs: int = 0
    same_result: bool | None = None
    yardstick: Own | None = None  # what stood in for the remedy
    reason: Own | None = None  # why it is untested, inconclusive or unsafe
    given: tuple[Own, ...] = ()  # findings whose remedies both sides had
    reason_code: Literal["kept", "out-of-time", "busy", "too-few-pairs", "shared-core"] | None = (
        None
    )
    rates: tuple[tuple[float, float], ...] = ()  # of each pair: as is, and with the remedy
    others: "tuple[Trial, ...]" = ()  # the same remedy, on the library's other workloads
    # Where the user gave both sides, and no remedy was tried: those of `as_is` and `with_remedy`.
    sides: tuple[str, ...] = ()
    peak_bytes: tuple[int, int] | None = None  # of a command's memory: as is, and with the remedy

    @property
    def confirmed_gain(self) -> float:
        """The speed-up if it is confirmed, and else 0."""
        return (self.speedup or 0) if self.verdict == "confirmed" else 0

    @property
    def shows_loss(self) -> bool:
        """Whether the benchmark is clearly slower than it could be."""
        return self.verdict != "unsafe" and self.low is not None and self.low >= CLEAR_LOSS

    @property
    def shows_slowdown(self) -> bool:
        """Whether the remedy makes the benchmark clearly slower."""
        return self.verdict == "ruled_out" and (self.high or 1) < 1 / CONFIRMED_ABOVE


class Location(Record, frozen=True):
    """A line of the user's code."""

    file: str
    line: int

    @classmethod
    def of(cls, place: str) -> "Location | None":
        """Read a place such as train.py:40."""
        file, _, line = place.rpartition(":")
        return cls(file, int(line)) if file and line.isdecimal() else None


class Finding(Record, frozen=True):
    """`severity` is what the facts alone establish. A trial may raise or lower it."""

    severity: Severity
    summary: Own
    evidence: tuple[Own, ...] = ()
    remedy: Remedy | None = None
    experiment: Experiment | None = None
    # Benchmark ids or prefixes. A finding accounts for `explains` being slow, as it does for its
    # experiment's benchmarks. One with `symptom_of` is dropped when another accounts for that.
    explains: tuple[Own, ...] = ()
    symptom_of: Own | None = None
    id: Own = ""  # the check's, filled in for it
    trial: Trial | None = None
    side: str | None = None  # in a comparison, whose finding it is
    share: float | None = None  # of a watched job's time, that it costs at most
    subject: Own | None = None  # what tells it from its check's other findings, such as a rule
    background: bool = False  # a note that is true of most environments
    # The same fault with an unsupported remedy. It is tried first, and advised only if confirmed.
    workaround: "Finding | None" = None
    location: Location | None = None
    # For a fault of the environment: a pattern for the stack frames of the code that it slows.
    affects: Own | None = None

    @property
    def changes(self) -> Changes:
        return self.remedy.changes if self.remedy else ()

    @property
    def is_confirmed(self) -> bool:
        return self.trial is not None and self.trial.verdict == "confirmed"

    @property
    def is_background(self) -> bool:
        """Whether it concerns nearly everyone, and no cost was measured here."""
        has_cost = self.trial is not None and self.trial.shows_loss
        return self.background and self.severity == "note" and not has_cost

    @property
    def key(self) -> tuple[str, ...]:
        """Its check and its subject: what its remedy changes, or else the benchmark that it is about.

        Only a finding with neither, and no `subject`, is told from the check's others by its summary.
        """
        tried = (
            self.experiment.benchmarks[0]
            if self.experiment and self.experiment.benchmarks
            else None
        )
        settings = self.remedy.settings if self.remedy else ()
        subject = [change.name for change in settings] or [
            self.subject or self.symptom_of or tried or self.summary
        ]
        return self.id, *subject
