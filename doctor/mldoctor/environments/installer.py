"""Finds what made an environment, from the marks that each tool leaves in it."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from ..machine.files import read_bytes
from ..model.installer import CondaPackage, Installer, name_in
from ..model.target import NATIVE_PACKAGE, Python
from .projects import project_of

CondaTool = Literal["conda", "mamba", "micromamba"]
CONDA_TOOLS: tuple[CondaTool, ...] = ("conda", "mamba", "micromamba")
METADATA_FOLDER = re.compile(rb'site-packages/([\w.]+)-[^/"]+\.(?:dist|egg)-info')
PUBLIC_CHANNEL = re.compile(
    r"(?:^|/)(conda-forge|pkgs/main|defaults|pytorch(?:-nightly)?|nvidia|rapidsai|intel|bioconda)(?:/|$)"
)
RECORD_START_BYTES = 4096  # the channel comes before the long list of files


def find_installer(python: Python) -> Installer:
    prefix = Path(python.prefix)
    records = sorted(prefix.glob("conda-meta/*-*-*.json")) if python.conda else []
    project = project_of(prefix)
    python_record = next((path for path in records if _parts(path)[0] == "python"), None)
    return Installer(
        wheels=_wheels(python),
        conda=_conda_tool(prefix) if python.conda and project is None else None,
        conda_forge=b"conda-forge" in read_bytes(python_record) if python_record else False,
        conda_packages=tuple(_conda_packages(records, python)),
        project=project,
    )


def _wheels(python: Python) -> Literal["pip", "uv", "ensurepip", "system"]:
    if python.externally_managed and not os.environ.get("PIP_BREAK_SYSTEM_PACKAGES"):
        return "system"
    has_pip = any(package.name == "pip" for package in python.packages)
    made_by_uv = re.search(rb"(?m)^uv *=", read_bytes(Path(python.prefix, "pyvenv.cfg")))
    # uv reads none of pip's settings, so in another environment it could miss a private index.
    if made_by_uv and shutil.which("uv"):
        return "uv"
    return "pip" if has_pip else "ensurepip"


def _conda_tool(prefix: Path) -> CondaTool:
    """The one that last changed the environment, if the user can run it."""
    history = read_bytes(prefix / "conda-meta" / "history")
    lines = re.findall(rb"(?m)^# cmd: .*?(micromamba|mamba|conda)[^/\\ ]* [a-z-]", history)
    used = [tool for line in reversed(lines) for tool in CONDA_TOOLS if tool.encode() == line]
    # A shell function often stands for the program, and one of these variables then names it.
    named = {Path(os.environ.get(name, "")).stem for name in ("CONDA_EXE", "MAMBA_EXE")}
    usable = [tool for tool in (*used[:1], *CONDA_TOOLS) if tool in named or shutil.which(tool)]
    return (usable or used or CONDA_TOOLS)[0]


def _conda_packages(records: Iterable[Path], python: Python) -> Iterable[CondaPackage]:
    """Records are large, so one is opened only if it may hold a distribution of another name."""
    versions = {package.name: package.version for package in python.packages}
    parts = {record: _parts(record) for record in records}
    same = {name_in(n) for n, version, _ in parts.values() if versions.get(name_in(n)) == version}
    others = {name: version for name, version in versions.items() if name not in same}
    frameworks = {package.name for package in python.packages if package.tag or package.requires}
    for record, (name, version, build) in parts.items():
        holds = {name_in(name)} & same
        if alike := {other for other, its in others.items() if its.startswith(version)}:
            folders = METADATA_FOLDER.findall(read_bytes(record))
            holds |= alike & {name_in(folder.decode()) for folder in folders}
        is_shown = holds & frameworks or NATIVE_PACKAGE.fullmatch(name)
        channel = _channel(record) if is_shown else ""
        yield CondaPackage(name, version, build, tuple(sorted(holds)), channel)


def _channel(record: Path) -> str:
    """Name a public channel. Another one's name or address may be private."""
    found = re.search(rb'"channel":\s*"([^"]+)"', read_bytes(record, RECORD_START_BYTES))
    if not found:
        return ""
    public = PUBLIC_CHANNEL.search(found[1].decode(errors="replace"))
    return public[1] if public else "another conda channel"


def _parts(record: Path) -> list[str]:
    """Name, version and build."""
    return record.stem.rsplit("-", 2)
