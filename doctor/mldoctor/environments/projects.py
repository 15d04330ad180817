"""Projects of uv, Poetry and pixi: which one owns an environment, and what it declares."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..decoding import read_text, read_toml, table_in
from ..errors import UsageError, ignoring
from ..model.installer import Project, name_in

Dependencies = Iterator[tuple[str, tuple[str, ...]]]  # a dependency, and the options that select it


def project_of(prefix: Path) -> Project | None:
    """None also if the project's file cannot be read, since its manager could not change it."""
    with ignoring(UsageError, OSError, ValueError, KeyError, TypeError):
        if (prefix / "conda-meta" / "pixi").is_file():
            return _pixi_project(prefix)
        for folder in (prefix.parent, Path.cwd(), *Path.cwd().parents, *_installed_from(prefix)):
            if (folder / "uv.lock").is_file() and _is_environment_of_uv(folder, prefix):
                manifest = read_toml(folder / "pyproject.toml")
                if "project" in manifest:  # the root of a workspace may have none
                    return Project("uv", str(folder), declared=dict(_in_pyproject(manifest)))
            if (folder / "poetry.lock").is_file() and _is_environment_of_poetry(folder, prefix):
                declared = dict(_in_poetry(read_toml(folder / "pyproject.toml")))
                return Project("poetry", str(folder), declared=declared)
    return None


def _installed_from(prefix: Path) -> Iterator[Path]:
    """The folders that may hold the project of an environment that Poetry keeps elsewhere.

    Poetry installs the project with a .pth file, which names its folder or one below that.
    """
    if re.search(r"-[\w-]{8}-py\d", prefix.name):
        for file in prefix.glob(f"{'Lib' if os.name == 'nt' else 'lib/*'}/site-packages/*.pth"):
            with ignoring(OSError):
                for line in filter(os.path.isdir, os.fsdecode(file.read_bytes()).splitlines()):
                    yield from (Path(line), *Path(line).parents)


def _is_environment_of_uv(folder: Path, prefix: Path) -> bool:
    own = folder / (os.environ.get("UV_PROJECT_ENVIRONMENT") or ".venv")
    return own.resolve() == prefix.resolve()


def _is_environment_of_poetry(folder: Path, prefix: Path) -> bool:
    """Poetry puts a hash of the project's path in the name of an environment that it keeps."""
    import base64
    import hashlib  # slow to import

    digest = hashlib.sha256(os.fsencode(os.path.normcase(folder.resolve()))).digest()
    mark = base64.urlsafe_b64encode(digest).decode()[:8]
    return prefix == folder / ".venv" or f"-{mark}-py" in prefix.name


def _names(requirements: Any) -> list[str]:
    return [name_in(text) for text in requirements if isinstance(text, str)]


def _in_pyproject(manifest: dict[str, Any]) -> Dependencies:
    """A later entry for the same name wins, so the main dependencies come last."""
    for group, requirements in table_in(manifest, "dependency-groups").items():
        yield from ((name, (f"--group={group}",)) for name in _names(requirements))
    for extra, requirements in table_in(manifest, "project", "optional-dependencies").items():
        yield from ((name, (f"--optional={extra}",)) for name in _names(requirements))
    main = table_in(manifest, "project").get("dependencies", ())
    yield from ((name, ()) for name in _names(main))


def _in_poetry(manifest: dict[str, Any]) -> Dependencies:
    for group, table in table_in(manifest, "tool", "poetry", "group").items():
        yield from ((n, (f"--group={group}",)) for n in _names(table_in(table, "dependencies")))
    yield from ((name, ()) for name in _names(table_in(manifest, "tool", "poetry", "dependencies")))
    yield from _in_pyproject(manifest)


def _pixi_project(prefix: Path) -> Project:
    mark = json.loads(read_text(prefix / "conda-meta" / "pixi"))
    path, environment = Path(mark["manifest_path"]), mark["environment_name"]
    if prefix.parent.parent.name == ".pixi":  # the mark is stale in a project that was moved
        path = prefix.parents[2] / path.name
    manifest = read_toml(path)
    pixi = table_in(manifest, "tool", "pixi") or manifest
    chosen = table_in(pixi, "environments").get(environment, ())
    features = chosen.get("features", ()) if isinstance(chosen, dict) else chosen
    tables = [(table_in(pixi, "feature", name), (f"--feature={name}",)) for name in features]
    declared = dict.fromkeys(_names(table_in(manifest, "project").get("dependencies", ())), ())
    return Project(
        "pixi",
        str(path),
        environment,
        declared
        | {
            name: options
            for table, options in [(pixi, ()), *tables]
            for kind in ("dependencies", "pypi-dependencies")
            for name in _names(table_in(table, kind))
        },
    )
