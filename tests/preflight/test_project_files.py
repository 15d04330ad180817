import itertools
import json
import re
import subprocess

import pytest

from helpers import run, write
from mldoctor.errors import UsageError
from mldoctor.packages.conda_specs import parse_match_spec
from mldoctor.packages.files import expanded
from mldoctor.requirements.specs import parse_all
from mldoctor.requirements.verify import Extra, unmet
from mldoctor.testing import make_facts

PYPROJECT = """
[project]
name = "My_App"
requires-python = ">=3.10"
dependencies = ["numpy>=1.26", "tool @ https://secret@example.invalid/tool.zip"]
[project.optional-dependencies]
Fast_IO = ["pyarrow"]
all = ["my-app[fast-io]; os_name == 'posix'", "my.app[all]", "polars"]
[dependency-groups]
test = ["pytest", "my-app[fast-io]"]
dev = [{ include-group = "test" }, { include-group = "dev" }, "ruff"]
"""
UV_LOCK = """
version = 1
requires-python = ">=3.10"
[[package]]
name = "app"
version = "0.1"
source = { virtual = "." }
dependencies = [
    { name = "colorama", marker = "sys_platform == 'win32'" },
    { name = "numpy", version = "2.2.6", marker = "python_full_version < '3.11'" },
    { name = "numpy", version = "2.3.0", marker = "python_full_version >= '3.11'" },
    { name = "pandas", extra = ["parquet"] },
]
[package.optional-dependencies]
cpu = [{ name = "helper" }]
[package.dev-dependencies]
dev = [{ name = "pytest" }]
[[package]]
name = "helper"
version = "1"
source = { editable = "libs/helper" }
dependencies = [{ name = "app" }, { name = "torch", marker = "extra == 'extra-3-app-cpu'" }]
[[package]]
name = "pandas"
version = "3.0.0"
source = { registry = "index" }
optional-dependencies = { parquet = [{ name = "pyarrow" }], test = [{ name = "pytest" }] }
""" + "".join(
    f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ registry = "index" }}\n'
    for name, version in [
        *[("numpy", "2.2.6"), ("numpy", "2.3.0"), ("colorama", "0.4")],
        *[("pyarrow", "20"), ("pytest", "8"), ("torch", "2.9+cpu")],
    ]
)
PYLOCK = """
lock-version = "1.0"
extras = ["fast"]
default-groups = ["main"]
packages = [
    { name = "numpy", version = "2.3.0", marker = "'main' in dependency_groups" },
    { name = "pyarrow", version = "20", marker = "'fast' in extras and os_name == 'posix'" },
    { name = "slow", version = "1", marker = "'fast' not in extras" },
    { name = "colorama", version = "0.4", marker = "sys_platform == 'win32'" },
    { name = "app", directory = { path = "." } },
]
"""
ENVIRONMENT = """
name: work
channels: [conda-forge]
dependencies:
  - python=3.12
  - https://secret@example.invalid/channel::numpy >=1.26, <3  # a comment
  - libblas=*=*mkl
  - sel(win): pywin32
  - pip:
    - -r more.txt
    - tqdm>=4
"""
FACTS = make_facts(python={"version": "3.12.1"})


def needs_of(tmp_path, name, text, facts=FACTS, **chosen):
    write(tmp_path, {name: text, "more.txt": "rich"})
    return expanded(parse_all([], [str(tmp_path / name)], **chosen), facts.markers)


