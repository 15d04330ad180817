import json
import subprocess
import sys

import pytest

from helpers import ROOT, finding, report, run, status, write
from mldoctor import testing
from mldoctor.report.saved import from_data
from mldoctor.report.verdict import verdict

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples/mldoctor-asyncio"
HEAD = "from mldoctor import *\nfrom pathlib import Path\n"
PROBED = (
    HEAD
    + """
PROBE = Probe("toy", Path(__file__).with_name("inside.py"), timeout_s=1)
@check("toy.check", probes=["toy"])
def judge(facts):
    facts.probe("toy")
"""
)


def installed(tmp_path, source, inside=""):
    """The variables with which mldoctor finds a plugin."""
    files = {
        "toy.py": source,
        "inside.py": inside,
        "toy-1.dist-info/METADATA": "Name: toy\nVersion: 1",
        "toy-1.dist-info/entry_points.txt": "[mldoctor.checks]\ntoy = toy",
    }
    return {"PYTHONPATH": str(write(tmp_path / "site", files))}


def test_the_example_installs_and_is_found(tmp_path, bare):
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-build-isolation", "--no-deps"]
    subprocess.run([*install, "--target", tmp_path / "site", EXAMPLE], check=True)
    variables = {"PYTHONPATH": str(tmp_path / "site"), "PYTHONASYNCIODEBUG": "1"}
    data = report("--python", bare.folder, "--only", "asyncio", variables=variables)
    assert finding(data, "asyncio.debug")["trial"]["benchmark"] == "asyncio.tasks"
    assert data["facts"]["variables"]["PYTHONASYNCIODEBUG"] == "1"
    assert "stack trace" in run("explain", "asyncio.debug", variables=variables, keep=False).stdout


@pytest.mark.usefixtures("quiet")
def test_the_helpers_run_the_example(monkeypatch, bare):
    monkeypatch.syspath_prepend(EXAMPLE)
    import mldoctor_asyncio as plugin

    facts = testing.make_facts(probes={"asyncio": {"values": {"debug": False}}})
    assert testing.run_check(plugin.debug_mode, facts) == []
    monkeypatch.setenv("PYTHONASYNCIODEBUG", "1")
    result = testing.run_plugin(plugin, str(bare.python))
    assert "asyncio.tasks" in [each.id for each in result.facts.benchmarks]
    assert (result.findings[0].trial.pairs >= 6, result.findings[0].trial.same_result) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("source", "inside", "check", "reason"),
    [
        ("import nothing_like_this", "", "plugin.toy", "ModuleNotFoundError"),
        ("raise SystemExit(7)", "", "plugin.toy", "SystemExit"),
        ("print('hello')", "", "plugin.toy", "holds no check"),
        (HEAD + "twin = check('python.mismatch')(print)", "", "plugin.toy", "is taken"),
        (
            HEAD + "c = check('toy.check')(lambda facts: print('noise') or 1 / 0)",
            "",
            "toy.check",
            "ZeroDivision",
        ),
        (
            HEAD + "c = check('toy.check')(lambda facts: ['bad'])",
            "",
            "toy.check",
            "yields Findings",
        ),
        (
            HEAD + "c = check('toy.check')(lambda facts: [Finding('dire', '')])",
            "",
            "toy.check",
            "dire",
        ),
        (HEAD + "c = check('toy.check', probes=['x'])(print)", "", "toy.check", "no probe 'x'"),
        (PROBED.replace("timeout_s=1", "timeout_s=None"), "", "plugin.toy", "timeout_s is wrong"),
        (PROBED.replace("timeout_s=1", "benchmarks=['a']"), "", "plugin.toy", "a Benchmark"),
        (
            PROBED.replace("timeout_s=1", "benchmarks=[Benchmark('a', 'a', sizes=3)]"),
            "",
            "plugin.toy",
            "sizes is wrong",
        ),
        (PROBED, "import time\ndef probe(): time.sleep(99)", "toy.check", "no answer in 1 s"),
        (PROBED, "import os\ndef probe(): os._exit(4)", "toy.check", "status 4"),
        (PROBED, "def probe(): return {'x': object()}", "toy.check", "not JSON"),
        (PROBED, "def probe(): return 3", "toy.check", "not a dict"),
    ],
)
def test_a_faulty_plugin_is_a_failed_check_and_the_rest_goes_on(
    tmp_path, bare, source, inside, check, reason
):
    variables = installed(tmp_path, source, inside)
    data = report("--quick", "--python", bare.folder, variables=variables)
    assert status(data, check)["status"] == "failed"
    assert reason in status(data, check)["reason"]
    assert status(data, "python.debug-build")["status"] in ("passed", "found")
    assert verdict(from_data(data)).mark != "✓"


