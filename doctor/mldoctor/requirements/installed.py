"""Whether a package or a conda package is installed as required."""

from collections.abc import Iterable, Iterator

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from ..model.facts import Facts
from ..model.foreign import foreign
from ..model.record import Skip, known
from ..packages.need import Need
from .outcome import Extra, Outcome


def fits(version: str, wanted: SpecifierSet) -> bool:
    """As pip judges what is installed: a pre-release counts, and +cpu is ignored unless it is asked for."""
    try:
        return not wanted or wanted.contains(version, prereleases=True)
    except InvalidVersion:
        return False


def verify_package(need: Need, facts: Facts, extra: Extra) -> Outcome:
    target = need.package
    assert target
    wanted = target.requirement
    installed = facts.version(canonicalize_name(wanted.name))
    if need.only_if_installed and installed is None:
        return Outcome(met=True, found="")
    try:
        found = _shortfall(wanted, target.extras_need, facts, extra)
    except Skip:
        if need.private:
            raise Skip("its marker or its extras cannot be judged") from None
        raise
    if found is None:
        return Outcome(met=True, found="")
    if need.private:
        found = "no installed package that fits"
    elif target.linked and installed and not fits(installed, wanted.specifier):
        found += ", which is not the version of the linked file"
    return _to_install(need, found, facts)


def _to_install(need: Need, found: str, facts: Facts) -> Outcome:
    todo, commands = need.how_to_install.steps(facts)
    return Outcome(met=False, found=found, todo=todo, commands=commands)


def verify_conda(need: Need, facts: Facts, extra: Extra) -> Outcome:
    """A distribution that conda does not hold decides, since pip may have replaced conda's."""
    wanted, installer = need.conda, facts.python.installer
    assert wanted
    name = canonicalize_name(wanted.name)
    version = facts.python.version if name == "python" else facts.version(name)
    record = installer.conda_package(wanted.name)
    if record and (version is None or name == "python" or installer.holder(name)):
        if wanted.fits_version(record.version) and wanted.fits_build(record.build):
            return Outcome(met=True, found="")
        return _to_install(need, f"{record.name} {record.version} {record.build}", facts)
    if version is None and not facts.python.conda:
        raise Skip(f"no Python package is named {wanted.name}, and this is no conda environment")
    if version is None:
        return _to_install(need, f"no {wanted.name}", facts)
    if wanted.build != "*":
        return _to_install(need, f"{name} {version}, which is not a conda build", facts)
    if wanted.fits_version(version):
        return Outcome(met=True, found="")
    return _to_install(need, f"{name} {version}", facts)


def _shortfall(
    wanted: Requirement, extras_need: Iterable[Requirement], facts: Facts, extra: Extra
) -> str | None:
    """What was found in place of a package, or of one that its extras add. None if all are there."""
    if not _applies(wanted, "", facts):
        return None
    if found := _mismatch(wanted, facts):
        return found
    seen: set[tuple[str, str]] = set()
    waiting = [added for added in extras_need if _applies(added, "", facts)]
    waiting += _added_by_extras(wanted, seen, facts, extra)
    for added in waiting:  # the list grows, since an extra can ask for another package's extra
        if found := _mismatch(added, facts):
            return f"{found}, and an extra needs {added.name}{added.specifier}"
        waiting += _added_by_extras(added, seen, facts, extra)
    return None


def _applies(wanted: Requirement, chosen_extra: str, facts: Facts) -> bool:
    try:
        return not wanted.marker or wanted.marker.evaluate({**facts.markers, "extra": chosen_extra})
    except (UndefinedComparison, UndefinedEnvironmentName, InvalidVersion, KeyError) as error:
        raise Skip(f"its marker cannot be judged ({foreign(error)})") from None


def _mismatch(wanted: Requirement, facts: Facts) -> str | None:
    version = facts.version(canonicalize_name(wanted.name))
    if version is None:
        return f"no {wanted.name}"
    if not fits(version, wanted.specifier):
        return f"{wanted.name} {version or 'of unknown version'}"
    return None


def _added_by_extras(
    wanted: Requirement, seen: set[tuple[str, str]], facts: Facts, extra: Extra
) -> Iterator[Requirement]:
    """What the installed package's metadata adds for each extra that is not yet in `seen`."""
    name = canonicalize_name(wanted.name)
    for chosen in sorted(map(canonicalize_name, wanted.extras)):
        if (name, chosen) in seen:
            continue
        seen.add((name, chosen))
        if (texts := known(extra.requires).get(name)) is None:
            raise Skip(f"the metadata of {name} cannot be read")
        for text in texts:
            if "extra" not in (marker := text.partition(";")[2]):
                continue
            try:
                added = Requirement(text)
            except InvalidRequirement:
                if chosen in canonicalize_name(marker):
                    raise Skip(f"the metadata of {name}[{chosen}] is not valid") from None
                continue
            if _applies(added, chosen, facts):
                yield added
