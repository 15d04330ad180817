"""Reads what a pyproject.toml requires: its Python, dependencies, extras and groups."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..decoding import table_in
from ..errors import UsageError
from ..model.foreign import foreign
from ..model.record import Record
from . import install
from .need import Need, for_package, for_python
from .pip_targets import from_requirement

MAX_EXTRAS = 200


class Choice(Record, frozen=True, kw_only=True):
    """What --extra and --group ask for, with normalised names."""

    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    is_all: bool = False  # every extra and group that a lock file has

    def among(self, extras: Iterable[str], groups: Iterable[str]) -> "Choice":
        """Check the choice against what a lock file offers."""
        extras, groups = (tuple(map(canonicalize_name, names)) for names in (extras, groups))
        check_names("extra", self.extras, extras)
        check_names("group", self.groups, groups)
        return Choice(extras=extras, groups=groups) if self.is_all else self

    def sync(self, path: str, advice: str = "") -> install.Install:
        folder = os.path.dirname(os.path.abspath(path))
        return install.Install(
            advice=advice, project=folder, extras=self.extras, groups=self.groups
        )


def by_name(table: dict[str, Any]) -> dict[str, Any]:
    return {canonicalize_name(name): value for name, value in table.items()}


def check_names(kind: str, chosen: Iterable[str], offered: Iterable[str]) -> None:
    """A misspelt extra or group must not pass as one that needs nothing."""
    names = sorted(map(canonicalize_name, offered))
    for name in (name for name in chosen if name not in names):
        others = f"it has {foreign(', '.join(names))}" if names else "it has none"
        raise UsageError(f"it has no {kind} named {foreign(name)}; {others}")


def read_pyproject(path: str, data: dict[str, Any], choice: Choice) -> list[Need]:
    project = table_in(data, "project")
    dynamic = _listed(project.get("dynamic", []), "dynamic")
    poetry = table_in(data, "tool", "poetry", "dependencies")
    if "dependencies" in dynamic or (poetry and "dependencies" not in project):
        raise UsageError(
            "its dependencies are not listed under [project]. Give -r the file that lists them, "
            "or the output of `poetry export`"
        )
    if not project and not choice.groups:
        raise UsageError("it has no [project] table, and --group names none of its groups")
    wanted = _with_extras(project, choice.extras)
    wanted += _in_groups(by_name(table_in(data, "dependency-groups")), choice.groups, project)
    needs = for_python(project.get("requires-python"))
    for requirement in wanted:
        target = from_requirement(requirement)
        how = install.for_argument(target)
        needs.append(for_package(target, replace(choice.sync(path, how.advice), spec=how.spec)))
    return needs


def _with_extras(project: dict[str, Any], chosen: Iterable[str]) -> list[Requirement]:
    main = list(_requirements(project.get("dependencies", []), "dependencies"))
    own = [Requirement(f"{_own_name(project)}[{extra}]") for extra in _offered(project, chosen)]
    return _without_itself(project, main + own)


def _own_name(project: dict[str, Any]) -> str:
    try:
        return canonicalize_name(Requirement(str(project.get("name", "project"))).name)
    except (ValueError, RecursionError):
        raise UsageError("the project's name is not valid") from None


def _offered(project: dict[str, Any], chosen: Iterable[str]) -> list[str]:
    check_names("extra", chosen := list(chosen), table_in(project, "optional-dependencies"))
    return chosen


def _without_itself(project: dict[str, Any], wanted: list[Requirement]) -> list[Requirement]:
    """A project asks for its own extras by its own name. It need not be installed for that."""
    extras, own = by_name(table_in(project, "optional-dependencies")), _own_name(project)
    waiting, seen, others = list(wanted), set(), []
    for requirement in waiting:  # the list grows
        if canonicalize_name(requirement.name) != own:
            others.append(requirement)
            continue
        for extra in _offered(project, sorted(map(canonicalize_name, requirement.extras))):
            if (extra, None) in seen or (extra, str(requirement.marker)) in seen:
                continue
            seen.add((extra, requirement.marker and str(requirement.marker)))
            for added in _requirements(extras[extra], f"extra {foreign(extra)}"):
                added.marker = _both(added.marker, requirement.marker)
                waiting.append(added)
            if len(seen) > MAX_EXTRAS:
                raise UsageError(f"its extras ask for one another more than {MAX_EXTRAS} times")
    return others


def _both(first: Marker | None, second: Marker | None) -> Marker | None:
    if first and second and str(first) not in str(second):
        return Marker(f"({first}) and ({second})")
    return second or first


def _in_groups(
    groups: dict[str, Any], chosen: Iterable[str], project: dict[str, Any]
) -> list[Requirement]:
    waiting = list(chosen)
    wanted: list[Requirement] = []
    for group in waiting:  # the list grows
        check_names("group", [group], groups)
        where = f"group {foreign(group)}"
        entries = _listed(groups[group], where)
        tables = [e for e in entries if isinstance(e, dict) and "include-group" in e]
        included = (canonicalize_name(str(table["include-group"])) for table in tables)
        waiting += [name for name in dict.fromkeys(included) if name not in waiting]
        wanted += _requirements([entry for entry in entries if entry not in tables], where)
    return _without_itself(project, wanted)


def _listed(value: Any, where: str) -> list[Any]:
    if not isinstance(value, list):
        raise UsageError(f"its {where} must be a list")
    return value


def _requirements(texts: Any, where: str) -> Iterator[Requirement]:
    for number, text in enumerate(_listed(texts, where), 1):
        try:
            yield Requirement(text)
        except (ValueError, TypeError, RecursionError):
            raise UsageError(f"entry {number} of its {where} is not a valid requirement") from None
