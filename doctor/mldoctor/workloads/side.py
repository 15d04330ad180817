"""One side of an experiment on the user's command."""

import os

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

    def own_names(self) -> set[str]:
        """Return the paths and versions of its environment, which a job may print and are no result."""
        if not self.installation:
            return set()
        built = self.mixer.build(self.environment) if self.mixer else self.environment
        mixed = self.mixer.mix(self.changes) if self.mixer else self.installation
        versions = {mixed.python.version, *(d.version for d in mixed.distributions.values())}
        folders = {self.installation.python.prefix, os.path.dirname(os.path.dirname(built.python))}
        return folders | {v for v in versions if v.count(".") > 1}  # 1.5 could be any number

    def __str__(self) -> str:
        return f"{self.name} with {labelled(self.changes)}" if self.changes else self.name
