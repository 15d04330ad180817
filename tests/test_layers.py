"""The rules of docs/architecture.md."""

import ast
from importlib.util import resolve_name

import pytest

import mldoctor
from helpers import ROOT

PACKAGE = ROOT / "doctor/mldoctor"
LAYERS = [
    {"__init__", "__main__", "cli", "api", "testing"},
    {"gate", "comparing", "job", "config"},
    {"engine"},
    {"report"},
    {"measure"},
    {"catalog", "registry"},
    {"target", "machine"},
    {"model", "decoding", "errors", "worker", "redaction"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
IMPORTERS = ("import_module", "__import__")
MAY_IMPORT_BY_NAME = ("__init__", "cli", "worker")  # the top, and what runs in the target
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
            elif not path.is_relative_to(PACKAGE) or layer_of(path) not in MAY_IMPORT_BY_NAME:
                raise AssertionError(f"{path} imports a module whose name is computed")


def layer_of(path):
    return path.relative_to(PACKAGE).with_suffix("").parts[0]


def upward_imports(path):
    relative, layer = path.relative_to(PACKAGE), layer_of(path)
    for name in imported_by(path, ".".join(["mldoctor", *relative.parts[:-1]])):
        top, below, *_ = [*name.split("."), "__init__"]
        is_higher = below != "__version__" and DEPTH.get(below, 0) < DEPTH[layer]
        leaves_the_target = layer == "worker" != below
        if top == "mldoctor_checks" or (top == "mldoctor" and (is_higher or leaves_the_target)):
            yield relative.as_posix(), name


def test_imports_point_down():
    assert {each for path in PACKAGE.rglob("*.py") for each in upward_imports(path)} == UPWARD


def test_the_built_in_checks_use_the_public_api_only():
    public = {f"mldoctor.{name}" for name in mldoctor.__all__}
    for path in (ROOT / "checks").rglob("*.py"):
        names = imported_by(path, ".".join(path.relative_to(ROOT / "checks").parts[:-1]))
        assert {name for name in names if name.split(".")[0] == "mldoctor"} <= public, path


@pytest.mark.parametrize(
    "path", sorted((PACKAGE / "worker").glob("*.py")), ids=lambda path: path.name
)
def test_worker_code_is_in_python_3_6s_grammar(path):
    assert ast.parse(path.read_text("utf-8"), feature_version=(3, 6)).body
