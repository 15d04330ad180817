"""`watch --deep`: puts an observer into the job's Pythons, and reads what it saw."""

import ast
import logging
import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ...errors import CannotExamine, ignoring
from ...libraries.installed import installed_libraries
from ...model.foreign import foreign_error, shortened
from ...model.job import Job
from ...model.plugin import WORKER_FILES
from ...model.profile import LibraryWarning, Line, Measured, Observation
from ...model.record import Unknown, printable
from ..stacks.frames import Folders, located
from ..stacks.source import has_call

log = logging.getLogger(__name__)

MAX_OBSERVATIONS, MAX_LINES, MAX_WARNINGS = 60, 20, 5
# A number, a truth value, a shape or one word. Anything else could be the job's data.
OPTION = re.compile(r"-?[\d.]{1,20}|True|False|\([\d, ]{0,200}\)|'\w{1,32}'")
NOT_LOADED = (
    "no Python of the job loaded the observer, as happens with python -I or -E, in a container, "
    "or when PYTHONPATH is replaced; it needs CPython 3.6 or newer with the GIL, other than 3.11.0"
)
NO_LOOK = (
    "the observer started, but never saw the job at work: the job ended too soon, or held the GIL "
    "through one long call"
)


class Injection:
    def __init__(self, scratch: str) -> None:
        self._folder = Path(scratch, "inside")
        self._package = self._folder / "mldoctor_inside"
        copies = {name: self._package / name for name in ("meters.py", "stack.py", "variables.py")}
        copies["site_hook.py"] = self._folder / "sitecustomize.py"
        copies["inside.py"] = self._package / "__init__.py"
        packages = (name for library in installed_libraries().values() for name in library.folders)
        try:
            libraries = self._package / "libraries"
            libraries.mkdir(parents=True)
            (self._package / "packages").write_text(" ".join(packages), "utf-8")
            for name, copy in copies.items():
                copy.write_bytes((WORKER_FILES / name).read_bytes())
            for name, library in installed_libraries().items():
                if file := library.file("inside.py"):
                    copy = libraries / f"{name}@{library.probe.module or 'sys'}.py"
                    copy.write_text(_without_typing(file.read_text("utf-8-sig")), "utf-8")
        except OSError as error:
            raise CannotExamine(
                f"--deep needs a temporary folder: {foreign_error(error)}"
            ) from None

    def stop(self) -> None:
        """An observer stops when its folder has gone.

        The folder above stays until the job ends: it is on the job's PYTHONPATH, so nobody else may
        make it anew.
        """
        with ignoring(OSError):
            self._folder.rename(self._folder.with_suffix(".stopped"))

    def added_to(self, variables: Mapping[str, str]) -> dict[str, str]:
        folders = filter(None, [str(self._folder), variables.get("PYTHONPATH")])
        return {**variables, "PYTHONPATH": os.pathsep.join(folders)}

    def removed_from(self, variables: Mapping[str, str]) -> dict[str, str]:
        folders = variables.get("PYTHONPATH", "").split(os.pathsep)
        rest = os.pathsep.join(folder for folder in folders if folder != str(self._folder))
        others = {name: value for name, value in variables.items() if name != "PYTHONPATH"}
        return {**others, "PYTHONPATH": rest} if rest else others

    def with_observations(self, job: Job, folders: Folders) -> Job:
        """Add what the observers in all the job's Pythons have written."""
        seen = _Seen(folders)
        for path in self._package.glob("seen-*[0-9]"):
            try:
                seen.add(*ast.literal_eval(path.read_text("ascii")))
            except (OSError, ValueError, SyntaxError, TypeError):
                log.info("a file of the observer could not be read", exc_info=True)
        if not seen.looks:
            has_started = any(self._package.glob("started-*"))
            return replace(job, observations=Unknown(NO_LOOK if has_started else NOT_LOADED))
        return replace(job, observations=seen.observations(), measured=seen.measured())


class _Seen:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self.looks: Counter[tuple[str, tuple[tuple[str, str], ...]]] = Counter()
        self._seconds = 0.0
        self._lines: dict[str, Line] = {}
        self._warnings: dict[str, LibraryWarning] = {}

    def add(self, looks: Any, seconds: float, lines: Any, warnings: Any, errors: Any) -> None:
        """Take in what one process saw."""
        self._seconds += seconds
        for (file, number, values), count in looks.items():
            options = ((name, v.strip("'")) for name, v in values if OPTION.fullmatch(v))
            self.looks[self._place(file, number), tuple(options)] += count
        for place, fields in lines.items():
            line = msgspec.convert({**fields, "place": self._place(*place)}, Line)
            other = self._lines.get(line.place, Line(line.place, -1))
            fuller = max(line, other, key=lambda each: each.runs)
            collecting_s = round(line.collecting_s + other.collecting_s, 3)
            self._lines[line.place] = replace(fuller, collecting_s=collecting_s)
        for text, path, number in warnings:
            origin, file = located(path, self._folders)
            if origin != "user" or not has_call(path, "warn"):  # the user's own words stay out
                text = shortened(" ".join(printable(text).split()))
                self._warnings.setdefault(text, LibraryWarning(text, file, number))
        for what, error in errors.items():
            log.info("--deep could not always see %s: %s", what, error)

    def _place(self, path: str, line: int) -> str:
        return f"{located(path, self._folders)[1]}:{line}" if path else ""

    def measured(self) -> Measured:
        lines = sorted(self._lines.values(), key=lambda line: -line.runs - 10 * line.collecting_s)
        warnings = tuple(self._warnings.values())[:MAX_WARNINGS]
        return Measured(round(self._seconds, 2), tuple(lines[:MAX_LINES]), warnings)

    def observations(self) -> tuple[Observation, ...]:
        """The most frequent ones, and a blank one for the rest.

        The rare ones lose their shapes, and so merge with others that have the same options.
        """
        kept = Counter(dict(self.looks.most_common(MAX_OBSERVATIONS // 2)))
        for (place, values), count in (self.looks - kept).items():
            kept[place, tuple(pair for pair in values if not pair[1].startswith("("))] += count
        common = kept.most_common(MAX_OBSERVATIONS)
        found = [Observation(place, dict(values), count) for (place, values), count in common]
        if rest := kept.total() - sum(count for _, count in common):
            found.append(Observation("", {}, rest))
        return tuple(found)


def _without_typing(source: str) -> str:
    """The source without annotations, so that running it imports no module into the job."""

    class Strip(ast.NodeTransformer):
        def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
            return None if node.module == "typing" else node

        def visit_arg(self, node: ast.arg) -> ast.AST:
            return ast.arg(node.arg)

        def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
            node.returns = None
            return self.generic_visit(node)

    return ast.unparse(Strip().visit(ast.parse(source)))
