"""Finds the few variables that keep something from starting, by taking them away."""

import logging
import re
from collections.abc import Callable, Collection, Iterable

from ..environments.minimise import minimise
from ..environments.variables import MAY_BE_NEEDED_TO_START
from ..errors import OutOfTime, WorkerError, ignoring
from ..model.environment import Changes, unsetting
from ..model.record import printable

log = logging.getLogger(__name__)

ESSENTIAL = re.compile(r"PATH|PATHEXT|HOME|USERPROFILE|SYSTEMROOT|(PYENV|ASDF|MISE)_\w+")
MOST_CULPRITS = 4  # bisection through noise ends with many


def variables_in_the_way(
    start: Callable[[Changes], object], variables: Iterable[str], kept: Collection[str]
) -> tuple[str, ...]:
    """The variables without which something that failed does start. `start` raises WorkerError."""

    def starts(changes: Changes) -> bool:
        try:
            start(changes)
        except OutOfTime:
            raise
        except WorkerError:
            return False
        return True

    every = unsetting(sorted(n for n in variables if not ESSENTIAL.fullmatch(n) and n not in kept))
    not_paths = tuple(
        change for change in every if not change.name.startswith(MAY_BE_NEEDED_TO_START)
    )
    with ignoring(OutOfTime):
        suspects = next((c for c in dict.fromkeys([every, not_paths]) if c and starts(c)), ())
        # What fails only now and then would blame whichever variable came last.
        if suspects and not starts(()):
            culprits = minimise(suspects, starts)
            if len(culprits) <= MOST_CULPRITS and starts(culprits) and not starts(()):
                log.info("it starts without %s", [change.name for change in culprits])
                return tuple(printable(change.name) for change in culprits)
    return ()
