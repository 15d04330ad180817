"""Builds a throw-away virtual environment, in which each package is a link to the installed one."""

import os
import shlex
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..errors import ignoring
from ..model.environment import Environment
from .distributions import Distribution
from .installation import Installation, Interpreter


def bytecode_of(scratch: Path) -> Path:
    """The folder in which all compared environments keep their bytecode."""
    return scratch / "bytecode"


def entered(
    python: Interpreter, variables: Mapping[str, str], scratch: Path, copy: Path | None = None
) -> Environment:
    """Make `python` in a command mean this one, or its `copy` from `build_copy`."""
    variables, executable = dict(variables), python.executable
    folder = copy or Path(tempfile.mkdtemp(prefix="aliases-", dir=scratch))
    if copy:
        executable, variables["VIRTUAL_ENV"] = str(copy / "bin" / "python"), str(copy)
    elif sys.platform != "win32":  # it may have only a name like python3.11
        (folder / "bin").mkdir()
        for name in ("python", "python3"):
            script = f'#!/bin/sh\nexec {shlex.quote(executable)} "$@"\n'
            _write_script(folder / "bin" / name, os.fsencode(script))
    first = [str(folder / "bin"), os.path.dirname(python.executable), python.scripts]
    variables["PATH"] = os.pathsep.join([*first, variables.get("PATH", os.defpath)])
    if python.can_move_bytecode:  # or a package with no bytecode would pass for a slow release
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        variables["PYTHONPYCACHEPREFIX"] = str(bytecode_of(scratch))
    else:
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
    return Environment(python=executable, variables=variables)


def build_copy(installation: Installation, scratch: Path) -> Path:
    """Build the environment, and return its folder."""
    python, folder = installation.python, Path(tempfile.mkdtemp(prefix="copy-", dir=scratch))
    series = f"{python.series}t" if python.free_threaded else python.series
    site = folder / "lib" / f"python{series}" / "site-packages"
    site.mkdir(parents=True)
    (folder / "bin").mkdir()
    (folder / "lib64").symlink_to("lib")
    settings = f"home = {python.home}\ninclude-system-site-packages = false\n"
    (folder / "pyvenv.cfg").write_bytes(os.fsencode(settings))
    for name in ("python", "python3", f"python{python.series}"):
        (folder / "bin" / name).symlink_to(python.program)
    links: dict[Path, Path] = {}
    for distribution in installation.distributions.values():
        for path in distribution.paths:
            _add(links, site, path, Path(distribution.folder, path))
        _copy_scripts(distribution, folder / "bin")
    for link, source in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source)
        if source.is_dir():  # so that a package is compiled once, however many environments use it
            cached_link, cached = (
                bytecode_of(scratch).joinpath(*p.parts[1:]) for p in (link, source)
            )
            cached_link.parent.mkdir(parents=True, exist_ok=True)
            cached.mkdir(parents=True, exist_ok=True)
            cached_link.symlink_to(cached)
    return folder


def _add(links: dict[Path, Path], site: Path, path: str, source: Path) -> None:
    """Plan a link. A folder that two distributions share becomes a real one, with links inside."""
    link = site
    *folders, name = path.split("/")
    for folder in folders:
        _open(links, link := link / folder)
    link /= name
    is_shared = link in links or link.is_dir()
    if not is_shared:
        links[link] = source
    elif source.is_dir():
        for child in source.iterdir():
            _add(links, site, f"{path}/{child.name}", child)


def _open(links: dict[Path, Path], folder: Path) -> None:
    if (source := links.pop(folder, None)) and source.is_dir():
        links.update({folder / child.name: child for child in source.iterdir()})
    folder.mkdir(exist_ok=True)


def _copy_scripts(distribution: Distribution, folder: Path) -> None:
    """A script names its own environment's Python, so its copy finds the first one on PATH."""
    for source in map(Path, distribution.scripts):
        with ignoring(OSError), source.open("rb") as file:
            first, second = file.readline(4096), file.readline(4096)
            if first.startswith(b"#!") and b"python" in first + second:
                _write_script(
                    folder / source.name, b"#!/usr/bin/env python\n" + second + file.read()
                )
            else:
                (folder / source.name).symlink_to(source)


def _write_script(path: Path, contents: bytes) -> None:
    with path.open("xb") as file:  # never through a link that is there
        file.write(contents)
    path.chmod(0o755)
