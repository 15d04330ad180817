import json
import os
import platform
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import mldoctor
from helpers import MLDOCTOR, ROOT, registry, report, run, status, write
from mldoctor.registry import Registry
from mldoctor.testing import make_facts

pytestmark = pytest.mark.slow


def test_success_is_one_line_that_says_what_was_not_tried():
    done = run("preflight", "--require", "numpy>=1.0")
    assert (done.returncode, done.stderr, done.stdout.count("\n")) == (0, "", 1)
    assert "imports were not tried; speed was not measured" in done.stdout
    assert re.search(
        "threads and build of NumPy.* were not checked .--fail-on warning", done.stdout
    )
    assert "imports tried: json" in run("preflight", "--require", "import=json").stdout
    assert run("preflight", "--quiet").stdout == ""


def test_each_failure_is_a_line_whatever_fail_on_says():
    done = run(
        "preflight", "--require", "numpy>=99", "--require", "cpus>=9999", "--fail-on", "never", "-q"
    )
    first, second = done.stdout.splitlines()
    assert done.returncode == 1
    assert re.search(r"numpy>=99 is required, but mldoctor found numpy \d.*pip install", first)
    assert "cpus>=9999" in second


def test_it_imports_only_what_is_required(bare, tmp_path):
    write(
        bare.site,
        {
            "torch/__init__.py": f"open({str(tmp_path / 'imported')!r}, 'w'); 1 / 0",
            "torch-2.0.dist-info/METADATA": "Name: torch",
            "left/over": "",
        },
    )
    assert run("preflight", "--python", bare.folder, "--require", "torch>=2").returncode == 0
    assert not (tmp_path / "imported").exists()
    done = run(
        "preflight",
        "--python",
        bare.folder,
        "--require",
        "import=torch",
        "--require",
        "import=left",
        "--require",
        "import=json",
    )
    assert [line.split("import: ")[1][:12] for line in done.stdout.splitlines()] == [
        "“ZeroDivisio",
        "it is an emp",
    ]


def test_what_an_uninstall_left_behind_is_not_installed(bare):
    (bare.site / "scipy-1.11.0.dist-info").mkdir()
    files = {
        "emptied-1.0.dist-info/METADATA": "",
        "half-1.0.dist-info/RECORD": "half.py,,",
        "old.egg-info/SOURCES.txt": "old.py",
        "twice-1.0.dist-info/REQUESTED": "",
        "twice-2.0.dist-info/METADATA": "Name: twice\nVersion: 2.0",
        "legacy.egg-info/PKG-INFO": "Name: legacy\nVersion: 3",
    }
    write(bare.site, files)
    data = report("preflight", "--python", bare.folder, "--require", "scipy>=1.10")
    assert status(data, "require.scipy>=1.10")["status"] == "found"
    assert data["facts"]["python"]["packages"] == [
        {"name": "legacy", "version": "3"},
        {"name": "twice", "version": "2.0"},
    ]


def test_a_check_that_crashed_is_status_3(tmp_path):
    files = {
        "toy.py": "1 / 0",
        "toy-1.dist-info/METADATA": "Name: toy",
        "toy-1.dist-info/entry_points.txt": "[mldoctor.checks]\ntoy = toy",
    }
    done = run("preflight", variables={"PYTHONPATH": str(write(tmp_path, files))})
    assert (done.returncode, "ok" in done.stdout.split(":")) == (3, False)


def test_junit_and_a_file_for_each_rank(tmp_path):
    words = [
        "--require",
        "python>=3",
        "--require",
        "absent",
        "--format",
        "junit",
        "-o",
        tmp_path / "new/{host}-{rank}.json",
    ]
    suite = ElementTree.fromstring(run("preflight", *words, variables={"RANK": "3"}).stdout)[0]
    assert [case.get("name") for case in suite if case.find("failure") is not None] == [
        "require.absent"
    ]
    assert (suite.get("failures"), suite.get("tests")) == ("1", str(len(suite)))
    assert mldoctor.load(tmp_path / f"new/{platform.node()}-3.json").mode == "preflight"


CONFIG = 'require = ["absent"]\nfail-on = "warning"\nkeep = ["A"]\n[{}ignore]\npython.end-of-life = "pinned"\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mldoctor.toml", "\ufeff" + CONFIG.format("")),
        ("pyproject.toml", "[tool.mldoctor]\n" + CONFIG.format("tool.mldoctor.")),
    ],
)
def test_configuration_applies_and_the_command_line_wins(tmp_path, name, text):
    write(tmp_path, {name: text, "sub/file": ""})
    data = report("preflight", cwd=tmp_path / "sub")
    assert (data["findings"][0]["id"], data["facts"]["kept"][0]) == ("require.absent", "A")
    assert status(data, "python.end-of-life")["reason"] == "ignored: pinned"
    slow = {"cwd": tmp_path, "variables": {"PYTHONMALLOC": "debug"}}
    assert run("preflight", "--require", "python>=3", **slow).returncode == 1
    done = run("preflight", "--require", "python>=3", "--fail-on", "error", **slow)
    assert (done.returncode, "ignored: pinned" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("fail_on = 'never'", "did you mean fail-on?"),
        ("python = './evil'", "unknown key 'python'"),
        ("require = ['import=evil']", "only on the command line"),
        ("fail-on = 'sometimes'", "sometimes"),
        ("require = 'numpy'", "array"),
        ("ignore = {blas = ''}", "needs a reason"),
        ("ignore = {nothing = 'x'}", "no check's id"),
        ("require = [", "not valid TOML"),
    ],
)
def test_bad_configuration_is_status_2(tmp_path, text, said):
    done = run("preflight", cwd=write(tmp_path, {"mldoctor.toml": text}))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert said in done.stderr


