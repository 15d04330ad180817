import itertools
import json
import re
import subprocess

import pytest
from packaging.specifiers import SpecifierSet

from helpers import run, write
from mldoctor.errors import UsageError
from mldoctor.packages.conda_specs import parse_match_spec
from mldoctor.packages.files import expanded
from mldoctor.packages.poetry_specs import version_ranges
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
dev = [{ include-group = "test" }, "ruff"]
loop = [{ include-group = "loop" }]
[tool.pdm.dev-dependencies]
lint = ["mypy", "-e tools @ file:///${PROJECT_ROOT}/tools"]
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
created-by = "a test"
extras = ["fast"]
default-groups = ["main"]
[[packages]]
name = "app"
directory = { path = "." }
""" + "".join(
    f'[[packages]]\nname = "{name}"\nversion = "{version}"\nmarker = "{marker}"\n'
    f'sdist = {{ path = "{name}-{version}.tar.gz", hashes = {{ sha256 = "a" }} }}\n'
    for name, version, marker in [
        ("numpy", "2.3.0", "'main' in dependency_groups"),
        ("pyarrow", "20", "'fast' in extras and os_name == 'posix'"),
        ("slow", "1", "'fast' not in extras"),
        ("colorama", "0.4", "sys_platform == 'win32'"),
    ]
)
POETRY = """
[tool.poetry.dependencies]
python = "~3.9 || ^3.11"
numpy = [{ version = "~1.24", python = "<3.9" }, { version = "^1.26", python = ">=3.9" }]
pandas = { version = "*", extras = ["parquet"] }
torch = { version = "2.5.1", optional = true }
tool = { git = "https://secret@example.invalid/tool", platform = "win32" }
[tool.poetry.extras]
gpu = ["Torch"]
[tool.poetry.dev-dependencies]
pytest = "^7 || ^8"
"""
DYNAMIC = """
project = { name = "app", dynamic = ["dependencies"] }
tool.setuptools.dynamic.dependencies.file = ["more.txt"]
"""
POETRY_LOCK = """
metadata.lock-version = "2.1"
extras.gpu = ["torch"]
package = [
    { name = "numpy", version = "1.26.4", groups = ["main", "dev"] },
    { name = "torch", version = "2.5.1", groups = ["main"], markers = 'extra == "gpu"' },
    { name = "colorama", version = "0.4", groups = ["main", "dev"], markers.main = 'os_name == "nt"' },
]
"""
OLD_POETRY_LOCK = """
metadata.lock-version = "2.0"
package = [
    { name = "numpy", version = "1.26.4" },
    { name = "numpy", version = "1.24.4" },
    { name = "pyarrow", version = "20" },
    { name = "pytest", version = "8.1" },
    { name = "torch", version = "2.5.1" },
    { name = "pandas", version = "2.2", extras.parquet = ["pyarrow (>=10)"], dependencies = { \
pyarrow = { version = ">=10", optional = true, markers = 'extra == "parquet"' }, \
pytest = { version = "*", optional = true } } },
]
"""
PDM_LOCK = """
metadata = { content_hash = "a", groups = ["default", "gpu"] }
package = [
    { name = "numpy", version = "1.26.4", groups = ["default"] },
    { name = "torch", version = "2.5.1", groups = ["gpu"] },
    { name = "colorama", version = "0.4", groups = ["default"], marker = "os_name == 'nt'" },
]
"""
PIPENV_LOCK = """{"_meta": {}, "develop": {"pytest": {"version": "==8"}}, "default": {
"numpy": {"version": "==2"}, "colorama": {"version": "==1", "markers": "os_name == 'nt'"}}}"""
PIXI = """
[workspace]
platforms = ["win-64", { name = "gpu", platform = "linux-64", cuda = "12" }]
[dependencies]
python = "3.12.*"
libblas = { build = "*mkl" }
[target.unix.dependencies]
python = ">=3.12"
[target.win-64.dependencies]
pywin32 = "*"
[pypi-dependencies]
tqdm = "*"
app = { path = ".", editable = true }
[feature.test.pypi-dependencies]
pytest = { version = ">=8", extras = ["a"] }
[environments]
test = ["test"]
lint = { features = ["test"], no-default-feature = true }
"""
PIXI_PYPROJECT = (
    PYPROJECT
    + """