@pytest.mark.parametrize(
    ("name", "text", "chosen", "wanted"),
    [
        ("pyproject.toml", PYPROJECT, {}, "python>=3.10|numpy>=1.26|tool"),
        (
            "pyproject.toml",
            PYPROJECT,
            {"extras": ["ALL"]},
            'python>=3.10|numpy>=1.26|tool|polars|pyarrow; os_name == "posix"',
        ),
        (
            "pyproject.toml",
            PYPROJECT,
            {"groups": ["dev"]},
            "python>=3.10|numpy>=1.26|tool|ruff|pytest|pyarrow",
        ),
        ("uv.lock", UV_LOCK, {}, "python>=3.10|numpy==2.3.0|pandas==3.0.0|pyarrow==20"),
        (
            "uv.lock",
            UV_LOCK,
            {"extras": ["cpu"], "groups": ["dev"]},
            "python>=3.10|numpy==2.3.0|pandas==3.0.0|pyarrow==20|helper|torch==2.9+cpu|pytest==8",
        ),
        ("pylock.toml", PYLOCK, {}, "numpy==2.3.0|slow==1|app"),
        ("pylock.dev.toml", PYLOCK, {"extras": ["fast"]}, "numpy==2.3.0|pyarrow==20|app"),
        (
            "environment.yml",
            ENVIRONMENT,
            {},
            "python=3.12|numpy>=1.26,<3|libblas * *mkl|rich|tqdm>=4",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_each_file_requires(tmp_path, name, text, chosen, wanted):
    needs = needs_of(tmp_path, name, text, **chosen)
    assert sorted(need.text for need in needs) == sorted(wanted.split("|"))


@pytest.mark.parametrize(
    ("name", "text", "chosen", "said"),
    [
        ("pyproject.toml", PYPROJECT, {"extras": ["fats"]}, "no extra named “fats”; it has “all"),
        ("pyproject.toml", PYPROJECT, {"groups": ["doc"]}, "no group named"),
        ("pyproject.toml", "[project]\ndynamic = ['dependencies']", {}, "not listed under"),
        ("pyproject.toml", "[tool.poetry.dependencies]\nnumpy = '^1'", {}, "poetry export"),
        ("pyproject.toml", "[tool.ruff]", {}, "no [project] table"),
        ("pyproject.toml", "[project]\ndependencies = 'numpy'", {}, "must be a list"),
        ("pyproject.toml", "[project]\ndependencies = ['a', 'secret b']", {}, "entry 2 of"),
        ("pyproject.toml", "[project]\nrequires-python = '3.10'", {}, "requires-python"),
        ("uv.lock", UV_LOCK.replace("version = 1\n", "version = 2\n"), {}, "only format 1"),
        ("uv.lock", UV_LOCK.replace('name = "pandas"\n', 'name = "b"\n'), {}, "does not list it"),
        ("uv.lock", "version = 1\npackage = 3", {}, "not a valid uv.lock"),
        ("pylock.toml", PYLOCK.replace("os_name", "nonsense"), {}, "marker of “pyarrow”"),
        ("poetry.lock", "", {}, "does not read this kind"),
        ("environment.yml", "dependencies: [\nsecret", {}, "not valid YAML at line"),
        ("environment.yml", "name: work", {}, "no list of dependencies"),
        ("environment.yml", "dependencies: [a, 'b secret ? c']", {}, "dependency 2"),
        ("environment.yml", "dependencies: " + "[" * 100_000, {}, "nested deeper"),
        ("requirements.txt", "numpy", {"extras": ["a"]}, "--extra and --group need"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_checked_is_refused(tmp_path, name, text, chosen, said):
    with pytest.raises(UsageError, match=re.escape(said)) as raised:
        needs_of(tmp_path, name, text, **chosen)
    assert "secret" not in str(raised.value)


def failures(tmp_path, name, text, python, **chosen):
    facts = make_facts(python={"version": "3.12.1", **python})
    extra = Extra(imports={}, free_disk_bytes=0)
    found = (unmet(need, facts, extra) for need in needs_of(tmp_path, name, text, facts, **chosen))
    return [finding for finding in found if finding]


def test_conda_packages_are_checked_in_the_environments_records(tmp_path):
    records = [
        {"name": "libblas", "version": "3.9.0", "build": "31_h_openblas"},
        {"name": "pytorch", "version": "2.5.1", "build": "cpu", "holds": ["torch"]},
        {"name": "numpy", "version": "1.26.4", "build": "py312"},  # which pip has replaced
    ]
    python = {
        "conda": True,
        "installer": {"conda": "micromamba", "conda_packages": records},
        "packages": [{"name": "numpy", "version": "2.1.0"}, {"name": "torch", "version": "2.5.1"}],
    }
    text = "dependencies: [python=3.12, pytorch>=2, libblas=*=*mkl, numpy=1.26, ffmpeg]"
    found = failures(tmp_path, "environment.yml", text, python)
    assert [finding.summary.partition(" found ")[2] for finding in found] == [
        "libblas 3.9.0 31_h_openblas.",
        "numpy 2.1.0.",
        "no ffmpeg.",
    ]
    assert found[0].remedy.commands[0].startswith("micromamba env update -p /env -f ")
    (outside,) = failures(tmp_path, "environment.yml", "dependencies: [python=3, ffmpeg]", {})
    assert "could not be verified" in outside.summary


def test_a_projects_own_environment_is_synced_and_the_project_is_not_changed(tmp_path):
    own = {"installer": {"wheels": "uv", "project": {"manager": "uv", "path": str(tmp_path)}}}
    found = failures(tmp_path, "pyproject.toml", PYPROJECT, own, groups=["dev"])
    (command,) = {command for finding in found for command in finding.remedy.commands}
    assert re.fullmatch("uv sync --project .* --inexact --group=dev", command)


def test_a_package_from_the_projects_own_index_is_not_installed_by_name(tmp_path):
    text = '[project]\ndependencies = ["a", "b"]\n[tool.uv.sources]\nb = { index = "ours" }'
    first, second = failures(tmp_path, "pyproject.toml", text, {})
    assert first.remedy.commands == ("/env/bin/python -m pip install a",)
    assert second.remedy.commands == ()


def test_match_specs_mean_what_they_mean_to_conda(real):
    specs = [
        *("a", "a=1.2", "a 1.2", "a==1.2", "a 1.2.*", "a=1.2*", "a>=1.2,<2", "a >= 1.2", "a!=1.2"),
        *("a!=1.2.*", "a~=1.2.0", "a 1.1|1.2.*", "a=1.2=py3*", "a=1.2.3=py3_0", "a==1.2.3=x"),
        *("a=*=*_0", "a * x", "a[version='>1.2',build=x]", "c::a<1.2", "a<=1.2", "a>=1.2.*"),
        *("a<2.0a0", "a>1.2.3 py*", "a=1.2,<1.2.3", "a>=1.2=x", "a>=2024a"),
    ]
    versions = "1.1 1.2 1.2.0 1.2.3 1.20 1.2rc1 1.2.post1 1.2.dev1 2.0rc1 2 1!0.1 2024b 1.2_1"
    cases = list(itertools.product(specs, versions.split(), ("py3_0", "x")))
    script = (
        "import json, sys; from conda.models.match_spec import MatchSpec\n"
        "print(json.dumps([MatchSpec(s.removeprefix('c::')).match("
        "dict(name='a', version=v, build=b, build_number=0)) for s, v, b in json.load(sys.stdin)]))"
    )
    done = subprocess.run(
        [real("installers") / "bin/python", "-c", script],
        input=json.dumps(cases),
        capture_output=True,
        text=True,
        check=True,
    )
    ours = [
        parse_match_spec(spec).fits_version(version) and parse_match_spec(spec).fits_build(build)
        for spec, version, build in cases
    ]
    theirs = json.loads(done.stdout)
    assert [case for case, a, b in zip(cases, ours, theirs, strict=True) if a != b] == []


@pytest.mark.slow
def test_with_no_requirements_it_says_so_and_names_a_file(tmp_path):
    assert "no requirements were given;" in run("preflight", cwd=tmp_path).stdout
    write(tmp_path, {"pyproject.toml": '[project]\ndependencies = ["numpy"]'})
    assert "(add -r pyproject.toml to check that file)" in run("preflight", cwd=tmp_path).stdout
    assert "1 requirement met" in run("preflight", "-r", "pyproject.toml", cwd=tmp_path).stdout
