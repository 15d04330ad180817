"""Finds the fewest changes that still help."""

import bisect
import logging
from collections.abc import Callable

from ..model.environment import Changes, names_of

log = logging.getLogger(__name__)

Helps = Callable[[Changes], bool | None]  # None: these changes cannot be tested together


def minimise(changes: Changes, helps: Helps) -> Changes:
    """Find a smallest part of the changes that still helps, given that all of them do.

    The shortest leading part that helps ends with a change that is needed. If that one does not
    help alone, the search goes on among those before it. A change is dropped only when the rest is
    seen to help, so a mix that cannot be tested drops nothing.
    """
    needed: Changes = ()

    def helps_with_first(count: int) -> bool:
        answer = helps(changes[:count] + needed)
        log.debug("changing %s helps: %s", sorted(names_of(changes[:count] + needed)), answer)
        return bool(answer)

    while changes and not (needed and helps_with_first(0)):
        last = bisect.bisect_left(range(1, len(changes)), True, key=helps_with_first)
        changes, needed = changes[:last], (changes[last], *needed)
    return needed
