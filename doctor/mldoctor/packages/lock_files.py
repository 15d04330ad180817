"""Reads which packages a lock file installs. Their URLs and hashes are left behind."""

import functools
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..errors import UsageError
from ..model.foreign import foreign
from ..model.record import Record
from .install import Install, is_lasting_file
from .need import Need, for_package, for_python
from .pip_targets import from_requirement
from .project_files import Choice, by_name

# Tests of what the user chose. Older releases of `packaging` cannot evaluate these.
IN_SET = re.compile(r"""["']([^"']*)["']\s+(not\s+)?in\s+(extras|dependency_groups)\b""")
UV_EXTRA = re.compile(r"""\bextra\s*(==|!=)\s*["']([^"']*)["']""")
L = TypeVar("L", bound=Record)


class Edge(Record, frozen=True):
    name: str
    version: str | None = None  # only where the file has several
    source: dict[str, Any] | None = None
    marker: str | None = None
    extra: tuple[str, ...] = ()


class UvPackage(Record, frozen=True, rename="kebab"):
    name: str
    source: dict[str, Any]
    version: str | None = None
    dependencies: tuple[Edge, ...] = ()
    optional_dependencies: dict[str, tuple[Edge, ...]] = msgspec.field(default_factory=dict)
    dev_dependencies: dict[str, tuple[Edge, ...]] = msgspec.field(default_factory=dict)

    @property
    def folder(self) -> str | None:
        """Of a project in the workspace."""
        return self.source.get("editable") or self.source.get("virtual")


class UvLock(Record, frozen=True, rename="kebab"):
    version: int
    package: tuple[UvPackage, ...] = ()
    requires_python: str | None = None
    manifest: dict[str, Any] = msgspec.field(default_factory=dict)


class LockedPackage(Record, frozen=True):
    name: str
    version: str | None = None
    marker: str | None = None
    vcs: dict[str, Any] | None = None
    directory: dict[str, Any] | None = None
    archive: dict[str, Any] | None = None


class PoetryPackage(Record, frozen=True):
    name: str
    version: str
    markers: str | dict[str, str] = ""  # one, or one for each group
    source: dict[str, Any] | None = None


class PoetryLock(Record, frozen=True):
    package: tuple[PoetryPackage, ...]


class PyLock(Record, frozen=True, rename="kebab"):
    lock_version: str
    packages: tuple[LockedPackage, ...]
    requires_python: str | None = None
    extras: tuple[str, ...] = ()
    dependency_groups: tuple[str, ...] = ()
    default_groups: tuple[str, ...] = ()


def read_lock(path: str, data: dict[str, Any], choice: Choice) -> list[Need]:
    """Read pylock.toml, uv.lock or poetry.lock, whatever the file's name is."""
    if "lock-version" in data:
        return _read_pylock(path, data, choice)
    return (
        _read_poetry_lock(path, data) if "metadata" in data else _read_uv_lock(path, data, choice)
    )


def _read_poetry_lock(path: str, data: dict[str, Any]) -> list[Need]:
    """Every extra and group counts."""
    lock = _converted(data, PoetryLock, "poetry.lock")

    def expand(markers: Mapping[str, str]) -> Iterator[Need]:
        for package in lock.package:
            given = package.markers
            tests = [given] if isinstance(given, str) else given.values()
            if any(_holds(UV_EXTRA.sub(_constant(True), t), markers, package.name) for t in tests):
                is_linked = (package.source or {}).get("type", "legacy") != "legacy"
                yield pinned(package.name, package.version, Install(), is_linked)

    return [Need(text=path, kind="lock", expand=lambda markers: list(expand(markers)))]


def _read_pylock(path: str, data: dict[str, Any], choice: Choice) -> list[Need]:
    lock = _converted(data, PyLock, "pylock.toml")
    _check_version(lock.lock_version.partition(".")[0])
    choice = choice.among(lock.extras, (*lock.dependency_groups, *lock.default_groups))
    groups = (*choice.groups, *map(canonicalize_name, lock.default_groups))
    chosen = {"extras": choice.extras, "dependency_groups": groups}
    how = Install(advice="Install from the lock file, with the same extras and groups.")
    if is_lasting_file(path) and not choice.extras and not choice.groups:
        how = Install(arguments=("-r", path))

    def decided(test: re.Match[str]) -> str:
        return _constant((canonicalize_name(test[1]) in chosen[test[3]]) != bool(test[2]))

    def expand(markers: Mapping[str, str]) -> list[Need]:
        return [
            pinned(p.name, p.version, how, is_linked=bool(p.vcs or p.directory or p.archive))
            for p in lock.packages
            if _holds(IN_SET.sub(decided, p.marker or ""), markers, p.name)
        ]

    return [*for_python(lock.requires_python), Need(text=path, kind="lock", expand=expand)]


