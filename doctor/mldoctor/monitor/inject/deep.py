"""`watch --deep`: puts an observer into the job's Pythons, and reads what it saw."""

import ast
import logging
import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ...errors import CannotExamine
from ...libraries.installed import installed_libraries
from ...model.foreign import foreign_error
from ...model.job import Observation
from ...model.plugin import WORKER_FILES
from ...model.record import Unknown, printable
from ..stacks.frames import place_of

log = logging.getLogger(__name__)

MAX_OBSERVATIONS = 60
# A number, a truth value, a shape or one word. Anything else could be the job's data.
OPTION = re.compile(r"-?[\d.]{1,20}|True|False|\([\d, ]{0,200}\)|'\w{1,32}'")
NOT_LOADED = (
    "no Python of the job loaded the observer, as happens with python -I or -E, in a container, "
    "when PYTHONPATH is replaced, or when the job ends within a second; it needs CPython 3.6 or "
    "newer with the GIL, other than 3.11.0"
)


class Injection:
    def __init__(self, scratch: str) -> None:
        self._folder = Path(scratch, "inside")
        self._package = self._folder / "mldoctor_inside"
        copies = {
            "site_hook.py": self._folder / "sitecustomize.py",
            "inside.py": self._package / "__init__.py",
            "variables.py": self._package / "variables.py",
        }
        try:
            libraries = self._package / "libraries"
            libraries.mkdir(parents=True)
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

    def added_to(self, variables: Mapping[str, str]) -> dict[str, str]:
        folders = filter(None, [str(self._folder), variables.get("PYTHONPATH")])
        return {**variables, "PYTHONPATH": os.pathsep.join(folders)}

    def removed_from(self, variables: Mapping[str, str]) -> dict[str, str]:
        folders = variables.get("PYTHONPATH", "").split(os.pathsep)
        rest = os.pathsep.join(folder for folder in folders if folder != str(self._folder))
        others = {name: value for name, value in variables.items() if name != "PYTHONPATH"}
        return {**others, "PYTHONPATH": rest} if rest else others

    def observations(self, directory: str) -> tuple[Observation, ...] | Unknown:
        """The most frequent ones, and a blank one for the rest."""
        looks: Counter[tuple[str, tuple[tuple[str, str], ...]]] = Counter()
        for path in self._package.glob("seen-*[0-9]"):
            try:
                for (file, line, values), count in ast.literal_eval(
                    path.read_text("ascii")
                ).items():
                    place = printable(place_of(file, line, directory)) if file else ""
                    options = ((name, v.strip("'")) for name, v in values if OPTION.fullmatch(v))
                    looks[place, tuple(options)] += count
            except (OSError, ValueError, SyntaxError, TypeError):
                log.info("a file of the observer could not be read", exc_info=True)
        if not looks:
            return Unknown(NOT_LOADED)
        return _most_frequent(looks)


def _most_frequent(
    looks: Counter[tuple[str, tuple[tuple[str, str], ...]]],
) -> tuple[Observation, ...]:
    """The rare ones lose their shapes, and so merge with others that have the same options."""
    kept = Counter(dict(looks.most_common(MAX_OBSERVATIONS // 2)))
    for (place, values), count in (looks - kept).items():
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
