"""How to install a missing package. A command never loses the link or the index that it needs."""

import os
from collections.abc import Sequence

from ..model.record import Record
from .pip_files import Entry, Listing
from .pip_targets import Target


class Install(Record, frozen=True, kw_only=True):
    advice: str = ""
    arguments: tuple[str, ...] = ()  # for `pip install`; none if no command would work


NEEDS_AN_INDEX = Install(advice="Install it from the package index that has this build.")


def for_argument(target: Target) -> Install:
    """For a package that --require or the configuration names."""
    if target.linked:
        return Install(advice="Install it from its URL.")
    if _is_special_build(target):
        return NEEDS_AN_INDEX
    return Install(advice="Install it:", arguments=(_without_marker(target),))


def for_files(paths: Sequence[str], listing: Listing) -> Install:
    """From the files themselves, so that pip uses their indexes, links, hashes and constraints."""
    paths = [os.path.expanduser(path) for path in paths]
    if any(path == "-" or path.startswith("/dev/") or not os.path.isfile(path) for path in paths):
        return Install(advice="Give the same requirements to `pip install -r`.")
    if any(entry.target.beside_file for entry in listing.entries):
        return Install(advice="Run `pip install -r` in the folder of the requirements file.")
    arguments = tuple(word for path in paths for word in ("-r", path))
    return Install(advice="Install from the requirements file:", arguments=arguments)


def for_entry(entry: Entry, listing: Listing, from_files: Install) -> Install:
    """For one line of the files. `from_files` is the result of `for_files`."""
    target = entry.target
    if _is_special_build(target) and not target.linked and not listing.names_an_index:
        return NEEDS_AN_INDEX
    if not entry.constraint:
        return from_files
    # pip applies a constraint only to a package that it is asked for.
    if entry.private or target.linked or not from_files.arguments:
        return Install(advice="Install the version that the constraints file allows.")
    return Install(
        advice=from_files.advice, arguments=(*from_files.arguments, _without_marker(target))
    )


def _is_special_build(target: Target) -> bool:
    """Whether it asks for a local version, such as +cu121, which the default index never has."""
    return any(
        "+" in clause.version and clause.operator != "!=" for clause in target.requirement.specifier
    )


def _without_marker(target: Target) -> str:
    wanted = target.requirement
    extras = f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else ""
    return f"{wanted.name}{extras}{wanted.specifier}"
