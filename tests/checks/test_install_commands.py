"""The commands for each installer. benchmarks/run_installs.py runs them with the real tools."""

import base64
import hashlib
import json
import sys
from pathlib import Path

import pytest

from helpers import only, write
from mldoctor.environments import find
from mldoctor.environments.installer import find_installer
from mldoctor.model.target import Package, Python
from mldoctor.testing import make_facts
from mldoctor_checks.system import blas, imports

TORCH = {"name": "pytorch", "version": "2.5", "build": "cpu", "holds": ["torch"]}
CONDA = {"conda": "micromamba", "conda_forge": True, "conda_packages": [TORCH]}


def project(manager, **more):
    return {"project": {"manager": manager, "path": "/app", **more}}


@pytest.mark.parametrize(
    ("installer", "wanted"),
    [
        ({}, ["/env/bin/python -m pip install 'torch>=2.6' tqdm"]),
        ({"wheels": "uv"}, ["uv pip install --python /env/bin/python 'torch>=2.6' tqdm"]),
        (
            {"wheels": "ensurepip"},
            ["/env/bin/python -m ensurepip", "/env/bin/python -m pip install 'torch>=2.6' tqdm"],
        ),
        (
            {"wheels": "system"},
            [
                "/env/bin/python -m venv --system-site-packages ml-env",
                ". ml-env/bin/activate",
                "ml-env/bin/python -m pip install 'torch>=2.6' tqdm",
            ],
        ),
        (
            CONDA,
            [
                "micromamba install -p /env -c conda-forge 'pytorch>=2.6'",
                "/env/bin/python -m pip install tqdm",
            ],
        ),
        (
            project("uv", declared={"tqdm": ["--group=dev"]}),
            ["uv add --project /app 'torch>=2.6'", "uv add --project /app --group=dev tqdm"],
        ),
        (project("poetry"), ["poetry -C /app add 'torch>=2.6' tqdm"]),
        (
            {**project("pixi", environment="gpu"), "conda_packages": [TORCH]},
            [
                "pixi add --manifest-path /app 'pytorch>=2.6'",
                "pixi add --manifest-path /app --pypi tqdm",
                "pixi install --manifest-path /app -e gpu",
            ],
        ),
    ],
)
def test_each_package_is_installed_by_the_tool_that_owns_it(installer, wanted):
    facts = make_facts(python={"installer": installer})
    assert list(facts.install("torch>=2.6", "tqdm")) == wanted


def test_only_what_a_project_declares_is_removed_from_it():
    facts = make_facts(python={"installer": {"wheels": "uv", **project("uv", declared={"a": []})}})
    assert facts.install("c", remove=["a", "b"]) == (
        "uv remove --project /app a",
        "uv pip uninstall --python /env/bin/python b",
        "uv add --project /app c",
    )


def installer_of(prefix, conda=False, **packages):
    listed = tuple(Package(name, version) for name, version in packages.items())
    return find_installer(
        Python("python", "3.12", prefix=str(prefix), conda=conda, packages=listed)
    )


@pytest.fixture
def tools(tmp_path, monkeypatch):
    def put_on_path(*names):
        for name in names:
            path = write(tmp_path / "tools", {name + ".exe" * (sys.platform == "win32"): ""})
            for each in path.iterdir():
                each.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path / "tools"))
    monkeypatch.delenv("CONDA_EXE", raising=False)
    monkeypatch.delenv("MAMBA_EXE", raising=False)
    return put_on_path


def test_uv_is_named_only_where_it_can_be_run(tmp_path, tools):
    write(tmp_path, {".venv/pyvenv.cfg": "home = /usr/bin\nuv = 0.9.0\n"})
    assert installer_of(tmp_path / ".venv").wheels == "ensurepip"
    tools("uv")
    assert installer_of(tmp_path / ".venv").wheels == "uv"
    assert installer_of(tmp_path / ".venv").project is None
    manifest = '[project]\ndependencies = ["NumPy<2"]\n[dependency-groups]\ndev = ["pytest"]'
    write(tmp_path, {"uv.lock": "", "pyproject.toml": manifest})
    found = installer_of(tmp_path / ".venv").project
    assert (found.manager, found.declared) == ("uv", {"numpy": (), "pytest": ("--group=dev",)})
    assert installer_of(tmp_path / "other").project is None


def test_a_conda_environment_knows_its_tool_and_what_each_package_holds(tmp_path, tools):
    files = ["lib/python3.12/site-packages/torch-2.5.1.post3.dist-info/METADATA"]
    write(
        tmp_path / "conda-meta",
        {
            "history": "# cmd: /opt/conda/bin/conda create -n a\n# cmd: /opt/conda/bin/mamba install b\n",
            "python-3.12.1-h1_0.json": '{"channel": "conda-forge"}',
            "pytorch-2.5.1-cpu_0.json": json.dumps({"files": files}),
            "numpy-1.26.4-py_0.json": "{}",
        },
    )
    assert installer_of(tmp_path, conda=True).conda == "mamba"
    tools("micromamba")
    found = installer_of(tmp_path, conda=True, torch="2.5.1.post3", numpy="2.1.0")
    assert (found.conda, found.conda_forge) == ("micromamba", True)
    assert found.holder("torch").name == "pytorch" and found.holder("numpy") is None


