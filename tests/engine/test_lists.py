"""The search takes only the guilty entry out of a list, and spares what a job may need."""

import os
import types

import pytest

from helpers import KEPT, write
from mldoctor import Benchmark, Probe
from mldoctor.cli.fix import script
from mldoctor.commands.diagnose import examine
from mldoctor.environments.lists import without_entries
from mldoctor.model.environment import SetVariable, UnsetVariable
from mldoctor.model.options import Options
from mldoctor.registry import Registry
from mldoctor_checks.system import speed

# Its clock is simulated, so that no test is timed.
PROBE = """
import os, time
import toy

now = [0.0]
time.perf_counter = lambda: now[0]

def probe():
    return {}

def work(size):
    is_slow = toy.SLOW or "--slow" in os.getenv("XLA_FLAGS", "") or "JAX_ENABLE_X64" in os.environ
    def run():
        now[0] += 0.016 if is_slow else 0.004
        return 1.0
    return run, 1
"""


@pytest.fixture
def searched(bare, tmp_path, monkeypatch, quiet):
    """The report of a search, and the live lines of `mldoctor fix`."""
    write(bare.site, {"toy.py": "SLOW = False"})
    write(tmp_path, {"probe.py": PROBE, "old/toy/__init__.py": "SLOW = True", "src/project.py": ""})

    def go(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        plugin, registry = types.ModuleType("plugin"), Registry()
        work = Benchmark("work", "toy work")
        plugin.probe = Probe(
            "toy",
            tmp_path / "probe.py",
            module="toy",
            benchmarks=(work,),
            variables=("PYTHONPATH", "XLA_", "JAX_"),
        )
        registry.probes = {"python": Probe("python", registry.probes["python"].path)}
        plugin.check = speed.unknown_variable
        registry.add(plugin)
        report = examine(Options(python=str(bare.python), keep=KEPT), registry)
        return report, [line for line in script(report, "sh") if not line.startswith("#")]

    return go


def test_the_other_folders_of_a_path_stay(searched, tmp_path):
    src, old, more = (str(tmp_path / name) for name in ("src", "old", "more"))
    report, live = searched(PYTHONPATH=os.pathsep.join([src, old, more]))
    (finding,) = report.findings
    assert finding.changes == (SetVariable("PYTHONPATH", os.pathsep.join([src, more])),)
    assert len(live) == 1 and live[0].startswith("export PYTHONPATH=")


def test_a_guilty_folder_that_holds_other_code_stays_too(searched, tmp_path):
    write(tmp_path, {"old/project/models.py": ""})
    report, live = searched(PYTHONPATH=str(tmp_path / "old"))
    (finding,) = report.findings
    assert (finding.severity, finding.changes, live) == ("warning", (), [])
    assert "old" in finding.remedy.text and "“project”" in finding.remedy.text


def test_the_other_flags_stay(searched):
    assert searched(XLA_FLAGS="--a=1 --slow --b")[1] == ["export XLA_FLAGS='--a=1 --b'"]


def test_a_variable_that_holds_precision_stays(searched):
    assert searched(JAX_ENABLE_X64="1")[1] == []


@pytest.mark.parametrize(
    ("name", "value", "rest"),
    [
        ("LD_PRELOAD", "a.so x b.so", f"a.so{os.pathsep}b.so"),
        ("THEANO_FLAGS", "gcc.cxxflags='-a,-b',x", "gcc.cxxflags='-a,-b'"),
        ("PYTHONPATH", f"x{os.pathsep}", "."),
        ("LD_LIBRARY_PATH", f"x{os.pathsep}x", None),
    ],
)
def test_each_list_is_split_as_its_owner_splits_it(name, value, rest):
    expected = SetVariable(name, rest) if rest else UnsetVariable(name)
    assert without_entries(name, value, ["x"]) == expected
