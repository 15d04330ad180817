"""Compares single values, and counts what became of them."""

import dataclasses
import math

TOLERANCE = 1e-3  # another thread count adds in another order, and changes the last digits
NEAR_ZERO = (
    1e-7  # what should be zero is often a rounding error, such as a residual or an unused bias
)


@dataclasses.dataclass
class Tally:
    compared: int = 0
    varying: int = 0  # these differ between unchanged runs too
    near_zero: int = 0  # these differ by so little that it may be rounding
    unclear: int = 0  # these differ, and may be times
    times: int = 0
    notices: int = 0
    # A value that varies is called a result, or a whole file varies. "The same" would say too much.
    has_blind_spot: bool = False
    difference: str | None = None  # where the first one is

    def differs_at(self, place: str) -> None:
        self.difference = self.difference or place


def are_near_zero(first: str, second: str) -> bool:
    try:
        return max(abs(float(first)), abs(float(second))) < NEAR_ZERO
    except ValueError:
        return False


def is_same_value(first: str, second: str) -> bool:
    """Counts and words must be equal. Other numbers may differ by the tolerance."""
    if first == second:
        return True
    try:
        one, other = float(first), float(second)
    except ValueError:
        return False
    if one.is_integer() and other.is_integer() and "e" not in (first + second).lower():
        return (
            first.partition(".")[0].lstrip("+") == second.partition(".")[0].lstrip("+")
            or one == other == 0
        )
    return math.isclose(one, other, rel_tol=TOLERANCE)