def test_a_pixi_environment_finds_its_manifest_after_a_move(tmp_path):
    mark = {"manifest_path": "/old/pixi.toml", "environment_name": "gpu"}
    manifest = '[environments]\ngpu = ["cuda"]\n[feature.cuda.dependencies]\npytorch = "*"'
    write(tmp_path, {".pixi/envs/gpu/conda-meta/pixi": json.dumps(mark), "pixi.toml": manifest})
    found = installer_of(tmp_path / ".pixi/envs/gpu", conda=True)
    assert found.conda is None and found.project.path == str(tmp_path / "pixi.toml")
    assert found.project.declared == {"pytorch": ("--feature=cuda",)}


@pytest.mark.parametrize("environment", [".venv", ".pixi/envs/default"])
def test_an_isolated_tool_examines_the_projects_python(tmp_path, monkeypatch, environment):
    write(tmp_path, {f"{environment}/bin/python": "", "src/a": "", "inner/.git/a": ""})
    write(tmp_path, {"active/bin/python": ""})
    monkeypatch.setattr(find, "is_isolated_tool", lambda prefix: True)
    monkeypatch.setattr(find, "shell_python", lambda: "from PATH")
    monkeypatch.chdir(tmp_path / "src")
    assert Path(find.find_python(None)).samefile(tmp_path / environment / "bin/python")
    monkeypatch.chdir(tmp_path / "inner")
    assert find.find_python(None) == "from PATH"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    assert find.find_python(None) == "from PATH"


def conflict(numpy, **needs):
    packages = [{"name": name, "version": "1", "requires": [text]} for name, text in needs.items()]
    python = {"packages": [{"name": "numpy", "version": numpy}, *packages]}
    return only(imports.conflicting, python=python).remedy


def test_the_version_to_install_fits_every_framework():
    remedy = conflict("1.23.5", a="numpy>=1.24.1", scipy="numpy>=1.26.4,<2.6", c="numpy<2.3")
    assert remedy.commands == ("/env/bin/python -m pip install 'numpy<2.3,>=1.26.4'",)
    remedy = conflict("1.23.5", a="numpy<1.24", b="numpy>=2")
    assert not remedy.commands and "No version of numpy fits a and b together" in remedy.text


@pytest.mark.parametrize(
    ("system", "gpu", "installer", "has_command"),
    [
        ("Linux", {"build": "cpu", "visible": 0}, CONDA, True),
        ("Linux", {"build": "cpu", "visible": 0}, {}, False),
        ("Linux", {"build": "cuda", "visible": 1}, CONDA, False),
        ("Windows", {"build": "cpu", "visible": 0}, CONDA, False),
    ],
)
def test_pytorch_is_moved_off_mkl_only_where_that_can_work(system, gpu, installer, has_command):
    finding = only(
        blas.mkl_on_amd,
        machine={"cpu": {"vendor": "amd"}, "system": {"name": system}},
        probes={"torch": {"blas": {"vendor": "mkl", "version": "2024.2"}, "gpu": gpu}},
        python={"installer": installer},
    )
    assert [" -p /env " in line for line in finding.remedy.commands] == [True] * has_command


def test_anacondas_numpy_is_moved_through_its_blas_package():
    record = {"name": "blas", "version": "1.0", "build": "mkl"}
    finding = only(
        blas.mkl_on_amd,
        machine={"cpu": {"vendor": "amd"}},
        probes={"numpy": {"blas": {"vendor": "mkl", "version": "2023.1", "path": "/env/lib/a"}}},
        python={"conda": True, "installer": {"conda": "conda", "conda_packages": [record]}},
    )
    assert finding.remedy.commands == ("conda install -p /env 'blas=*=openblas'",)


def test_uv_is_not_named_for_an_environment_that_it_did_not_make(tmp_path, tools):
    tools("uv")  # it would not read the private index in pip.conf
    write(tmp_path, {".venv/pyvenv.cfg": "home = /usr/bin\n"})
    assert installer_of(tmp_path / ".venv").wheels == "ensurepip"


@pytest.mark.skipif(sys.platform == "win32", reason="has the layout of other systems")
def test_poetrys_own_environment_is_known_from_outside_the_project(tmp_path):
    app = write(tmp_path.resolve() / "app", {"poetry.lock": "", "pyproject.toml": "", "src/a": ""})
    mark = base64.urlsafe_b64encode(hashlib.sha256(bytes(app)).digest()).decode()[:8]
    for name, wanted in ((f"app-{mark}-py3.12", str(app)), ("app-AAAAAAAA-py3.12", None)):
        write(tmp_path / name, {"lib/python3.12/site-packages/app.pth": f"{app / 'src'}\n"})
        found = installer_of(tmp_path / name).project
        assert (found and found.path) == wanted
