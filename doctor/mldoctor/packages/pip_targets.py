"""Finds which package pip would install for a name, a link, a wheel, an archive or a folder."""

import os
import re
from urllib.parse import parse_qs, unquote, urlsplit

from msgspec.structs import replace
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

from ..errors import UsageError, ignoring
from ..model.record import Record
from .projects import ARCHIVES, is_project, read_archive, read_project

URL = re.compile(r"(?i)(https?|ftp|file):|(git|hg|svn|bzr)[+:]")
NAME_AT_URL = re.compile(r"[\w.-]+\s*(\[[^\]]*\]\s*)?@")
EXTRAS = re.compile(r"\[[^\[\]]+\]$")
EGG = re.compile(r"[#&]egg=([^&]*)")
UNNAMED = "this line does not say which package it installs; write NAME @ URL"


class UnnamedPackage(UsageError):
    """A line gives a link or a path that does not show which package it is."""


class WantedPackage(Record, frozen=True, kw_only=True):
    """A package to look for. No URL or path is kept, so none can reach a report."""

    requirement: Requirement
    text: str  # its name, extras, version specifier and marker
    linked: bool = False  # it comes from a link or a path, and not from an index
    extras_need: tuple[Requirement, ...] = ()  # as a project's own folder lists them
    beside_file: bool = False  # its path was found only from the requirements file's folder


def from_requirement(requirement: Requirement) -> WantedPackage:
    """Drop the URL of `name @ URL`. If it is a wheel's, the installed version must be that one."""
    url, requirement.url = requirement.url, None
    target = WantedPackage(requirement=requirement, text=str(requirement), linked=bool(url))
    with ignoring(ValueError):  # not a wheel
        if url:
            requirement.specifier = _wheel(unquote(urlsplit(url).path)).specifier
    return target


def parse_target(text: str, editable: bool, file_folder: str) -> WantedPackage:
    """Read what stands before a line's options, or after -e. An error never repeats the text."""
    # A URL may hold a semicolon of its own.
    separator = "; " if URL.match(text) else ";"
    location, _, marker = (part.strip() for part in text.partition(separator))
    try:
        target = _target(location, editable, file_folder)
        if not marker:
            return target
        target.requirement.marker = Marker(marker)
        return replace(target, text=f"{target.text.partition(';')[0]}; {target.requirement.marker}")
    except UsageError:
        raise
    except (ValueError, SyntaxError, RecursionError):
        hint = "; a version needs ==" if re.match(r"[\w.-]+\s*=[^=]", text) else ""
        raise UsageError(f"this line is not a valid requirement{hint}") from None


def local_path(url: str) -> str | None:
    """The path that a file: URL names, or None for any other URL."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    if parts.scheme != "file" or parts.netloc not in ("", "localhost"):
        return None
    from urllib.request import url2pathname  # slow to import

    path = url2pathname(parts.path)
    return None if "\0" in path else path


def _target(location: str, editable: bool, file_folder: str) -> WantedPackage:
    extras = match[0] if (match := EXTRAS.search(location)) else ""
    path = location.removesuffix(extras)
    if URL.match(location):
        return _link(path, extras, file_folder)
    is_path = editable or path.startswith(".") or "/" in path or "\\" in path
    is_path = is_path or path.lower().endswith((".whl", *ARCHIVES))
    if is_path and (not NAME_AT_URL.match(location) or os.path.exists(path)):
        return _path(path, extras, file_folder)
    return from_requirement(Requirement(location))


def _link(url: str, extras: str, file_folder: str) -> WantedPackage:
    parts = urlsplit(url)
    if (path := unquote(parts.path)).endswith(".whl"):
        return _linked(_wheel(path), extras)
    if egg := EGG.search(url):
        return _linked(Requirement(egg[1]), extras)
    if (local := local_path(url)) is None:
        raise UnnamedPackage(UNNAMED)
    inner = parse_qs(parts.fragment).get("subdirectory", []) if os.path.isdir(local) else []
    return _path(os.path.join(local, *inner[:1]), extras, file_folder)


def _path(path: str, extras: str, file_folder: str) -> WantedPackage:
    if path.endswith(".whl") and not os.path.isdir(path):
        return _linked(_wheel(path), extras)
    if path.lower().endswith(ARCHIVES) and not os.path.isdir(path):
        if not os.path.isfile(path):
            raise UnnamedPackage("the archive that this line names does not exist")
        if (requirement := read_archive(path)) is None:
            raise UnnamedPackage(UNNAMED)
        return _linked(requirement, extras)
    # pip looks only from the working directory, but a gate is often run from another one.
    beside_file = not is_project(path) and is_project(os.path.join(file_folder, path))
    folder = os.path.join(file_folder, path) if beside_file else path
    if not os.path.isdir(folder):
        raise UnnamedPackage("this line is not a valid requirement, and no folder has this path")
    if (project := read_project(folder)) is None:
        raise UnnamedPackage(UNNAMED)
    target = _linked(Requirement(project.name), extras)
    return replace(
        target, extras_need=project.needed_by(target.requirement.extras), beside_file=beside_file
    )


def _wheel(path: str) -> Requirement:
    name, version, _, _ = parse_wheel_filename(re.split(r"[/\\]", path)[-1])
    requirement = Requirement(name)
    requirement.specifier = SpecifierSet(f"=={version}")
    return requirement


def _linked(requirement: Requirement, extras: str) -> WantedPackage:
    requirement.extras = requirement.extras | Requirement(f"any{extras}").extras
    requirement.url = None
    return WantedPackage(requirement=requirement, text=str(requirement), linked=True)
