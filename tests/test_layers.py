"""The rules of docs/architecture.md."""

import ast
import graphlib
import re
import textwrap
from collections import Counter
from importlib.util import resolve_name

import pytest

import mldoctor
from helpers import ROOT, registry

PACKAGE = ROOT / "doctor/mldoctor"
FILES = sorted(PACKAGE.rglob("*.py"))
LIBRARIES = ROOT / "checks/mldoctor_checks/libraries"
IN_TARGET = [
    *sorted((ROOT / "doctor/mldoctor_worker").glob("*.py")),
    *sorted(p for p in LIBRARIES.glob("*/*.py") if p.name not in ("checks.py", "live.py")),
]
LAYERS = [
    {"__init__", "__main__", "cli", "api", "testing"},
    {"commands"},
    {"compare", "requirements", "config"},
    {"experiments"},
    {"monitor"},
    {"diagnosis", "gather", "report"},
    {"workloads", "registry"},
    {"environments"},
    {"process", "machine", "libraries", "packages"},
    {"decoding", "errors", "redaction"},
    {"model"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
IMPORTERS = ("import_module", "__import__")
MAY_IMPORT_BY_NAME = ("__init__.py", "cli/command.py", "libraries/entries.py", "model/library.py")
# Report.render is public API, and so is the one call upward.
UPWARD = {("model/report.py", "mldoctor.report")}


def imported_by(path, package):
    """The full name of all that a file imports, through import_module and __import__ too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(IMPORTERS):
            if isinstance(node.args[0], ast.Constant):
                yield resolve_name(node.args[0].value, package)
            elif path not in [*IN_TARGET, *(PACKAGE / name for name in MAY_IMPORT_BY_NAME)]:
                raise AssertionError(f"{path} imports a module whose name is computed")


def layer_of(path):
    return path.relative_to(PACKAGE).with_suffix("").parts[0]


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


def imports_of(path):
    return list(imported_by(path, ".".join(path.relative_to(PACKAGE.parent).parts[:-1])))


def upward_imports(path):
    for name in imports_of(path):
        top, below, *_ = [*name.split("."), "__init__"]
        is_higher = below != "__version__" and DEPTH.get(below, 0) < DEPTH[layer_of(path)]
        if top in ("mldoctor_checks", "mldoctor_worker") or (top == "mldoctor" and is_higher):
            yield path.relative_to(PACKAGE).as_posix(), name


def test_imports_point_down():
    assert {each for path in FILES for each in upward_imports(path)} == UPWARD


def test_no_modules_import_each_other():
    """The package's own __init__ imports nothing until a name is used."""
    modules = {module_of(path): path for path in FILES if path != PACKAGE / "__init__.py"}
    graph = {}
    for module, path in modules.items():
        names = set(imports_of(path)) - {name for _, name in UPWARD}
        graph[module] = {n if n in modules else n.rpartition(".")[0] for n in names} & set(modules)
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules)


def test_no_folders_import_each_other():
    graph = {}
    for path in FILES:
        names = set(imports_of(path)) - {name for _, name in UPWARD}
        used = {name.split(".")[1] for name in names if name.startswith("mldoctor.")}
        graph.setdefault(layer_of(path), set()).update(used - {layer_of(path)})
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(DEPTH)


def test_each_class_name_has_one_meaning():
    files = [path for root in ("doctor", "checks") for path in (ROOT / root).rglob("*.py")]
    names = [name for f in files for name in re.findall(r"(?m)^class (\w+)", f.read_text("utf-8"))]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_no_type_alias_takes_the_name_of_another_type():
    pattern = re.compile(r"(?m)^(?:class (\w+)|([A-Z][a-z]\w*) = )")
    names = [a or b for path in FILES for a, b in pattern.findall(path.read_text("utf-8"))]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_the_engine_names_no_check_and_no_library():
    libraries = [each for each in mldoctor.installed_libraries().values() if each.probe.module]
    names = {word for each in libraries for word in (each.name, each.title, each.probe.module)}
    names.remove("yaml")  # also the name of a format, which preflight reads
    ids = "|".join(map(re.escape, registry().checks))
    pattern = re.compile(
        rf"(?i)(?<![a-z])({'|'.join(map(re.escape, names))})(?![a-z])|[\"']({ids})[\"']"
    )
    # Examples in help texts, the public sites and channels that redaction leaves, the kinds of
    # setting, and the first bytes of a .npy file.
    spared = re.compile(
        r"such as |^Subject =|torch>=2|import=torch|bench\.numpy|github\\\.com|pkgs/main|x93NUMPY"
    )
    lines = ((path.name, line) for path in FILES for line in path.read_text("utf-8").splitlines())
    assert [each for each in lines if pattern.search(each[1]) and not spared.search(each[1])] == []


def test_the_built_in_checks_use_the_public_api_only():
    public = {f"mldoctor.{name}" for name in mldoctor.__all__}
    for path in (ROOT / "checks").rglob("*.py"):
        names = set(imported_by(path, ".".join(path.relative_to(ROOT / "checks").parts[:-1])))
        # An annotation may name the type of a public record's field.
        guarded = re.search(r"(?m)^if TYPE_CHECKING:\n((    .*\n)+)", path.read_text("utf-8"))
        for node in ast.parse(textwrap.dedent(guarded[1])).body if guarded else ():
            names -= {f"{node.module}.{alias.name}" for alias in node.names}
        assert {name for name in names if name.split(".")[0] == "mldoctor"} <= public, path


@pytest.mark.parametrize("path", IN_TARGET, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_code_for_the_target_is_in_python_3_6s_grammar_and_needs_no_mldoctor(path):
    assert ast.parse(path.read_text("utf-8"), feature_version=(3, 6)).body
    assert "mldoctor" not in {name.split(".")[0] for name in imported_by(path, "folder")}
