"""Finds what the given files require of one target."""

import copy
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ..environments.target import Target
from ..errors import WorkerError, ignoring
from ..model.facts import Facts
from ..packages.files import expanded
from ..packages.need import Need

Origins = Mapping[str, Mapping[str, str]]  # by the name of each package that came from a link


def applied_to(target: Target, facts: Facts, needs: Sequence[Need]) -> list[Need]:
    """Expand each file, and find the installed package of each line that names none."""
    needs = expanded(needs, facts.markers, facts.python.installer)
    origins: Origins = {}
    if any(need.package and need.package.link for need in needs):
        with ignoring(WorkerError):  # those lines are then not met
            origins = target.pool.call_once(target.environment, "origins.py", "origins")
    return [_named(need, origins) for need in needs]


def _named(need: Need, origins: Origins) -> Need:
    package = need.package
    for name, origin in origins.items():
        if package and package.link and package.link.is_origin(origin):
            requirement = copy.copy(package.requirement)
            requirement.name = name
            return replace(need, package=replace(package, requirement=requirement, link=None))
    return need
