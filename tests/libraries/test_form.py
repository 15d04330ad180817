"""The plugin of docs/plugins.md, and library folders that are wrong."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from helpers import KEEP, NEVER_BUSY, ROOT, finding, registry, report, run, status, write
from mldoctor import Benchmark, Probe, check, installed_libraries
from mldoctor.libraries import read
from mldoctor.model import library, rule
from mldoctor.monitor.stacks.spy import find_py_spy

RULE = "[[rule]]\nname = 'a'\ndoes = 'b'\ncause = 'c'\nfix = 'd'\n"
PAGE = (ROOT / "docs/plugins.md").read_text("utf-8")
TEXTKIT = """
import os
__version__ = "{}"
def split(text):
    for _ in range(20 if os.environ.get("TEXTKIT_DEBUG") == "1" else 1):
        words = [word for word in text.split()]
    return words
"""
WITH_PYTHONPATH = [word for word in NEVER_BUSY if word != "-E"]
JOB = "import textkit, time\nend = time.time() + 4\nwhile time.time() < end: textkit.split('a b ' * 9999)"


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    """The variables with which mldoctor finds the page's plugin."""
    folder = tmp_path_factory.mktemp("plugin")
    write(folder / "source", dict(re.findall(r"(?s)```\w+\n# (\S+)\n(.*?)```", PAGE)))
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-build-isolation", "--no-deps"]
    subprocess.run([*install, "--target", folder / "site", folder / "source"], check=True)
    return {"PYTHONPATH": str(folder / "site")}


@pytest.fixture
def python(bare):
    write(bare.site, {"textkit/__init__.py": TEXTKIT.format("1.0")})
    return bare.python


def test_every_argument_and_key_is_on_the_page():
    records = (
        Probe,
        Benchmark,
        read._Written,
        library.ThreadPool,
        library.Setting,
        library.Regression,
        library.StackPattern,
    )
    names = {name for record in records for name in record.__struct_fields__}
    names |= set(inspect.signature(check).parameters)
    assert [name for name in names if not re.search(rf"`(\[\[)?{name}(\]\])?`", PAGE)] == []


def test_every_part_of_a_rule_is_documented():
    page = (ROOT / "docs/rules.md").read_text("utf-8")
    names = {
        *rule.Rule.__struct_fields__,
        *rule.Condition.__struct_fields__,
        *get_args(rule.Measure),
        *get_args(rule.Situation),
    }
    names |= set(rule.Rules.__struct_fields__) - {"rule"}
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    "text", ["repeats = 'x'", RULE + "small_calls = true", RULE + "when = [{ traits = ['grows'] }]"]
)
def test_a_removed_key_of_a_rule_gets_its_upgrade_step(text, tmp_path):
    write(tmp_path, {"old/library.toml": "title = 'Old'\nexamined = false", "old/rules.toml": text})
    with pytest.raises(ValueError, match=r"rules\.toml no longer has the key `\w+`: .*measured"):
        read.read_library(tmp_path / "old", "plugin.old")


def test_the_built_in_folders_pass_a_plugins_validation():
    assert [each.reason for each in registry().failures] == []
    for each in installed_libraries().values():
        assert read.read_library(each.folder, "plugin").title == each.title


@pytest.mark.slow
def test_its_own_test_passes(plugin):
    source = Path(plugin["PYTHONPATH"]).with_name("source")
    done = run(
        "-m", "pytest", "-q", command=[sys.executable], keep=False, cwd=source, variables=plugin
    )
    assert "1 passed" in done.stdout


def test_its_check_and_its_setting_are_tried(plugin, python):
    variables = {**plugin, "SUMS_CHECKED": "1", "TEXTKIT_DEBUG": "1"}
    only = "--only", "sums", "--only", "settings.debugging"
    data = report("--python", python, *only, variables=variables, command=WITH_PYTHONPATH)
    for id, benchmark in (("sums.checked", "sums.add-up"), ("settings.debugging", "textkit.split")):
        trial = finding(data, id)["trial"]
        assert (trial["benchmark"], trial["same_result"]) == (benchmark, True)


