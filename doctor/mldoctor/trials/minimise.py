"""Finds the fewest changes that still help."""

import logging
from collections.abc import Callable

from ..model.environment import Changes, names_of

log = logging.getLogger(__name__)

Helps = Callable[[Changes], bool | None]  # None: these changes cannot be tested together


def minimise(changes: Changes, helps: Helps) -> Changes:
    """A smallest part of the changes that still helps, given that all of them do and none does not.

    It bisects, and copes with a cause that has a part in each half. A change is dropped only when
    the rest is seen to help, so a mix that cannot be tested drops nothing.
    """

    def narrow(kept: Changes, rest: Changes) -> Changes:
        if len(rest) <= 1:
            return rest
        left, right = rest[: len(rest) // 2], rest[len(rest) // 2 :]
        for half in (left, right):
            answer = helps(kept + half)
            log.debug("changing %s helps: %s", sorted(names_of(kept + half)), answer)
            if answer:
                return narrow(kept, half)
        needed = narrow(kept + right, left)
        return needed + narrow(kept + needed, right)

    return narrow((), changes)
