"""Makes the sides of an experiment from what the user gave: a command, environments or lists."""

import os
import re
import shutil
import string
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..compare.package_lists import PackageList, read_list
from ..environments.activation import activated
from ..environments.download import Downloader
from ..environments.find import find_python, identity, is_python
from ..environments.installation import Installation, read_installation
from ..environments.links import entered
from ..environments.mixes import Mixer
from ..errors import CannotExamine, CannotRun, OutOfTime, UsageError
from ..machine.files import read_bytes
from ..model.environment import OWN_PYTHON, Environment
from ..model.record import Record
from ..process.command_line import given_variables, runnable, without_leading_variables
from ..process.pool import WorkerPool
from ..report.debug_log import conceal
from ..report.words import some
from ..workloads.side import Side
from .compare import names_of_sources

ANY_PYTHON = re.compile(r"python[\d.]*")


class Source(Record, frozen=True, kw_only=True):
    name: str
    python: str | None = None
    packages: PackageList | None = None


def side_as_given(words: Sequence[str]) -> Side:
    """The variables of a leading `env A=1` join the others, so that they can be tuned too."""
    words, leading = without_leading_variables(words)
    variables = given_variables() | leading
    conceal(variables)
    try:
        runnable(words, variables.get("PATH"))
    except CannotRun as error:
        raise UsageError(str(error)) from None
    environment = Environment(python=OWN_PYTHON, variables=variables)  # the command names its own
    return Side(name="the command", command=tuple(words), environment=environment)


def sides_of_lines(lines: Sequence[str]) -> list[Side]:
    """Make a side of each shell line. Its name is a letter, since a line may hold a secret."""
    if not 2 <= len(lines) <= len(string.ascii_uppercase):
        raise UsageError(
            "--commands takes 2 to 26 commands, each in quotes; the first is the baseline"
        )
    if not all(line.strip() for line in lines):
        raise UsageError("--commands: one of the commands is empty")
    return [
        replace(_in_shell(line), name=f"command {letter}")
        for letter, line in zip(string.ascii_uppercase, lines, strict=False)
    ]


def _in_shell(line: str) -> Side:
    if sys.platform != "win32":
        return side_as_given(["/bin/sh", "-c", line])
    # In an argument, quotes get backslashes that cmd does not understand. So cmd takes the line
    # from a variable, and then expands no other variable in it.
    line = re.sub(r"%(\w+)%", lambda found: os.environ.get(found[1], found[0]), line)
    shell = os.environ.get("COMSPEC", "cmd.exe")
    return side_as_given([f"MLDOCTOR_LINE={line}", shell, "/d", "/c", "%MLDOCTOR_LINE%"])


def copy_of(side: Side, python: str, pool: WorkerPool, downloader: Downloader) -> Side:
    """The side in a throw-away copy of the environment of `python`."""
    installation = read_installation(pool, replace(side.environment, python=python))
    return Side(
        name="a copy of the environment",
        command=_for_any_side(side.command, [installation]),
        environment=side.environment,
        installation=installation,
        mixer=Mixer(installation, installation, Path(pool.supervisor.scratch), downloader),
    )


def mixer_between(pool: WorkerPool, downloader: Downloader | None, slow: Side, fast: Side) -> Mixer:
    assert slow.installation and fast.installation
    return Mixer(slow.installation, fast.installation, Path(pool.supervisor.scratch), downloader)


def read_sources(given: Sequence[str], *, may_download: bool) -> list[Source]:
    pythons, sources = [word for word in given if is_python(word)], []
    if len(pythons) == 2 and len({identity(find_python(word)) for word in pythons}) == 1:
        raise UsageError(f"{given[0]} and {given[1]} are the same environment")
    for name, word in zip(names_of_sources(given, pythons), given, strict=True):
        if word in pythons:
            sources.append(Source(name=name, python=find_python(word)))
            continue
        try:
            sources.append(Source(name=name, packages=read_list(word)))
        except UsageError as error:
            raise UsageError(f"{word} is no Python environment, and {error}") from None
        if not may_download:
            raise UsageError(f"{word} is a list of packages. To fetch them, add --download")
    return sources


def sides_of(
    sources: Sequence[Source], words: Sequence[str], pool: WorkerPool, downloader: Downloader | None
) -> tuple[list[Side], list[str]]:
    """Return a side for each source, and what a list of packages asks for and does not get."""
    words, leading = without_leading_variables(words)
    scratch, variables = Path(pool.supervisor.scratch), given_variables()
    pythons = [source.python for source in sources if source.python] or [find_python(None)]
    read = {p: read_installation(pool, Environment(python=p, variables=variables)) for p in pythons}
    command, sides, left_out = _for_any_side(words, list(read.values())), [], []
    for source in sources:
        installation, mixer = read[source.python or pythons[0]], None
        own = activated(pool, installation.python.prefix, variables) | leading
        conceal(own)
        if source.packages and downloader:
            pins = source.packages.for_python(
                installation.python.markers, installation.distributions
            )
            try:
                beside = Mixer(installation, installation, scratch, downloader)
                installation, problems = beside.with_versions(pins)
            except OutOfTime:
                raise CannotExamine("the budget ran out while packages were fetched") from None
            problems += _not_followed(source.packages, pins, installation)
            left_out += [f"{source.name}, {problem}" for problem in problems]
            mixer = Mixer(installation, installation, scratch, downloader)
        environment = entered(installation.python, own, scratch)
        side = Side(name=source.name, command=command, environment=environment)
        sides.append(replace(side, installation=installation, mixer=mixer))
    return sides, left_out


def _not_followed(
    packages: PackageList, pins: Mapping[str, str | None], installation: Installation
) -> list[str]:
    said, series = [], installation.python.series
    if direct := [package for package, version in pins.items() if not version]:
        said.append(f"{some(direct)}: only releases from an index are fetched")
    if packages.is_conda:
        said.append("conda's packages: wheels of the same versions ran, without conda's libraries")
    if packages.python and not f"{packages.python}.".startswith(f"{series}."):
        said.append(f"Python {packages.python}: its packages ran on Python {series}")
    return said


def _for_any_side(words: Sequence[str], sides: Sequence[Installation]) -> tuple[str, ...]:
    """Give the command a first word that each installation resolves to its own program."""
    folder, name = os.path.split(words[0])
    own = {side.python.scripts for side in sides}
    own |= {os.path.dirname(side.python.executable) for side in sides}
    if folder and os.path.abspath(folder) in own:
        folder = ""
    if not folder and ANY_PYTHON.fullmatch(name):
        return ("python", *words[1:])
    if not folder and shutil.which(name, path=os.pathsep.join(own)):
        return (name, *words[1:])
    if ANY_PYTHON.fullmatch(name) or _names_a_python(shutil.which(words[0])):
        raise UsageError(
            "the command would always run in the same Python, whatever is swapped. "
            "Start it with plain `python`, as in: python train.py, or python -m MODULE"
        )
    return tuple(words)


def _names_a_python(script: str | None) -> bool:
    return bool(re.match(rb"#! ?\S*/python[\d.]*\s", read_bytes(script or "", 4096)))
