"""Compares arrays of floating-point values.

It uses the standard library alone. mldoctor's own process imports no examined library, whose
threads could disturb the runs.
"""

import functools
import itertools
import math
import operator
import statistics
import struct
from collections.abc import Iterator, Sequence

from ...model.record import Record
from .tally import NEAR_ZERO, TOLERANCE, Tally

BFLOAT16 = "bfloat16"
SAMPLED = 1000  # values, for the median


class Floats(Record, frozen=True):
    data: bytes
    code: str  # of the struct module, or BFLOAT16

    def values(self) -> Sequence[float]:
        if self.code == BFLOAT16:  # the upper half of a float32
            wide = bytearray(2 * len(self.data))
            wide[2::4], wide[3::4] = self.data[0::2], self.data[1::2]
            return memoryview(wide).cast("f")
        if self.code == "e":
            return struct.unpack(f"<{len(self.data) // 2}e", self.data)
        return memoryview(self.data).cast("f" if self.code == "f" else "d")


def compare_arrays(
    before: Sequence[Floats], after: Sequence[Floats], place: str, tally: Tally
) -> None:
    """Add to the tally what the runs of each side show. All the arrays have one type and size."""
    usual = before[0].values()
    # A value near zero has the rounding errors of the values that it was computed from.
    sizes = [abs(v) for v in usual[:: len(usual) // SAMPLED + 1] if math.isfinite(v)]
    slack = TOLERANCE * statistics.median(sizes or [0])
    is_close = functools.partial(math.isclose, rel_tol=TOLERANCE, abs_tol=slack)

    def errors(arrays: Sequence[Floats]) -> Iterator[float]:
        for values in (array.values() for array in set(arrays) - {before[0]}):
            is_far = map(operator.not_, map(is_close, usual, values))
            pairs = itertools.compress(zip(usual, values, strict=True), is_far)
            yield from (abs(a - b) for a, b in pairs if not (math.isnan(a) and math.isnan(b)))

    if next(errors(before), None) is not None:
        tally.varying += len(usual)
        tally.has_blind_spot = True
        return
    tally.compared += len(usual)
    for error in errors(after):
        if not error < NEAR_ZERO:
            tally.differs_at(place)
            return
        tally.near_zero += 1
