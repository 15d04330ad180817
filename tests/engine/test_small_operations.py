"""A fix for a large product is tried on small operations too. The benchmarks' clock is simulated."""

import types

import pytest

from helpers import KEPT, write
from mldoctor import Benchmark, Experiment, Finding, Probe, Remedy, check
from mldoctor.cli.fix import script
from mldoctor.commands.diagnose import examine
from mldoctor.diagnosis.weigh import accounts_for
from mldoctor.experiments.policy import Policy
from mldoctor.model.options import Options
from mldoctor.registry import Registry

pytestmark = pytest.mark.usefixtures("quiet")

TARGET = """
import os, time

now = [0.0]
time.perf_counter = lambda: now[0]

def probe():
    return {{}}

def costing(gain, is_wrong=False):
    is_on = "TOY_SETTING" in os.environ
    def run():
        now[0] += 0.004 * (gain if is_on else 1)
        return 1 + (is_wrong and is_on)
    return run, 1

large = lambda size: costing({large})
small = lambda size: costing({small}, {is_wrong})
"""


@check("toy.setting", probes=["toy"])
def setting(facts):
    if "TOY_SETTING" in facts.variables:
        remedy = Remedy("Remove it.", unset=("TOY_SETTING",))
        yield Finding("note", "It is set.", remedy=remedy, experiment=Experiment(("toy.large",)))


@pytest.fixture
def examined(tmp_path, monkeypatch):
    def go(large, small, is_wrong=False):
        monkeypatch.setenv("TOY_SETTING", "1")
        write(tmp_path, {"toy.py": TARGET.format(large=large, small=small, is_wrong=is_wrong)})
        benchmarks = (
            Benchmark("large", "large work", kind="matmul"),
            Benchmark("small", "small work", kind="small", trials_only=True),
        )
        plugin = types.ModuleType("toy")
        plugin.probe = Probe("toy", tmp_path / "toy.py", benchmarks=benchmarks, variables=("TOY_",))
        plugin.check = setting
        registry = Registry()
        registry.probes = {"python": Probe("python", registry.probes["python"].path)}
        registry.add(plugin)
        return examine(Options(keep=KEPT), registry)

    return go


def test_small_operations_alone_confirm_a_fault(examined):
    (finding,) = examined(large=1, small=2).findings
    trial = finding.trial
    assert (finding.severity, trial.verdict, trial.benchmark) == (
        "warning",
        "confirmed",
        "toy.small",
    )
    assert "no clear difference to large work" in finding.evidence[0]
    assert not accounts_for(finding, "toy.large")


@pytest.mark.parametrize(("large", "small", "slower"), [(2, 0.5, "small"), (0.5, 2, "large")])
def test_a_fix_that_slows_the_other_workload_says_so(examined, large, small, slower):
    report = examined(large, small)
    assert report.findings[0].trial.speedup == 2
    for text in (report.render("text"), "\n".join(script(report, "sh"))):
        assert f"the fix makes {slower} work 2.0× slower" in text


def test_a_fix_that_helps_neither_is_ruled_out(examined):
    (finding,) = examined(large=1, small=1).findings
    assert (finding.severity, finding.trial.verdict, finding.evidence) == ("note", "ruled_out", ())


def test_a_changed_result_of_the_other_workload_rules_a_fix_out(examined):
    (finding,) = examined(large=2, small=2, is_wrong=True).findings
    assert (finding.severity, finding.trial.verdict) == ("note", "unsafe")


def test_only_a_trial_that_could_cancel_a_warning_must_be_long():
    patient = Policy(usual_pairs=6, most_pairs=40, least_s=3)
    assert patient.is_enough([2.0] * 20, seconds=1)
    assert not patient.is_enough([1.0] * 20, seconds=1)