@pytest.mark.parametrize("variables", ["['TOY_']", "'TOY_'"])
def test_a_probe_takes_a_list_or_one_name_for_a_tuple(tmp_path, bare, variables):
    source = PROBED.replace("timeout_s=1", f"variables={variables}, distributions=['toy']")
    more = installed(tmp_path, source, "def probe(): return {}") | {"TOY_A": "1", "TEA": "1"}
    data = report("--quick", "--python", bare.folder, variables=more)
    assert (status(data, "toy.check")["status"], data["plugins"]) == ("passed", ["toy.check"])
    assert {"TOY_A", "TEA"} & set(data["facts"]["variables"]) == {"TOY_A"}


def test_asking_for_a_check_of_a_plugin_that_did_not_load_tells_why(tmp_path):
    done = run("--only", "toy", variables=installed(tmp_path, "import polars_like"))
    assert done.returncode == 2 and "No module named 'polars_like'" in done.stderr


READS = """
def judge(facts):
    yield Finding("note", f"It is {facts.variables.get('TOY_HOME')}, and {'TOY_UNSET' in facts.variables}.")
"""


@pytest.mark.parametrize("words", [["--quick"], ["preflight"]])
def test_a_check_declares_its_variables(tmp_path, words):
    source = HEAD + READS + "c = check('toy.check', variables=['TOY_HOME'])(judge)"
    variables = installed(tmp_path, source) | {"TOY_HOME": "7"}
    data = report(*words, "--only", "toy", variables=variables)
    assert finding(data, "toy.check")["summary"] == "It is 7, and False."


def test_an_undeclared_variable_does_not_look_unset(tmp_path):
    variables = installed(tmp_path, HEAD + READS + "c = check('toy.check')(judge)")
    data = report("--quick", "--only", "toy", variables=variables | {"TOY_HOME": "7"})
    assert "variables=['TOY_HOME']" in status(data, "toy.check")["reason"]


NOISY = """
import atexit, os, subprocess, sys
def noise(when):
    print(when, "print")
    print(when, "original", file=sys.__stdout__)
    os.write(1, f"{when} descriptor\\n".encode())
    subprocess.run(f"echo {when} child", shell=True)
noise("import")
atexit.register(noise, "exit")
c = check("toy.check")(lambda facts: noise("check"))
"""


def test_all_that_a_plugin_writes_goes_to_stderr(tmp_path):
    words = "--quick", "--only", "toy", "--format", "json"
    done = run(*words, variables=installed(tmp_path, HEAD + NOISY))
    assert status(json.loads(done.stdout), "toy.check")["status"] == "passed"
    assert len(set(done.stderr.splitlines())) == 3 * 4


def test_a_malformed_entry_points_file_fails_only_its_own_plugin(tmp_path):
    variables = installed(tmp_path, HEAD + "c = check('toy.check')(print)")
    for name, text in {
        "other": "[console_scripts]\nbroken",
        "bad": "[mldoctor.checks]\nbad",
    }.items():
        files = {"METADATA": f"Name: {name}", "entry_points.txt": text}
        write(tmp_path / f"site/{name}-1.dist-info", files)
    listed = run("checks", variables=variables, keep=False).stdout
    assert "toy.check" in listed and listed.count("FAILED") == 1
    assert "bad did not load: its entry_points.txt is malformed" in listed
