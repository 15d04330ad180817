"""A known way to lose time in a job, as a library's rules.toml states it. See docs/rules.md."""

import re
from collections.abc import Mapping
from typing import Literal

from .record import Record

# What was measured of a line's calls. job/calls.py of the checks defines each.
Measure = Literal["repeated", "short", "small", "tiny", "growing", "same-size", "same-arguments"]
Situation = Literal["one-core", "gpu", "idle-gpu", "idle-cpu", "busy-parent"]

# What to write in place of each key that read the job's source.
REMOVED_KEYS = {
    "traits": "use `measured`, `in_loop` or `calls_back`",
    "small_calls": 'give its conditions measured = ["short"] or ["small"]',
    "repeats": 'delete it, since measured = ["repeated"] counts the calls',
    "line": "use `call` or `frame`, or read `stack.line` in inside.py and use `seen`",
    "uses": "use `package`",
    "after": "read the state in inside.py, and use `seen`",
    "loop": "use `in_loop`",
    "code": "read the state in inside.py, and use `seen`",
}


class Condition(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What one stack sample must show. All the given parts must hold. Texts are patterns."""

    frame: str | None = None  # "file:function" of a frame; the user's line is the one above it
    inside: str | None = None  # another frame, anywhere in the stack
    unless: str | None = None  # no frame may match this
    leaf: str | None = None  # the innermost frame
    own_line: bool = False  # the innermost frame is the user's: plain Python, or a compiled call
    doing: str | None = None
    call: str | None = None  # the public library call under the user's line
    package: str | None = None  # the whole name of that call's package
    in_loop: bool = False  # a `for` loop is around the line, in its function or in a caller
    calls_back: bool = False  # the library is running a function of the user's
    measured: tuple[Measure, ...] = ()  # of the innermost line of the user's

    @property
    def patterns(self) -> list[str]:
        of_frames = (self.frame, self.inside, self.unless, self.leaf)
        return list(filter(None, (*of_frames, self.doing, self.call, self.package)))


class Rule(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str  # once it is loaded, it begins with the library's name and a dot
    does: str  # completes "90% of the time goes to ..."
    cause: str  # {call} stands for the library call, and {place} for the user's line
    fix: str
    when: tuple[Condition, ...] = ()  # a sample counts if any of them holds
    seen: dict[str, str] = {}  # patterns for values that --deep saw, which must all match
    seen_sets_share: bool = True  # False for values that show in only a part of the slow code
    trial: str = ""  # the function of the replay file that runs the operation with the fix
    least_share: float = 0.15  # of the time; a loss of this much is a slowdown of about 1.2×
    needs: Situation | None = None
    general: bool = False  # it gives way to the other rules
    severity: Literal["warning", "note"] = "warning"

    def fits(self, values: Mapping[str, str]) -> bool:
        """Whether these values, which --deep saw, are the ones that the rule is about."""
        pairs = self.seen.items()
        return all(
            name in values and re.fullmatch(pattern, values[name]) for name, pattern in pairs
        )


class Rules(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    rule: tuple[Rule, ...] = ()
    replay: str = "replay.py"
    wrappers: str | None = None  # frames that only pass a call on
    fixes: dict[str, str] = {}  # by another library's rule: its fix, when this library is called
    step: dict[str, str] = {}  # the frames of each part of a training step; the first match decides
    advice: dict[str, str] = {}  # by a pattern for a function: what to do if it holds the time
