"""One requirement, from the command line or from a file."""

import operator
from collections.abc import Callable, Mapping

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ..errors import UsageError
from ..model.record import Record
from .conda_specs import MatchSpec
from .install import Install
from .pip_files import ListedPackage
from .pip_targets import WantedPackage

OPERATORS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}


class Need(Record, frozen=True, kw_only=True):
    text: str  # how a report shows it: as written, but with no URL and no variable's value
    kind: str  # package, conda, lock, or a keyword of --require
    name: str = ""  # a choice, a module or a benchmark
    operator: str = ""
    amount: float = 0
    package: WantedPackage | None = None
    conda: MatchSpec | None = None
    versions: SpecifierSet | None = None
    only_if_installed: bool = False  # from a constraints file
    private: bool = False  # a report may show nothing of the package but `text`
    how_to_install: Install = Install()
    # A lock file stands for other needs, which depend on the target's environment markers.
    expand: Callable[[Mapping[str, str]], list["Need"]] | None = None

    def holds_for(self, found: float) -> bool:
        return bool(OPERATORS[self.operator](found, self.amount))


def for_package(target: WantedPackage, how: Install) -> Need:
    return Need(text=target.text, kind="package", package=target, how_to_install=how)


def for_entry(entry: ListedPackage, how: Install) -> Need:
    return Need(
        text=entry.text,
        kind="package",
        package=entry.target,
        only_if_installed=entry.constraint,
        private=entry.private,
        how_to_install=how,
    )


def for_python(requires_python: object) -> list[Need]:
    """From the key of that name in a project or lock file, if it has one."""
    if requires_python is None or requires_python == "":
        return []
    try:
        versions = SpecifierSet(str(requires_python))
    except InvalidSpecifier:
        raise UsageError("its requires-python is not a version specifier, such as >=3.10") from None
    return [Need(text=f"python{versions}", kind="python", versions=versions)]
