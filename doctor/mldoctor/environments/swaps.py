"""The commands that put one release of a package in place of another."""

from collections.abc import Sequence

from ..model.facts import Facts
from ..packages.sources import file_with_source
from .distributions import Distribution

Swap = tuple[Distribution | None, Distribution | None]  # what is there, and what is wanted


def replacing(facts: Facts, swaps: Sequence[Swap]) -> tuple[str, ...]:
    """Write the commands. There are none where they would ask the public index for a private name.

    Files that no package owns have no command either.
    """
    swaps = [
        (old, new)
        for old, new in swaps
        if all(side.is_recorded for side in (old, new) if side) and str(old) != str(new)
    ]
    wanted = [new for _, new in swaps if new]
    has_source = any(file_with_source(["."], new.name) for new in wanted)
    if any(new.is_linked for new in wanted) or (has_source and not facts.python.installer.project):
        return ()
    return facts.install(
        *(f"{new.name}=={new.version}" for new in wanted),
        remove=[old.name for old, new in swaps if old and (new is None or new.name != old.name)],
    )
