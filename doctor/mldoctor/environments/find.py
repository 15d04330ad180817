"""Which Python to examine, and which ones the user's shell would run."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from ..errors import CannotExamine, UsageError, ignoring
from ..machine.files import read_bytes
from ..model.record import Unknown
from ..model.target import PROJECT, Command
from .ownership import is_trusted

IN_ENVIRONMENT = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
PROJECT_ENVIRONMENTS = (".venv", ".pixi/envs/default")
PROJECT_ROOTS = (".git", "uv.lock", "pixi.lock", "poetry.lock")
# These start another Python too: pyenv-win's shims, the Microsoft Store's aliases and Xcode's stub.
STUB = re.compile(
    r"(?i)\.(bat|cmd)$|\\WindowsApps\\"
    + ("|^/usr/bin/python3$" if sys.platform == "darwin" else "")
)


def find_python(given: str | None) -> str:
    """The interpreter to start. Links are not followed, as that would leave a virtual environment."""
    if given is None:
        if not is_isolated_tool(Path(sys.prefix)):
            return sys.executable
        found = (None if _active_environment() else project_python()) or shell_python()
        if found is None:
            raise CannotExamine("there is no python on PATH; name one with --python")
        return found
    path = os.path.expanduser(given)
    if os.path.isdir(path) and (found := python_in(path)):
        return os.path.abspath(found)
    if os.path.isdir(path) and (problem := _broken_python_in(path)):
        raise UsageError(f"--python {given}: {problem}")
    if path and not os.path.dirname(path) and (found := shutil.which(path)):
        return os.path.abspath(found)
    if os.path.isdir(path):
        raise UsageError(f"--python {given}: this folder holds no Python environment")
    if not os.path.exists(path):
        raise UsageError(f"--python {given}: {_why_missing(path)}")
    if not os.access(path, os.X_OK):
        raise UsageError(f"--python {given}: this file cannot be run")
    return os.path.abspath(path)


def _is_forbidden(path: str) -> bool:
    try:
        os.stat(path)
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)
    return False


def _why_missing(path: str) -> str:
    forbidden = "is in a folder that you are not permitted to open"
    if os.path.islink(path):
        state = forbidden if _is_forbidden(path) else "is gone"
        return f"it links to {os.path.realpath(path)}, which {state}"
    return f"it {forbidden}" if _is_forbidden(path) else "no such file, folder or command"


def _broken_python_in(folder: str) -> str | None:
    for name in IN_ENVIRONMENT:
        path = os.path.join(folder, *name.split("/"))
        if os.path.islink(path) or _is_forbidden(path):
            return f"its {name} cannot be run: {_why_missing(path)}"
    return None


def python_in(folder: str) -> str | None:
    paths = (os.path.join(folder, *name.split("/")) for name in (*IN_ENVIRONMENT, "python"))
    return next((path for path in paths if os.path.isfile(path)), None)


def is_isolated_tool(prefix: Path) -> bool:
    """Whether pipx or uv made this environment for mldoctor alone."""
    if any((prefix / mark).exists() for mark in ("pipx_metadata.json", "uv-receipt.toml")):
        return True
    return any(part.startswith(("archive-v", "environments-v")) for part in prefix.parts[-3:-1])


def project_python() -> str | None:
    """The Python of the nearest project, of those that are this user's own."""
    with ignoring(OSError):
        for folder in (Path.cwd(), *Path.cwd().parents):
            for name in PROJECT_ENVIRONMENTS:
                if (found := python_in(str(folder / name))) and _is_own(folder, name, found):
                    return found
            if any((folder / mark).exists() for mark in PROJECT_ROOTS):
                break
    return None


def _is_own(project: Path, name: str, python: str) -> bool:
    """Whoever owns a step on the way to the interpreter, or its packages, decides what it runs."""
    steps = [path for path in (Path(python), *Path(python).parents) if project in path.parents]
    parts = (project / name / part for part in ("pyvenv.cfg", "lib"))
    return all(map(is_trusted, [*steps, *filter(os.path.lexists, parts)]))


