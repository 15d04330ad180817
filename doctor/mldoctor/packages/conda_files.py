"""Reads conda's environment.yml."""

import re
from typing import Any

from ..errors import UsageError
from .conda_specs import parse_match_spec
from .install import Install, is_lasting_file
from .need import Need, for_entry
from .pip_files import read_requirement_lines

# mamba's `sel(linux): name` lines, by the target's sys_platform.
SELECTORS = {
    "linux": ("linux",),
    "osx": ("darwin",),
    "win": ("win32",),
    "unix": ("linux", "darwin"),
}
MAX_NESTING = 50


def read_environment_file(path: str, text: str) -> list[Need]:
    document = _parse(text)
    dependencies = document.get("dependencies") if isinstance(document, dict) else None
    if not isinstance(dependencies, list):
        raise UsageError("it has no list of dependencies, so it is not a conda environment file")
    how = Install(
        advice="Make a conda environment from the file.",
        conda_file=path if is_lasting_file(path) else "",
    )
    needs, pip_lines = [], []
    for number, entry in enumerate(dependencies, 1):
        try:
            if isinstance(entry, dict) and list(entry) == ["pip"]:
                pip_lines += _texts(entry["pip"] or [])
            else:
                needs.append(_need(entry, how))
        except UsageError as error:
            raise UsageError(f"dependency {number}: {error}") from None
    listing = read_requirement_lines(pip_lines, path, "its pip list")
    return needs + [for_entry(entry, how) for entry in listing.entries]


def _parse(text: str) -> Any:
    import yaml

    # The parser takes quadratic time on deep nesting.
    if re.search(rf"(?:[\[{{]\s*){{{MAX_NESTING}}}", text):
        raise UsageError(f"it is nested deeper than the limit of {MAX_NESTING}")
    try:
        return yaml.load(text, yaml.BaseLoader)  # this one leaves 3.10 as text, and runs nothing
    except RecursionError:
        raise UsageError(f"it is nested deeper than the limit of {MAX_NESTING}") from None
    except yaml.YAMLError as error:  # its message quotes the line, which may hold a token
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UsageError(f"it is not valid YAML{where}") from None


def _texts(lines: Any) -> list[str]:
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise UsageError("pip: must be followed by a list of requirements")
    return lines


def _need(entry: Any, how: Install) -> Need:
    if isinstance(entry, str):
        spec = parse_match_spec(entry)
        return Need(text=str(spec), kind="conda", conda=spec, how_to_install=how)
    for name, platforms in SELECTORS.items():
        if isinstance(entry, dict) and isinstance(text := entry.get(f"sel({name})"), str):
            return _only_on(platforms, _need(text, how))
    raise UsageError("it is neither a conda requirement nor a pip: list")


def _only_on(platforms: tuple[str, ...], need: Need) -> Need:
    return Need(
        text=need.text,
        kind="lock",
        expand=lambda markers: [need] if markers["sys_platform"] in platforms else [],
    )