def test_from_python_it_raises():
    assert mldoctor.preflight("python>=3").mode == "preflight"
    with pytest.raises(mldoctor.PreflightError, match="absent is required") as error:
        mldoctor.preflight("absent")
    assert error.value.report.findings[0].id == "require.absent"


@pytest.mark.skipif(os.name != "posix", reason="needs sh")
@pytest.mark.parametrize(("requirement", "starts"), [("numpy", True), ("absent", False)])
def test_the_shell_recipe_in_the_docs(tmp_path, requirement, starts):
    recipe = re.search(
        r"```sh\n(#!/bin/sh\n.*?)```", (ROOT / "docs/preflight.md").read_text("utf-8"), re.DOTALL
    )[1]
    write(
        tmp_path,
        {"start.sh": recipe, "requirements.txt": requirement, "train.py": "print('training')"},
    )
    variables = {**os.environ, "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "start.sh"], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert (done.returncode, "training" in done.stdout) == (int(not starts), starts)


def installed(name, code="", *requires):
    metadata = "".join(f"\nRequires-Dist: {text}" for text in requires)
    return {
        f"{name}/__init__.py": code,
        f"{name}-9.0.dist-info/METADATA": f"Name: {name}\nVersion: 9.0{metadata}",
    }


def test_fail_on_warning_sees_the_reference_blas(real):
    with pytest.raises(mldoctor.PreflightError, match="reference BLAS"):
        mldoctor.preflight("numpy", python=real("reference"), fail_on="warning")


def test_fail_on_warning_examines_what_is_required_and_what_that_needs(bare):
    files = installed("torch", "1 / 0") | installed("trainer", "", "core")
    files |= installed("core", "", "torch>=2") | installed("tool", "", "torch; extra == 'nets'")
    write(bare.site, files)
    for spec in ("torch", "trainer", "tool[nets]"):
        with pytest.raises(mldoctor.PreflightError, match="ZeroDivisionError"):
            mldoctor.preflight(spec, python=bare.python, fail_on="warning")
    result = mldoctor.preflight("tool", python=bare.python, fail_on="warning", skip="python")
    assert "build of PyTorch were not checked" in result.render()


def test_an_import_that_would_run_the_users_script_is_not_met(bare, tmp_path, monkeypatch):
    files = installed("shuffler", "import tempfile") | installed("client", "import helper")
    write(bare.site, files | installed("helper") | installed("plain", "import sys"))
    names = ("random.py", "helper.py", "json.py", "sys.py")
    monkeypatch.chdir(write(tmp_path / "work", dict.fromkeys(names, "open('ran', 'w')")))
    with pytest.raises(mldoctor.PreflightError) as error:
        mldoctor.preflight("import=shuffler", "import=client", "import=plain", python=bare.python)
    assert re.findall(r"import=(\w+) .*?(\w+\.py) in place", str(error.value)) == [
        ("shuffler", "random.py"),
        ("client", "helper.py"),
    ]
    assert not os.path.exists("ran")


def test_a_file_adds_to_the_configured_requirements_and_require_replaces_them(tmp_path):
    write(tmp_path, {"mldoctor.toml": 'require = ["absent>=2"]', "r.txt": "numpy"})
    data = report("preflight", "-r", "r.txt", cwd=tmp_path)
    assert status(data, "require.absent>=2")["status"] == "found"
    assert status(data, "require.numpy")["status"] == "passed"
    done = run("preflight", "--require", "numpy", cwd=tmp_path)
    assert done.returncode == 0
    assert "1 requirement met; --require replaced the configured 'absent>=2'" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit and /proc")
def test_what_is_looked_up_on_this_machine(tmp_path):
    holding = [f"disk:{tmp_path}>=1KB", "open-files>=500", "program=sh", "variable=A_TOKEN"]
    failing = [f"disk:{tmp_path}/none>=1KB", "disk>=0KB", "open-files>500", "program=absent"]
    failing += ["variable=EMPTY", "variable=UNSET", "json"]
    done = run(
        *("preflight", "--format", "json", "--no-redact"),
        *(f"--require={spec}" for spec in holding + failing),
        command=["sh", "-c", 'ulimit -S -n 500; exec "$@"', "-", *MLDOCTOR],
        variables={"A_TOKEN": "hunter2", "EMPTY": ""},
        cwd="/proc",
    )
    data = json.loads(done.stdout)
    statuses = [status(data, f"require.{spec}")["status"] for spec in holding + failing]
    assert statuses == ["passed"] * len(holding) + ["found"] * len(failing)
    assert "Did you mean import=json?" in done.stdout
    assert "hunter2" not in done.stdout
    assert not list(tmp_path.iterdir())


def test_a_plain_run_loads_none_of_the_slow_modules(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "mldoctor"]
    done = run("preflight", "--require", "numpy>=1.0", command=command, cwd=tmp_path)
    loaded = set(re.findall(r"(?m)\| +([\w.]+)$", done.stderr))
    assert "mldoctor.registry" in loaded
    assert not loaded & {"importlib.metadata", "statistics", "numpy", "rich", "yaml", "jinja2"}


def test_a_short_run_leaves_out_only_the_checks_of_jobs_and_absent_libraries():
    partial = Registry.installed(partial=True)
    assert "build.pillow" not in partial.checks
    modules = {probe.module: "here" for probe in registry().probes.values() if probe.module}
    partial.add_libraries_of(make_facts(python={"modules": modules}))
    left_out = [check for check in registry().checks.values() if check.id not in partial.checks]
    assert ({check.scope for check in left_out}, partial.failures) == ({"job"}, [])
