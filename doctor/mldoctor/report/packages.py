"""Chooses the packages that matter in a bug report, and lists them by what installed them."""

from collections.abc import Iterable

from ..libraries.installed import installed_libraries
from ..model.installer import name_in
from ..model.target import NATIVE_PACKAGE, Package, Python


def framework_packages(python: Python, probe: str) -> list[Package]:
    library = installed_libraries().get(probe)
    names = library.probe.distributions if library else ()
    return [package for name in names for package in python.packages if package.name == name]


def related_packages(python: Python) -> list[Package]:
    """List the frameworks, and what they require, can use or run on."""
    names = {name_in(text) for package in python.packages for text in package.requires}
    return [p for p in python.packages if p.requires or p.tag or p.installer or p.name in names]


def installed_by(package: Package, python: Python) -> str:
    """Name the installer, with a conda package's channel and build."""
    holder = python.installer.holder(package.name)
    # pip can replace a package with the same version, and conda's record of it stays.
    if holder and package.installer in ("", "conda"):
        return f"{holder.channel or 'conda'} {holder.build}"
    return _installer(package, python)


def by_installer(packages: Iterable[Package], python: Python) -> list[str]:
    return _grouped((_installer(p, python), f"{p.name} {p.version}") for p in packages)


def native_packages(python: Python) -> list[str]:
    """List the BLAS, OpenMP, compiler and GPU runtimes, by channel or installer."""
    conda = [p for p in python.installer.conda_packages if NATIVE_PACKAGE.fullmatch(p.name)]
    held = {name for package in conda for name in package.holds}
    wheels = (p for p in python.packages if NATIVE_PACKAGE.fullmatch(p.name) and p.name not in held)
    builds = ((p.channel or "conda", f"{p.name}={p.version}={p.build}") for p in conda)
    return _grouped(builds) + by_installer(wheels, python)


def _installer(package: Package, python: Python) -> str:
    installer = package.installer or ("conda" if python.installer.holder(package.name) else "")
    return ", ".join(filter(None, (installer, package.origin)))


def _grouped(entries: Iterable[tuple[str, str]]) -> list[str]:
    """Join the texts that share a label into one line, which starts with that label."""
    groups: dict[str, list[str]] = {}
    for label, text in entries:
        groups.setdefault(f"{label}: " if label else "", []).append(text)
    return [label + ", ".join(texts) for label, texts in sorted(groups.items())]
