"""One side of an experiment on the user's command."""

from msgspec.structs import replace

from ..environments.installation import Installation
from ..environments.mixes import Mixer
from ..environments.variables import labelled
from ..model.environment import Changes, Environment, merged
from ..model.record import Record


class Side(Record, frozen=True, kw_only=True):
    """A command, and the environment that it runs in."""

    name: str
    command: tuple[str, ...]
    environment: Environment
    changes: Changes = ()  # how it differs from the side that the user gave under this name
    installation: Installation | None = None  # that side's packages, if they have been read
    mixer: Mixer | None = None  # with one, it runs in a throw-away copy of those packages

    def with_changes(self, changes: Changes) -> "Side":
        changes = merged(changes)
        return replace(self, environment=self.environment.with_changes(changes), changes=changes)

    @property
    def key(self) -> tuple[str, bool, Changes]:
        """Equal for sides whose runs are alike."""
        return self.name, self.mixer is not None, self.changes

    def __str__(self) -> str:
        return f"{self.name} with {labelled(self.changes)}" if self.changes else self.name
