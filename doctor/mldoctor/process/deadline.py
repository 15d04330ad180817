"""The time that a command may take."""

import contextlib
import math
import time
from collections.abc import Iterator


class Deadline:
    def __init__(self, seconds: float = math.inf) -> None:
        self._end = self.now() + seconds

    def now(self) -> float:
        return time.monotonic()

    @property
    def remaining_s(self) -> float:
        return self._end - self.now()

    def restart(self, seconds: float) -> None:
        self._end = self.now() + seconds

    def share(self, part: float) -> contextlib.AbstractContextManager[None]:
        """Allow a step only a part of the remaining time."""
        return self._allowing(self.remaining_s * part)

    def at_most(self, seconds: float) -> contextlib.AbstractContextManager[None]:
        return self._allowing(min(self.remaining_s, seconds))

    def at_least(self, seconds: float) -> contextlib.AbstractContextManager[None]:
        """Allow time for a step without which there would be no report at all."""
        return self._allowing(max(self.remaining_s, seconds))

    @contextlib.contextmanager
    def _allowing(self, seconds: float) -> Iterator[None]:
        end = self._end
        self.restart(seconds)
        try:
            yield
        finally:
            self._end = end
