"""Reads a side that is a list of packages: `pip freeze` output, a lock file or a saved report.

The file may be a stranger's, so only names and versions leave this module.
"""

import re
from collections.abc import Mapping

from packaging.markers import default_environment
from packaging.utils import canonicalize_name

from ..decoding import parse_toml, read_text
from ..errors import UsageError
from ..model.foreign import foreign
from ..model.record import Record
from ..packages.files import expanded
from ..packages.install import Install
from ..packages.lock_files import pinned, read_lock
from ..packages.need import Need, for_entry
from ..packages.pip_files import read_requirement_lines
from ..packages.project_files import Choice
from ..report import reader
from ..report.saved import BEGIN

MAX_PINS = 2000
LOCK_FILE = re.compile(r"(?m)^\[\[packages?\]\]")


class PackageList(Record, frozen=True, kw_only=True):
    needs: list[Need]
    python: str | None = None  # its version, if the file says

    def for_python(self, markers: Mapping[str, str]) -> dict[str, str | None]:
        """Return the versions by name. None is for a package that does not come from an index."""
        versions: dict[str, str | None] = {}
        required = set()
        for need in expanded(self.needs, markers):
            if need.private:  # an index must not be told a variable's value
                raise UsageError(f"{need.text} is named through a variable")
            wanted = need.package.requirement if need.package else None
            if need.package and wanted and (not wanted.marker or wanted.marker.evaluate(markers)):
                name = canonicalize_name(wanted.name)
                exact = [s.version for s in wanted.specifier if s.operator in ("==", "===")]
                if need.package.linked or (exact and "*" not in exact[0]):
                    versions[name] = None if need.package.linked else exact[0]
                required |= set() if need.only_if_installed else {name}
        if loose := sorted(required - versions.keys()):
            advice = "Use the output of pip freeze, or a lock file"
            raise UsageError(f"it gives no exact version of {foreign(loose[0])}. {advice}")
        return {name: version for name, version in versions.items() if name in required}


def read_list(path: str) -> PackageList:
    text, python = read_text(path, reader.MAX_BYTES), None
    if BEGIN in text or '"schema_version"' in text:
        saved = reader.parse(text).facts.python
        needs = [pinned(package.name, package.version, Install()) for package in saved.packages]
        python = saved.version
    elif LOCK_FILE.search(text):
        needs = read_lock(path, parse_toml(text), Choice(is_all=True))
    else:
        listing = read_requirement_lines(text.split("\n"), path, path, skips_unnamed=True)
        needs = [for_entry(entry, Install()) for entry in listing.entries]
    packages = PackageList(needs=needs, python=python)
    versions = packages.for_python({name: str(v) for name, v in default_environment().items()})
    if not any(versions.values()):
        raise UsageError("it lists no package with its version, as in NAME==1.2.3")
    if len(versions) > MAX_PINS:
        raise UsageError(f"it lists more than the limit of {MAX_PINS} packages")
    return packages
