"""Compares what two workloads computed."""

import math
import re
from collections.abc import Iterable

from ..model.record import Record
from .metric import states_a_speed

NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
ABOUT_THREADS = re.compile(
    r"(?i)thread|(?<![a-z])(cpus?|cores?|workers?|omp|mkl|openblas)(?![a-z])"
)
A_PACKAGES_WARNING = re.compile(r"-packages[/\\]|(Deprecation|Future|User)Warning")
PRINTED_TOLERANCE = 1e-3  # another thread count adds in another order, and changes the last digits


class Printed(Record, frozen=True, kw_only=True):
    """A command's output, in a form that can be compared and that holds none of its words."""

    words: int  # a hash of all but the numbers
    numbers: tuple[float, ...]

    @classmethod
    def of(cls, lines: Iterable[str]) -> "Printed | None":
        """None if no line is left without those that a faster run is expected to change."""
        text = "\n".join(line for line in lines if _is_a_result(line))
        numbers = tuple(map(float, NUMBER.findall(text)))
        return cls(words=hash(NUMBER.sub("#", text)), numbers=numbers) if text else None

    def agrees_with(self, other: "Printed") -> bool:
        return (self.words, len(self.numbers)) == (other.words, len(other.numbers)) and all(
            math.isclose(a, b, rel_tol=PRINTED_TOLERANCE)
            for a, b in zip(self.numbers, other.numbers, strict=True)
        )


def _is_a_result(line: str) -> bool:
    is_aside = ABOUT_THREADS.search(line) or A_PACKAGES_WARNING.search(line)
    return not (is_aside or states_a_speed(line))
