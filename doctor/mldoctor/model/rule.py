"""A known way to lose time in a job, as a library's rules.toml states it. See docs/rules.md."""

import re
from collections.abc import Mapping
from typing import Literal

from .record import Record

# What the source shows about a line of the user's code. monitor/stacks/source.py defines each.
Trait = Literal[
    "loop",
    "for-each",
    "repeated",
    "same-arguments",
    "same-result",
    "searches-list",
    "converts-list",
    "calls-back",
    "looks-up",
    "grows",
    "elements",
    "array-work",
    "coroutine",
    "trace-function",
]


class Condition(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What one stack sample must show. All the given parts must hold. Texts are patterns."""

    frame: str | None = None  # "file:function" of a frame; the user's line is the one above it
    inside: str | None = None  # another frame, anywhere in the stack
    unless: str | None = None  # no frame may match this
    leaf: str | None = None  # the innermost frame
    own_line: bool = False  # the innermost frame is the user's: plain Python, or a compiled call
    doing: str | None = None
    line: str | None = None  # the user's statement, with imported names written out
    call: str | None = None  # the public library call under that statement
    after: str | None = None  # an earlier statement of its block, which so runs before it each time
    loop: str | None = None  # the head of a loop around it, in its function or in a caller
    code: str | None = None  # any statement in the user's files on the stack
    uses: str | None = None  # a package that the statement's values come from
    traits: tuple[Trait, ...] = ()

    @property
    def patterns(self) -> list[str]:
        of_stack = (self.frame, self.inside, self.unless, self.leaf, self.doing)
        return [*filter(None, of_stack), *self.source_patterns]

    @property
    def source_patterns(self) -> list[str]:
        return list(filter(None, (self.line, self.call, self.after, self.loop, self.code)))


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
    small_calls: bool = False  # the time must go to the calls' Python overhead, and not their work
    needs: Literal["one-core", "gpu", "idle-gpu", "idle-cpu"] | None = None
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
    repeats: str | None = None  # a frame that calls the user's function once for each item
    wrappers: str | None = None  # frames that only pass a call on
