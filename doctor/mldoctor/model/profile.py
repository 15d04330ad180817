"""What was sampled of a job's code. None of it is source, or data of the job's."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from .foreign import Message, Own
from .record import Record

ThreadRole = Literal["main", "thread", "loader"]
Origin = Literal["user", "library", "python", "compiled"]

IDLE_IN_CALL = "idle-in-call"  # a thread other than the main one waits inside a library's call
ASLEEP = ("idle", "waiting", IDLE_IN_CALL)
SEVERAL_PROCESSES = 1.3  # main threads that are seen at once, on average
# Wherever a file really is, a frame names it from one of these.
LIBRARY_FOLDER, PYTHON_FOLDER = "site-packages/", "lib/python3/"
PACKAGE = re.compile(rf"(?:{LIBRARY_FOLDER}|{PYTHON_FOLDER})(\w+)")


class Frame(Record, frozen=True, omit_defaults=True):
    """A function on a stack. Only the user's frames have a line, and what was derived from it."""

    name: str  # with its class, where Python and py-spy are new enough to say
    file: str  # the user's are named from the job's folder
    origin: Origin = "library"
    line: int = 0
    call: str = ""  # the public library call under this line
    names: tuple[str, ...] = ()  # of all the imported functions and the methods that the line calls
    in_loop: bool = False  # a `for` loop of its own function is around it
    visits: int = 0  # how often the samples saw the job come back to this line

    @property
    def function(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def label(self) -> str:
        """What patterns are matched against."""
        return f"{self.file}:{self.function}"

    @property
    def is_users(self) -> bool:
        return self.origin == "user"

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def package(self) -> str:
        found = None if self.is_users else PACKAGE.match(self.file)
        return found[1] if found else ""


Stack = tuple[Frame, ...]  # from the outermost frame to the innermost


class Match(Record, frozen=True):
    """A rule that some samples counted for, in a report that has no stacks."""

    rule: Own
    place: str
    call: str


class Activity(Record, frozen=True, omit_defaults=True):
    """The stack samples that found one kind of thread doing one thing, from one line."""

    role: ThreadRole  # a main thread, another thread, or a data loader's worker
    doing: Own  # one of model/library.py's Doing, or else python
    place: str  # the innermost line of the user's own code, if there is one
    samples: int
    call: str = ""  # the public library call under that line
    seconds: float | None = None  # that the samples stand for, since their rate varies
    # The samples of its most frequent stacks. A key has positions in the job's frames, as in "0 4 5".
    stacks: dict[str, int] = {}
    # Only reports from before `stacks` have these two.
    overhead_samples: int = 0
    rules: tuple[Match, ...] = ()

    @property
    def weight(self) -> float:
        return max(self.samples if self.seconds is None else self.seconds, 0)

    @property
    def is_asleep(self) -> bool:
        return self.doing in ASLEEP


class Sample(Record, frozen=True, eq=False):
    """One stack, with its part of an activity."""

    activity: Activity
    stack: Stack  # empty if none of the activity's stacks was kept
    samples: float
    seconds: float


class Phase(Record, frozen=True):
    """A stretch of the job in which it ran the same lines."""

    start_s: float
    seconds: float
    activities: tuple[Activity, ...]
    is_start_up: bool = False

    @property
    def leading(self) -> list[Activity]:
        """What the job's end waits for: its main threads, and the work that they are idle for."""
        main = [activity for activity in self.activities if activity.role == "main"]
        idle = [activity for activity in main if activity.doing == "idle"]
        working = [activity for activity in main if activity.doing != "idle"]
        threads = [a for a in self.activities if a.role == "thread"]
        threads = [a for a in threads if not a.is_asleep or a.doing == IDLE_IN_CALL]
        idle_s, threads_s = _total(idle), _total(threads)
        has_workers = _total(main) > SEVERAL_PROCESSES * self.seconds
        unexplained_s = max(idle_s - threads_s - (_total(working) if has_workers else 0), 0)
        return [*working, *_scaled(threads, min(idle_s, threads_s)), *_scaled(idle, unexplained_s)]


def _total(activities: Sequence[Activity]) -> float:
    return sum(activity.weight for activity in activities)


def _scaled(activities: Sequence[Activity], seconds: float) -> list[Activity]:
    total = _total(activities)
    return [replace(a, seconds=a.weight * seconds / total) for a in activities if seconds > 0]


class FailedImport(Record, frozen=True):
    """An import that fails in a library, which then runs other code in its place."""

    importer: str  # the file
    module: str  # the one that is missing, or that does not load
    error: Message
    fallback: tuple[str, ...]  # how the labels of the other code's frames begin
    is_missing: bool = True


# What --deep sees.


class Observation(Record, frozen=True):
    """What --deep saw at one line: shapes and options, and never data."""

    place: str
    values: dict[str, Own]
    looks: int


class Calls(Record, frozen=True, omit_defaults=True):
    """The calls of one Python function of a library that looks came upon. Lists are in order of time."""

    function: str
    count: int  # of separate calls; many more may have been made between the looks
    seconds: tuple[float, ...] = ()  # that some of them took
    sizes: tuple[int, ...] = ()  # the number of values in their largest argument
    alike: int = 0  # the most that had one and the same path or name, and the same options


class Line(Record, frozen=True, omit_defaults=True):
    """What --deep measured at one line of the user's."""

    place: str
    runs: int  # at least
    sizes: tuple[int, ...] = ()  # the number of values in the largest array that it names
    grew: int = 0  # how often that array was larger than at the look before
    shrank: int = 0
    collecting_s: float = 0.0  # in the garbage collector
    asked_collections: int = 0  # at least so many came from gc.collect()
    calls: tuple[Calls, ...] = ()


class LibraryWarning(Record, frozen=True):
    """A warning about speed that the job raised."""

    text: Message
    file: str  # as a frame names it
    line: int


class Measured(Record, frozen=True):
    """What --deep measured in all the Pythons of a job."""

    seconds: float  # for which they were at work after their imports, added up
    lines: tuple[Line, ...] = ()
    warnings: tuple[LibraryWarning, ...] = ()
