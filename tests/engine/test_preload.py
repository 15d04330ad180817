"""A preloaded library, really built and loaded, on a benchmark whose clock is simulated."""

import os
import re
import shutil
import subprocess
import sys
import types

import pytest

from helpers import KEPT, write
from mldoctor import Benchmark, Experiment, Finding, PreloadLibrary, Probe, Remedy, check
from mldoctor.cli.fix import script
from mldoctor.commands.diagnose import examine
from mldoctor.model.options import Options
from mldoctor.registry import Registry
from mldoctor.report.reader import parse
from mldoctor.report.redact import redacted

pytestmark = [
    pytest.mark.usefixtures("quiet"),
    pytest.mark.skipif(
        sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc"
    ),
]

TARGET = """
import ctypes, time

now = [0.0]
time.perf_counter = lambda: now[0]
process = ctypes.CDLL(None)

def probe():
    return {}

def work(size):
    def run():
        now[0] += 0.012 / getattr(process, "toy_gain", lambda: 1)()
        return getattr(process, "toy_result", lambda: 1)()
    return run, 1
"""
FASTER = "int toy_gain(void) { return 3; }"
ASK = f"{sys.executable} -c 'import ctypes; print(ctypes.CDLL(None).toy_gain())'"


@pytest.fixture
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("LD_PRELOAD", raising=False)
    return folder


@pytest.fixture
def examined(tmp_path, home):
    def go(source=FASTER, python=sys.executable, **options):
        @check("toy.slow", probes=["toy"])
        def slow(facts):
            library = PreloadLibrary("libtoy.so", source)
            remedy = Remedy("Preload it.", preload=library, alternative=("install other",))
            workaround = Finding("note", "Slow.", (), remedy, Experiment(("toy.work",)))
            install = Experiment(("toy.work",), method="yardstick")
            yield Finding("note", "Slow.", (), Remedy("Install."), install, workaround=workaround)

        plugin = types.ModuleType("toy")
        path = write(tmp_path, {"toy.py": TARGET}) / "toy.py"
        plugin.probe = Probe("toy", path, benchmarks=(Benchmark("work", "toy work"),))
        plugin.check = slow
        registry = Registry()
        registry.probes = {"python": Probe("python", registry.probes["python"].path)}
        registry.add(plugin)
        return examine(Options(python=str(python), keep=KEPT, **options), registry)

    return go


def paste(report, shell):
    """The output of the printed commands, and then of a program that shows their effect."""
    fix = re.search(r"(?s)Fix: .*?\n\n", redacted(report).render("text"))[0]
    lines = [*re.findall(r"(?m)^    (.*)", fix), ASK, 'echo "$LD_PRELOAD"']
    done = subprocess.run([*shell, "-c", "\n".join(lines)], capture_output=True, text=True)
    assert not done.stderr
    return done.stdout.split()


def test_a_confirmed_preload_works_when_pasted_and_keeps_what_was_preloaded(
    examined, home, monkeypatch
):
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
    report = examined()
    (finding,) = report.findings
    assert (finding.severity, finding.trial.speedup, finding.trial.same_result) == (
        "warning",
        3,
        True,
    )
    assert not list(home.iterdir())
    assert finding.remedy.set == {"LD_PRELOAD": f"libm.so.6:{home}/.local/lib/libtoy.so"}
    assert paste(report, ["sh"]) == ["3", finding.remedy.set["LD_PRELOAD"]]
    assert parse(report.render("json")).findings[0].remedy.preload == finding.remedy.preload

    lines = list(script(report, "sh"))
    assert all(line.startswith("#") for line in lines)
    assert lines[-4:] == ["# # install other", *(f"# {line}" for line in finding.remedy.commands)]


def test_the_commands_work_in_fish(examined, real):
    assert paste(examined(), [real("shells") / "bin/fish", "-N"])[0] == "3"


def assert_not_advised(report, why):
    (finding,) = report.findings
    assert (finding.severity, finding.remedy.text) == ("note", "Install.")
    assert why in " ".join(finding.evidence)
    assert "LD_PRELOAD" not in report.render("text")


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (FASTER + " int toy_result(void) { return 2; }", "is ruled out: the result is different"),
        ("int toy_gain(void) { __builtin_trap(); }", "is ruled out: with the fix, it failed"),
        ("not C", "was not tried: cc could not build libtoy.so"),
    ],
)
def test_a_broken_preload_gives_way_to_the_other_remedy(examined, source, why):
    assert_not_advised(examined(source), why)


@pytest.mark.parametrize(
    ("variable", "why"), [("PATH", "needs a C compiler"), ("HOME", "set HOME to a writable folder")]
)
def test_what_is_missing_is_named(examined, monkeypatch, tmp_path, variable, why):
    monkeypatch.setenv(variable, str(tmp_path / "missing"))
    assert_not_advised(examined(), why)


def test_a_preload_that_is_not_loaded_is_not_ruled_out(examined, tmp_path):
    wrapper = f'#!/bin/sh\nunset LD_PRELOAD\nexec {sys.executable} "$@"\n'
    os.chmod(python := write(tmp_path, {"python": wrapper}) / "python", 0o755)
    assert_not_advised(examined(python=python), "did not load libtoy.so")


def test_a_preload_that_gains_nothing_is_not_advised(examined):
    (finding,) = examined("int unrelated;").findings
    assert (finding.trial.verdict, finding.remedy) == ("ruled_out", None)


def test_an_untried_preload_is_not_advised_and_is_no_change_to_apply(examined):
    (finding,) = examined(mode="quick").findings
    assert (finding.remedy.text, finding.changes) == ("Install.", ())
