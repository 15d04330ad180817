"""No printed command asks the public index for a package that a project gets elsewhere."""

import pytest

from helpers import write
from mldoctor.packages.files import read_files
from mldoctor.requirements.specs import parse
from mldoctor.testing import make_facts

PROJECT = '[project]\nname = "app"\ndependencies = ["corp-models"]\n'
URL = '"https://index.example.invalid/simple"'
INDEXES = [
    *(("pyproject.toml", f"[tool.uv]\n{key} = {URL}") for key in ("index-url", "pip.index-url")),
    *(("pyproject.toml", f"[tool.uv]\n{k} = [{URL}]") for k in ("extra-index-url", "find-links")),
    *(
        ("pyproject.toml", f"[[tool.{table}]]\nurl = {URL}")
        for table in ("uv.index", "pdm.source", "poetry.source", "rye.sources")
    ),
    ("pyproject.toml", f"[tool.pixi.pypi-options]\nextra-index-urls = [{URL}]"),
    ("pyproject.toml", f"[tool.hatch.envs.default.env-vars]\nPIP_INDEX_URL = {URL}"),
    ("pyproject.toml", f"[tool.pip-tools]\nindex-url = {URL}"),
    ("uv.toml", f"index-url = {URL}"),
    ("../uv.toml", f"[[index]]\nurl = {URL}"),
    ("../pyproject.toml", f"[[tool.uv.index]]\nurl = {URL}"),
    ("pdm.toml", f"[pypi]\nurl = {URL}"),
    ("pdm.toml", f"[pypi.corp]\nurl = {URL}"),
    ("pixi.toml", f"[feature.gpu.pypi-options]\nindex-url = {URL}"),
    ("hatch.toml", f"[envs.default.env-vars]\nUV_DEFAULT_INDEX = {URL}"),
    ("Pipfile", f"[[source]]\nurl = {URL}"),
]
SOURCES = [
    ("../pyproject.toml", "[tool.uv.sources]\ncorp_models = { workspace = true }"),
    ("pyproject.toml", f"[tool.poetry.group.a.dependencies]\ncorp-models = {{ git = {URL} }}"),
    ("pyproject.toml", '[tool.pixi.pypi-dependencies]\ncorp-models = { path = "lib" }'),
    (
        "pyproject.toml",
        '[dependency-groups]\ndev = ["corp-models @ https://example.invalid/a.zip"]',
    ),
]


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """The commands for corp-models, as pyproject.toml, --require and a list each ask for it."""

    def of(file, text, listed="corp-models", **installer):
        files = {"pyproject.toml": PROJECT, "r.txt": listed}
        files[file] = files.get(file, "") + text
        monkeypatch.chdir(write(tmp_path / "app", files))
        needs = [
            *read_files(["pyproject.toml"], (), ()),
            parse("corp-models"),
            *read_files(["r.txt"], (), ()),
        ]
        facts = make_facts(python={"installer": installer})
        return [" ".join(need.how_to_install.steps(facts)[1]) for need in needs]

    return of


@pytest.mark.parametrize(("file", "text"), INDEXES)
def test_a_project_with_its_own_index_gets_no_pip_command(file, text, commands):
    assert commands(file, text) == ["", "", ""]


@pytest.mark.parametrize(("file", "text"), SOURCES)
def test_a_package_with_its_own_source_is_not_asked_for_by_name(file, text, commands):
    assert commands(file, text)[:2] == ["", ""]


def test_other_settings_leave_the_commands_alone(commands):
    text = '[tool.uv.sources]\nother = { path = "x" }\n[tool.coverage.run]\nsource = ["app"]'
    assert all("pip install" in line for line in commands("pyproject.toml", text))


def test_a_command_that_uses_the_index_stays(commands, tmp_path):
    project = {"manager": "uv", "path": str(tmp_path / "app")}
    lines = commands(*INDEXES[0], f"-i {URL}\ncorp-models", project=project)
    assert [line.split()[1] for line in lines] == ["sync", "add", "-m"]
