"""Adds the step's number and the time left to each line of progress."""

import math

from ..model.options import Progress
from .deadline import Deadline

LONGEST_IN_SECONDS = 120  # longer times are shown in minutes


class NumberedProgress:
    """A Progress. With a `total` of 0, it passes each line on unchanged."""

    def __init__(self, progress: Progress, total: int, deadline: Deadline) -> None:
        self._progress = progress
        self._total = total
        self._deadline = deadline
        self._number = 1

    def advance(self) -> None:
        self._number += 1

    def __call__(self, text: str) -> None:
        if not self._total:
            self._progress(text)
            return
        seconds = math.ceil(max(self._deadline.remaining_s, 0))
        left = f"{math.ceil(seconds / 60)} min" if seconds > LONGEST_IN_SECONDS else f"{seconds} s"
        self._progress(f"step {self._number} of {self._total}, at most {left} left: {text}")