def _active_environment() -> tuple[str, str] | None:
    """The variable that names it, and its Python."""
    # A virtual environment activated inside a conda one is the active one. Conda activates its
    # base by itself in every shell, so that tells nothing of what the user means to run.
    in_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"
    for name in ["VIRTUAL_ENV"] if in_base else ["VIRTUAL_ENV", "CONDA_PREFIX"]:
        if (folder := os.environ.get(name)) and (python := python_in(folder)):
            return name, python
    return None


def shell_python() -> str | None:
    """The first `python` on PATH. uvx puts its own environment there, which does not count."""
    folders = os.get_exec_path()
    if is_isolated_tool(Path(sys.prefix)):
        folders = [folder for folder in folders if Path(folder).parent != Path(sys.prefix)]
    path = os.pathsep.join(folders)
    found = shutil.which("python", path=path) or shutil.which("python3", path=path)
    return found and os.path.abspath(found)


def identity(python: str) -> str:
    """The same text for any two interpreters that see the same packages."""
    environment = Path(python).parent.parent
    return os.path.realpath(environment if (environment / "pyvenv.cfg").exists() else python)


def is_wrapper(python: str) -> bool:
    """Whether only starting it shows which interpreter it runs, as with a shim."""
    return bool(_first_lines(python) or STUB.search(python))


def may_run(wrapper: str, python: str) -> bool:
    """False for a shim of pyenv that cannot lead to this Python. Starting one is slow."""
    shims = Path(wrapper).parent
    if shims.name != "shims" or not (shims.parent / "versions").is_dir() or is_wrapper(python):
        return True
    on_path = (Path(folder) for folder in os.get_exec_path() if Path(folder) != shims)
    folders = (*shims.parent.glob("versions/*/bin"), *on_path)  # PATH has its `system` version
    choices = [str(path) for folder in folders if (path := folder / Path(wrapper).name).exists()]
    return any(is_wrapper(choice) or identity(choice) == identity(python) for choice in choices)


def shell_commands(target: str, ask: Callable[[str], str | Unknown]) -> tuple[Command, ...]:
    """Whether `python`, `pip`, the active environment and the project's are the target.

    `ask` starts a shim or wrapper script, and returns the interpreter that it runs.
    """

    def is_target(python: str | Unknown) -> bool | Unknown:
        if isinstance(python, str) and is_wrapper(python):
            if not may_run(python, target):
                return False
            python = ask(python)
        return python if isinstance(python, Unknown) else identity(python) == identity(target)

    commands = []
    if python := shell_python():
        commands.append(Command("python", python, is_target(python)))
    if pip := shutil.which("pip"):
        owner = _owner_of_pip(pip)
        same = commands[0].is_target if commands and owner == python else is_target(owner)
        commands.append(Command("pip", pip, same))
    if active := _active_environment():
        name, python = active
        commands.append(Command(name, os.environ[name], is_target(python)))
    if python := project_python():
        # pixi keeps all the environments of a project side by side.
        in_pixi = ".pixi" in Path(python).parts and Path(python).parents[2] in Path(target).parents
        commands.append(Command(PROJECT, python, in_pixi or is_target(python)))
    return tuple(commands)


def _owner_of_pip(pip: str) -> str | Unknown:
    for line in _first_lines(pip):  # pip moves a long or spaced path to a second line
        try:
            words = shlex.split(line.removeprefix("#!").removeprefix("'''exec'"))
        except ValueError:
            continue
        for word in words:
            if os.path.basename(word).startswith("python") and (found := shutil.which(word)):
                return found
    folder = os.path.dirname(pip)
    beside = python_in(folder) or python_in(os.path.dirname(folder))
    return beside or Unknown("pip does not say which Python it runs")


def _first_lines(path: str) -> list[str]:
    """The opening of a script, and nothing for a binary."""
    head = read_bytes(path, 2048)
    return os.fsdecode(head).splitlines()[:2] if head.startswith(b"#!") else []


def is_python(source: str) -> bool:
    """Whether a word names a Python and not a report. A report is never run, whatever its mode."""
    path = os.path.expanduser(source)
    if os.path.isdir(path):
        return python_in(path) is not None
    named = re.fullmatch(r"(?i)(python|pypy)[\d.]*[a-z]?(-dbg)?(\.exe)?", os.path.basename(path))
    return bool(named and shutil.which(path))
