"""Tells the kinds of file that `preflight -r` reads apart, and gathers what they require."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from packaging.utils import canonicalize_name

from ..decoding import parse_toml, read_text
from ..errors import UsageError
from . import install
from .need import Need, for_entry
from .pip_files import read_requirements

MAX_TOML_BYTES = 16 << 20
MAX_YAML_BYTES = 1 << 20
YAML = (".yml", ".yaml")
# The most exact first.
USUAL_NAMES = (
    *("uv.lock", "pylock.toml", "requirements.txt"),
    *("environment.yml", "environment.yaml", "pyproject.toml"),
)
NOT_READ = {
    "poetry.lock": "its pyproject.toml, or the output of `poetry export`",
    "pixi.toml": "the output of `pixi workspace export conda-environment`",
    "pixi.lock": "the output of `pixi workspace export conda-environment`",
    "pdm.lock": "the output of `pdm export`",
    "pipfile.lock": "the output of `pipenv requirements`",
}


def read_files(paths: Sequence[str], extras: Iterable[str], groups: Iterable[str]) -> list[Need]:
    extras, groups = (tuple(map(canonicalize_name, names)) for names in (extras, groups))
    in_toml = [path for path in paths if _is_toml(path)]
    in_yaml = [path for path in paths if path.lower().endswith(YAML)]
    if (extras or groups) and not in_toml:
        raise UsageError("--extra and --group need -r with a pyproject.toml or a lock file")
    of_pip = [path for path in paths if path not in in_toml + in_yaml]
    listing = read_requirements(of_pip)
    from_files = install.for_files(of_pip, listing)
    needs = [for_entry(e, install.for_entry(e, listing, from_files)) for e in listing.entries]
    for path in in_toml + in_yaml:
        with _naming(path):
            whole = os.path.expanduser(path)
            needs += _read_toml(whole, extras, groups) if path in in_toml else _read_yaml(whole)
    return needs


def expanded(needs: Iterable[Need], markers: Mapping[str, str]) -> list[Need]:
    """With each lock file replaced by the packages that it installs on the target."""
    found = []
    for need in needs:
        with _naming(need.text):
            found += need.expand(markers) if need.expand else [need]
    return distinct(found)


def distinct(needs: Iterable[Need]) -> list[Need]:
    return list({_identity(need): need for need in needs}.values())


def _identity(need: Need) -> tuple[object, ...]:
    """Equal for needs that ask the same. Two links can look alike and name different versions."""
    asked = (need.package.requirement, *need.package.extras_need) if need.package else ()
    return (need.text, need.only_if_installed, need.expand, *map(str, asked))


def file_in_sight() -> str | None:
    return next((name for name in USUAL_NAMES if os.path.isfile(name)), None)


def _is_toml(path: str) -> bool:
    """Rye's requirements.lock, and others of that ending, are in pip's format."""
    name = os.path.basename(path).lower()
    return name.endswith((".toml", "uv.lock", ".py.lock")) or name in NOT_READ


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _read_toml(path: str, extras: tuple[str, ...], groups: tuple[str, ...]) -> list[Need]:
    from .lock_files import read_lock
    from .project_files import Choice, read_pyproject

    if instead := NOT_READ.get(os.path.basename(path).lower()):
        raise UsageError(f"mldoctor does not read this kind of file. Give -r {instead}")
    data, choice = parse_toml(read_text(path, MAX_TOML_BYTES)), Choice(extras=extras, groups=groups)
    is_lock = "lock-version" in data or path.lower().endswith(".lock")
    return read_lock(path, data, choice) if is_lock else read_pyproject(path, data, choice)


def _read_yaml(path: str) -> list[Need]:
    from .conda_files import read_environment_file

    return read_environment_file(path, read_text(path, MAX_YAML_BYTES))