def _read_uv_lock(path: str, data: dict[str, Any], choice: Choice) -> list[Need]:
    lock = _converted(data, UvLock, "uv.lock")
    _check_version(str(lock.version))
    members = lock.manifest.get("members") or ()
    roots = [package for package in lock.package if package.folder == "."]
    roots = roots or [
        p for p in lock.package if p.folder and isinstance(members, list) and p.name in members
    ]
    if not roots:
        raise UsageError("it holds no project whose dependencies could be checked")
    choice = choice.among(
        {name for root in roots for name in root.optional_dependencies},
        {name for root in roots for name in root.dev_dependencies},
    )
    how = choice.sync(
        path, "Run `uv sync` in its folder, with UV_PROJECT_ENVIRONMENT set to this environment."
    )

    def expand(markers: Mapping[str, str]) -> list[Need]:
        reached = _reached(lock, roots, choice, markers)
        return [
            pinned(p.name, None if p.folder else p.version, how, "registry" not in p.source)
            for p in reached
            if p not in roots and "virtual" not in p.source
        ]

    return [*for_python(lock.requires_python), Need(text=path, kind="lock", expand=expand)]


def _reached(
    lock: UvLock, roots: list[UvPackage], choice: Choice, markers: Mapping[str, str]
) -> Iterator[UvPackage]:
    """The file covers every platform and extra, and its edges say which packages these need."""
    waiting: list[Edge] = []
    active = set()  # as uv names extras and groups that conflict with others
    for root in roots:
        waiting.append(Edge(root.name, source=root.source, extra=choice.extras))
        groups = by_name(root.dev_dependencies)
        waiting += [edge for group in choice.groups for edge in groups.get(group, ())]
        for kind, names in (("extra", choice.extras), ("group", choice.groups)):
            active |= {f"{kind}-{len(root.name)}-{root.name}-{name}" for name in names}
    named: dict[str, list[UvPackage]] = {}
    for package in lock.package:
        named.setdefault(package.name, []).append(package)
    seen: set[tuple[int, str]] = set()
    for edge in waiting:  # the list grows
        if not _holds(_with_uv_extras(edge.marker or "", active), markers, edge.name):
            continue
        package = _end_of(edge, named.get(edge.name, []))
        for extra in ("", *edge.extra):
            if (id(package), extra) not in seen:
                seen.add((id(package), extra))
                waiting += (
                    package.optional_dependencies.get(extra, ()) if extra else package.dependencies
                )
                if not extra:
                    yield package


def _with_uv_extras(marker: str, active: Collection[str]) -> str:
    return UV_EXTRA.sub(lambda test: _constant((test[2] in active) == (test[1] == "==")), marker)


def _end_of(edge: Edge, packages: list[UvPackage]) -> UvPackage:
    for package in packages:
        if edge.version in (None, package.version) and edge.source in (None, package.source):
            return package
    raise UsageError(f"it needs {foreign(edge.name)} and does not list it; run `uv lock` again")


def _constant(is_true: bool) -> str:
    """A marker that is always, or never, true."""
    return 'os_name != ""' if is_true else 'os_name == ""'


def _holds(marker: str, markers: Mapping[str, str], name: str) -> bool:
    try:
        return not marker or _marker(marker).evaluate(dict(markers))
    except (ValueError, KeyError, RecursionError):
        raise UsageError(f"the marker of {foreign(name)} cannot be judged") from None


_marker = functools.cache(Marker)


def pinned(name: str, version: str | None, how: Install, is_linked: bool = False) -> Need:
    try:
        requirement = Requirement(f"{name}=={version}" if version else name)
    except (ValueError, RecursionError):
        raise UsageError("the name or version of a package in it is not valid") from None
    return for_package(replace(from_requirement(requirement), linked=is_linked), how)


def _converted(data: dict[str, Any], kind: type[L], name: str) -> L:
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"it is not a valid {name}: {foreign(error)}") from None


def _check_version(major: str) -> None:
    if major != "1":
        raise UsageError(f"it has format {foreign(major)}, and mldoctor reads only format 1")