@pytest.mark.skipif(sys.platform != "linux" or not find_py_spy(), reason="needs stack samples")
def test_watch_sees_a_library_in_pure_python(plugin, python, tmp_path):
    words = ["watch", "-o", tmp_path / "job.json", "--", python, "-c", JOB]
    run(*words, keep=False, variables={**plugin, "TEXTKIT_DEBUG": "1"})
    data = json.loads((tmp_path / "job.json").read_text())
    assert data["facts"]["job"]["frameworks"] == ["textkit"]
    assert "decoding" in {each["doing"] for each in data["facts"]["job"]["activities"]}
    assert status(data, "settings.debugging")["status"] == "found"


def test_tune_tries_its_variables(plugin, python):
    variables = {**plugin, "TEXTKIT_DEBUG": "1", "TEXTKIT_THREADS": "77"}
    words = [
        "tune",
        *KEEP,
        "--format",
        "json",
        "--metric",
        r"(\d+) ms",
        "--",
        python,
        "-c",
        "print('5 ms')",
    ]
    done = run(*words, keep=False, variables=variables, command=WITH_PYTHONPATH)
    tried = " ".join(each["change"] for each in json.loads(done.stdout)["tuning"]["attempts"])
    assert "unset TEXTKIT_DEBUG" in tried and "TEXTKIT_THREADS=1" in tried


def test_compare_knows_what_slows_its_benchmark(plugin, python, tmp_path):
    data = report(
        "--python",
        python,
        "--only",
        "settings.debugging",
        variables=plugin,
        command=WITH_PYTHONPATH,
    )
    (tmp_path / "old.json").write_text(json.dumps(data))
    data["facts"]["probes"]["textkit"]["version"] = "2.0"
    (split,) = (each for each in data["benchmarks"] if each["id"] == "textkit.split")
    split.update(dict.fromkeys(("rate", "low", "high"), split["low"] / 9))
    (tmp_path / "new.json").write_text(json.dumps(data))
    compared = report("compare", tmp_path / "old.json", tmp_path / "new.json", variables=plugin)
    assert "TextKit: 2.0" in finding(compared, "compare.version")["summary"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "title"),
        ('title = "T"\ncolour = 1', "colour"),
        ('title = "T"\nprobe = "gone.py"', "gone.py"),
        ('title = "T"\n[variables]\n"A(" = "switch"', "regular expression"),
        ('title = "T"\n[pool]\nbenchmarks = ["gone"]', "toy.gone"),
        ('title = "T"\n[[benchmark]]\nfunction = "f"\ntitle = "f"\nlike = "nothing"', "nothing"),
        ('title = "T"\n[[benchmark]]\nfunction = "f"\ntitle = "f"\nsizes = ["big"]', "sizes"),
        ('title = "T"\n[[activity]]\ndoing = "dancing"', "dancing"),
    ],
)
def test_a_wrong_folder_is_refused_with_the_cause(tmp_path, text, named):
    folder = write(tmp_path / "toy", {"library.toml": text, "probe.py": ""})
    with pytest.raises(Exception, match=named):
        read.read_library(folder, "toy")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "named"),
    [
        ("colour = 1", "colour"),
        ('[[activity]]\ndoing = "idle"\nframe = "("', "regular expression"),
        ('[[setting]]\ncheck = "jit"\nsays = ""\nsource = ""\neffect = "gone"', "no function gone"),
    ],
)
def test_a_wrong_folder_is_a_failed_check_and_the_rest_goes_on(tmp_path, row, named):
    files = {
        "toys/toy/library.toml": f'title = "T"\n{row}',
        "toys/toy/probe.py": "",
        "toys-1.dist-info/METADATA": "Name: toys\nVersion: 1",
        "toys-1.dist-info/entry_points.txt": "[mldoctor.libraries]\ntoys = toys",
    }
    data = report("--quick", variables={"PYTHONPATH": str(write(tmp_path, files))})
    assert named in status(data, "plugin.toy")["reason"] and "numpy" in data["facts"]["probes"]