[tool.pixi.dependencies]
ffmpeg = ">=7"
[tool.pixi.pypi-dependencies]
rich = "*"
[tool.pixi.environments]
ci = ["test"]
"""
)
PIXI_LOCK = """
version: 6
environments:
  default:
    packages:
      linux-64:
      - conda: https://secret@example.invalid/linux-64/ca-certificates-2025.1-h1_0.conda
      - pypi: https://secret@example.invalid/tqdm-4.67-py3-none-any.whl
      - pypi: ./
      win-64:
      - conda: https://example.invalid/win-64/vc-14.3-h1_0.conda
  test:
    packages:
      linux-64:
      - conda: https://example.invalid/linux-64/x264-1%21164-h1_2.tar.bz2
packages:
- { pypi: https://secret@example.invalid/tqdm-4.67-py3-none-any.whl, name: tqdm, version: 4.67 }
- { pypi: ./, name: app, version: 0.1 }
"""
CONDA_LOCK = """
metadata: { platforms: [linux-64] }
package:
- { name: jq, version: 1.7, manager: conda, platform: linux-64, url: a/jq-1.7-h1_0.conda }
- { name: six, version: 1.10, manager: pip, platform: linux-64, url: a }
- { name: ruff, version: 1, manager: pip, platform: linux-64, url: a, category: dev }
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
PYTHON = {"version": "3.12.1", "machine": "x86_64"}
FACTS = make_facts(python=PYTHON)


def needs_of(tmp_path, name, text, facts=FACTS, **chosen):
    write(tmp_path, {"pyproject.toml": POETRY, name: text, "more.txt": "rich"})
    return expanded(
        parse_all([], [str(tmp_path / name)], **chosen), facts.markers, facts.python.installer
    )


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
        (
            "pyproject.toml",
            PYPROJECT,
            {"groups": ["lint"]},
            "python>=3.10|numpy>=1.26|tool|mypy|tools",
        ),
        ("pyproject.toml", DYNAMIC, {}, "rich"),
        (
            "pyproject.toml",
            POETRY,
            {"extras": ["gpu"], "groups": ["dev"]},
            'python<4,>=3.11|numpy<1.25,>=1.24; python_version < "3.9"|pandas[parquet]|torch==2.5.1|'
            'numpy<2,>=1.26; python_version >= "3.9"|tool; sys_platform == "win32"|pytest<8,>=7 or <9,>=8',
        ),
        ("poetry.lock", POETRY_LOCK, {}, "numpy==1.26.4"),
        (
            "poetry.lock",
            POETRY_LOCK,
            {"extras": ["gpu"], "groups": ["dev"]},
            "numpy==1.26.4|torch==2.5.1|colorama==0.4",
        ),
        ("poetry.lock", OLD_POETRY_LOCK, {}, "numpy==1.26.4|pandas==2.2|pyarrow==20"),
        ("pdm.lock", PDM_LOCK, {}, "numpy==1.26.4"),
        ("pdm.lock", PDM_LOCK, {"extras": ["gpu"]}, "numpy==1.26.4|torch==2.5.1"),
        (
            "Pipfile",
            """[packages]\na = "*"\nb = { version = ">=1", os_name = "== 'nt'" }\n[dev-packages]\nc = "*\"""",
            {},
            'a|b>=1; os_name == "nt"',
        ),
        ("Pipfile.lock", PIPENV_LOCK, {}, "numpy==2"),
        ("pixi.toml", PIXI, {}, "python>=3.12|libblas * *mkl|tqdm|app"),
        ("pixi.toml", '[dependencies]\njq = {\n  version = "1.7.*",\n}', {}, "jq 1.7.*"),
        ("pixi.toml", PIXI, {"groups": ["lint"]}, "pytest[a]>=8"),
        (
            "pyproject.toml",
            PIXI_PYPROJECT,
            {"groups": ["ci"]},
            "python>=3.10|numpy>=1.26|tool|ffmpeg>=7|rich|pytest|pyarrow",
        ),
        ("pixi.lock", PIXI_LOCK, {}, "ca-certificates 2025.1 h1_0|tqdm==4.67|app"),
        ("pixi.lock", PIXI_LOCK, {"groups": ["test"]}, "x264 1!164 h1_2"),
        ("conda-lock.yml", CONDA_LOCK, {}, "jq 1.7 h1_0|six==1.10"),
        ("requirements.txt", "# a\njq=1.7=h1_0\nsix=1.10=pypi_0", {}, "jq 1.7 h1_0|six==1.10"),
        (
            "list.txt",
            "jq  1.7  h1_0  conda-forge\nsix  1.10  pypi_0  pypi",
            {},
            "jq 1.7 h1_0|six==1.10",
        ),
        ("explicit.txt", "@EXPLICIT\nhttps://a.invalid/jq-1.7-h1_0.conda#ab12", {}, "jq 1.7 h1_0"),
        ("piped", "name: a\ndependencies:\n- jq", {}, "jq"),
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
        ("pyproject.toml", "[project]\ndynamic = ['dependencies']", {}, "dependencies are dynamic"),
        ("pyproject.toml", "[tool.poetry.dependencies]\nnumpy = '^a'", {}, "“numpy” is not valid"),
        ("pyproject.toml", PYPROJECT, {"groups": ["loop"]}, "a missing group or itself"),
        ("pixi.toml", "[dependencies]\nnumpy = 1.26", {}, "“numpy” is not valid"),
        ("pixi.lock", PIXI_LOCK, {"groups": ["tests"]}, "no group named"),
        (
            "pylock.toml",
            PYLOCK.replace("numpy-2.3.0.tar.gz", "a/x.tgz?secret"),
            {},
            "at packages[1]",
        ),
        ("pyproject.toml", "[tool.ruff]", {}, "no [project] table"),
        ("pyproject.toml", "[project]\ndependencies = 'numpy'", {}, "must be a list"),
        ("pyproject.toml", "[project]\ndependencies = ['a', 'secret b']", {}, "entry 2 of"),
        ("pyproject.toml", "[project]\nrequires-python = '3.10'", {}, "requires-python"),
        ("uv.lock", UV_LOCK.replace("version = 1\n", "version = 2\n"), {}, "only format 1"),
        ("uv.lock", UV_LOCK.replace('name = "pandas"\n', 'name = "b"\n'), {}, "does not list it"),
        ("uv.lock", "version = 1\npackage = 3", {}, "not a valid uv.lock"),
        ("pylock.toml", PYLOCK.replace("os_name", "nonsense"), {}, "at packages[2].marker"),
        ("poetry.lock", "", {}, "it is empty"),
        ("environment.yml", "dependencies: [\nsecret", {}, "not valid YAML at line"),
        ("environment.yml", "name: work", {}, "no list of dependencies"),
        ("environment.yml", "dependencies: [a, 'b secret ? c']", {}, "dependency 2"),
        ("environment.yml", "dependencies:\n" + "- " * 100_000, {}, "nested deeper"),
        ("requirements.txt", "numpy", {"extras": ["a"]}, "--extra and --group need"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_checked_is_refused(tmp_path, name, text, chosen, said):
    with pytest.raises(UsageError, match=re.escape(said)) as raised:
        needs_of(tmp_path, name, text, **chosen)
    assert "secret" not in str(raised.value)


def failures(tmp_path, name, text, python, machine=None, **chosen):
    facts = make_facts(python=PYTHON | python, machine=machine or {})
    extra = Extra()
    found = (unmet(need, facts, extra) for need in needs_of(tmp_path, name, text, facts, **chosen))
    return [finding for finding in found if finding]


def installed(*texts):
    """Facts of a Python with these packages: NAME=VERSION from pip, NAME=VERSION=BUILD from conda."""
    parts = [dict(zip(("name", "version", "build"), t.split("="), strict=False)) for t in texts]
    records = [part for part in parts if "build" in part]
    return {
        "conda": bool(records),
        "installer": {"conda_packages": records, "conda": "conda" if records else None},
        "packages": [part for part in parts if "build" not in part],
    }


@pytest.mark.parametrize(
    ("name", "text", "packages"),
    [
        ("pyproject.toml", PIXI_PYPROJECT, "numpy=2 tool=1 rich=1 ffmpeg=7.1=h1"),
        ("pyproject.toml", "[tool.pixi.pypi-dependencies]\nrich = '*'", "rich=1"),
        (
            "pyproject.toml",
            "[tool.poetry.dependencies]\na = '^1 || ^3'\nb = '^1 || ^3'",
            "a=1.5 b=3",
        ),
        ("pixi.toml", PIXI, "libblas=3=h_mkl tqdm=4 app=1"),
        ("pixi.lock", PIXI_LOCK, "ca-certificates=2025.1=h1_0 tqdm=4.67 app=2"),
        ("poetry.lock", POETRY_LOCK, "numpy=1.26.4"),
        ("pylock.toml", PYLOCK, "numpy=2.3.0 slow=1 app=1"),
        ("list.txt", "tzdata=2025b=h1_0\ntzdata=2025.2=pypi_0", "tzdata=2025b=h1_0 tzdata=2025.2"),
        ("a.yml", "dependencies: ['python=3.12=*_cp312']", "python=3.12.1=h1_cp312"),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_a_file_is_met_by_its_packages_and_not_without_any_one(tmp_path, name, text, packages):
    assert failures(tmp_path, name, text, installed(*packages.split())) == []
    for others in itertools.combinations(packages.split(), packages.count(" ")):
        assert failures(tmp_path, name, text, installed(*others))


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        (
            "pylock.toml",
            "environments = [\"os_name == 'nt'\"]" + PYLOCK,
            "a platform that pylock.toml",
        ),
        (
            "pylock.toml",
            PYLOCK.replace('"app"', '"app"\nrequires-python = ">=3.13"'),
            "python>=3.13",
        ),
        (
            "uv.lock",
            "supported-markers = [\"os_name == 'nt'\"]" + UV_LOCK,
            "a platform that uv.lock",
        ),
        ("pixi.toml", PIXI.replace("linux-64", "osx-64"), "a platform that pixi.toml"),
        ("pixi.lock", PIXI_LOCK.replace("linux-64", "osx-64"), "a platform that pixi.lock"),
        (
            "conda-lock.yml",
            CONDA_LOCK.replace("linux-64", "osx-64"),
            "a platform that conda-lock.yml",
        ),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_a_file_for_another_platform_or_python_is_not_met(tmp_path, name, text, wanted):
    assert any(finding.summary.startswith(wanted) for finding in failures(tmp_path, name, text, {}))


def test_a_pixi_environment_is_checked_against_its_own_part_of_the_file(tmp_path):
    project = {"manager": "pixi", "path": str(tmp_path / "pixi.toml"), "environment": "test"}
    (found,) = failures(
        tmp_path, "pixi.lock", PIXI_LOCK, {"conda": True, "installer": {"project": project}}
    )
    assert "no x264" in found.summary and found.remedy.commands[0].endswith("-e test")
    python = {"conda": True, "installer": {"project": project}}
    for name, text in (("pixi.lock", PIXI_LOCK), ("pixi.toml", PIXI)):
        found = failures(tmp_path, name, text, python, groups=["default"])
        assert found and not any(finding.remedy.commands for finding in found)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *[("^1.2.3", ">=1.2.3,<2"), ("^0.2.3", ">=0.2.3,<0.3"), ("^0.0.3", ">=0.0.3,<0.0.4")],
        *[("^0.0", ">=0.0,<0.1"), ("^0", ">=0,<1"), ("~1.2.3", ">=1.2.3,<1.3"), ("~1", ">=1,<2")],
        *[("~=1.2", "~=1.2"), ("1.2.*", "==1.2.*"), ("1.2", "==1.2"), (">= 1.2 < 2", ">=1.2,<2")],
        *[("*", ""), ("^1.2, !=1.5", ">=1.2,<2,!=1.5"), ("2.1+cpu", "==2.1+cpu"), (">=1.*", ">=1")],
    ],
)
def test_poetrys_version_constraints(written, meant):
    assert version_ranges(written) == [SpecifierSet(meant)]


@pytest.mark.parametrize(
    ("spec", "is_met"),
    [("__glibc>=2.17", True), ("__glibc>=2.34", False), ("__unix", True), ("__win", False)],
)
def test_condas_virtual_packages_are_the_machines(tmp_path, spec, is_met):
    machine = {"system": {"libc": {"type": "CLibrary", "name": "glibc", "version": "2.28"}}}
    assert bool(failures(tmp_path, "a.yml", f"dependencies: [{spec}]", {}, machine)) != is_met


@pytest.mark.parametrize(
    ("version", "pip", "commands"),
    [("3.12.1", "26.1", 1), ("3.12.1", "25.3", 2), ("3.9.1", "25.3", 0)],
)
def test_only_a_pip_that_reads_pylock_is_given_one(tmp_path, version, pip, commands):
    python = installed(f"pip={pip}") | {"version": version}
    remedy = failures(tmp_path, "pylock.toml", PYLOCK, python)[0].remedy
    assert len(remedy.commands) == commands
    assert all("pip>=26.1" in command for command in remedy.commands[:-1])


def test_a_package_in_an_extra_of_poetrys_is_removed_by_pip_and_installed_with_the_extra():
    project = {"manager": "poetry", "path": "/app", "declared": {"a": ["--optional=gpu"]}}
    assert make_facts(python={"installer": {"project": project}}).install("a", remove=["a"]) == (
        "/env/bin/python -m pip uninstall -y a",
        "poetry -C /app add --optional=gpu a",
        "poetry -C /app install --extras=gpu",
    )


def test_poetry_installs_again_what_it_already_lists():
    facts = make_facts(
        python={
            "installer": {"project": {"manager": "poetry", "path": "/app", "declared": {"a": []}}}
        }
    )
    assert facts.install("a", again=True)[-1] == "poetry -C /app install"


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
        *("a!=1.2.*", "a~=1.2.0", "a 1.1|1.2.*", "a=1.2.*=py3*", "a=1.2.3=py3_0", "a==1.2.3=x"),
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
