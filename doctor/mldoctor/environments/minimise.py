"""Finds the fewest changes that still help."""

import bisect
import logging
from collections.abc import Callable
from typing import TypeVar

from ..model.environment import Changes

log = logging.getLogger(__name__)

T = TypeVar("T")
Helps = Callable[[Changes], bool | None]  # None: these changes cannot be tested together


def minimise(
    changes: tuple[T, ...], helps: Callable[[tuple[T, ...]], bool | None]
) -> tuple[T, ...]:
    """Find a smallest part of the changes that still helps, given that all of them do.

    The shortest leading part that helps ends with a change that is needed. If that one does not
    help alone, the search goes on among those before it. A change is dropped only when the rest is
    seen to help, so a mix that cannot be tested drops nothing.
    """
    needed: tuple[T, ...] = ()

    def helps_with_first(count: int) -> bool:
        answer = helps(changes[:count] + needed)
        log.debug("the first %d changes and %d more help: %s", count, len(needed), answer)
        return bool(answer)

    while changes and not (needed and helps_with_first(0)):
        last = bisect.bisect_left(range(1, len(changes)), True, key=helps_with_first)
        changes, needed = changes[:last], (changes[last], *needed)
    return needed
