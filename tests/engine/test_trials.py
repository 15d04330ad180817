"""Real workers and real trials, on a benchmark whose clock is simulated, so that no test is timed."""

import os
import types

import pytest
from msgspec.structs import replace

from helpers import KEPT, write
from mldoctor import Benchmark, Experiment, Finding, Probe, Remedy, check
from mldoctor.commands.diagnose import examine
from mldoctor.diagnosis.weigh import with_trial
from mldoctor.experiments import prove
from mldoctor.experiments.benchmark_trials import BenchmarkTrials
from mldoctor.experiments.shared_cores import despite_shared_cores
from mldoctor.model.findings import Trial
from mldoctor.model.options import Options
from mldoctor.registry import Registry
from mldoctor_checks.system import speed

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quiet")]

TARGET = """
import os, time

now = [0.0]
time.perf_counter = lambda: now[0]

if "LC_TOY_PICKY" in os.environ:
    os.environ["TOY_NEEDED"]

def on(name):
    return "TOY_" + name in os.environ

def probe():
    return {"slow": on("SLOW") or os.path.exists(__file__ + ".stuck")}

def work(size):
    if on("GUARD_CRASH") != bool(os.environ.get("LC_TOY_FRAGILE")):
        os._exit(9)
    cost = 1.0
    cost *= 4 if probe()["slow"] else 1
    cost *= 4 if os.environ.get("LC_TOY_SLOWED_BY", "") in os.environ else 1
    cost *= 2 if on("LEFT") or on("RIGHT") else 1
    cost *= 1.4 if on("MILD") or on("MILD_TOO") else 1
    cost *= 1.16 if on("SLIGHT") else 1
    def run():
        now[0] += cost * 0.004 * (1 + 0.3 * on("NOISY") * (int(now[0] * 7) % 2))
        return 2.0 if on("GUARD_WRONG") else 1.0
    return run, 1
"""


@pytest.fixture
def examined(bare, tmp_path, monkeypatch):
    """Examine with a check that blames each TOY_ variable that `blame` names."""
    monkeypatch.setattr("mldoctor.experiments.benchmark_trials.ESTABLISHED_S", 0)
    path = write(tmp_path, {"toy.py": TARGET}) / "toy.py"

    def go(variables, blame=None, expects=None, threaded=False, sweep=False, **options):
        for name in variables:
            monkeypatch.setenv(name if name.startswith("LC_") else f"TOY_{name}", "1")

        @check("toy.variable", probes=["toy"])
        def blames(facts):
            for name in variables if blame is None else blame:
                if f"TOY_{name}" in facts.variables or (
                    name == "SLOW" and facts.probe("toy").values["slow"]
                ):
                    remedy = Remedy("Remove it.", unset=(f"TOY_{name}",))
                    yield Finding(
                        "warning", name, remedy=remedy, experiment=Experiment(("toy.work",))
                    )

        plugin = types.ModuleType("toy")
        work = Benchmark("work", "toy work", threaded=threaded, sweep=sweep, per_cycle=expects)
        plugin.probe = Probe("toy", path, benchmarks=(work,), variables=("TOY_",))
        plugin.check = blames
        registry = Registry()
        registry.probes = {"python": Probe("python", registry.probes["python"].path)}
        for each in (plugin, speed):
            registry.add(each)
        keep = (*KEPT, *options.pop("keep", ()))
        return examine(Options(python=str(bare.python), keep=keep, **options), registry)

    return go


def outcome(report):
    return [(each.summary, each.severity, each.trial.verdict) for each in report.findings]


def test_a_real_cause_is_confirmed_and_folklore_ruled_out(examined):
    report = examined(["HARMLESS", "SLOW"])
    assert outcome(report) == [("SLOW", "warning", "confirmed"), ("HARMLESS", "note", "ruled_out")]
    trial = report.findings[0].trial
    assert (trial.speedup, trial.low, trial.high, trial.same_result) == (4, 4, 4, True)
    assert [round(after / before, 2) for before, after in trial.rates] == [4] * trial.pairs
    assert report.combined is None


@pytest.mark.parametrize(
    ("variables", "why"),
    [(["GUARD_WRONG"], "result is different"), (["GUARD_CRASH", "LC_TOY_FRAGILE"], "status 9")],
)
def test_a_remedy_that_breaks_the_work_is_unsafe(examined, variables, why):
    report = examined(variables, skip=("speed",))
    assert outcome(report) == [(variables[0], "note", "unsafe")]
    assert why in report.findings[0].trial.reason


def test_a_small_noisy_gain_is_inconclusive(examined, monkeypatch):
    monkeypatch.setenv("TOY_NOISY", "1")
    (finding,) = examined(["SLIGHT"], skip=("speed",)).findings
    assert finding.trial.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("options", "severity", "why"),
    [({"keep": ["TOY_SLOW"]}, "note", "--keep"), ({"mode": "quick"}, "warning", "--quick")],
)
def test_what_is_not_tried_is_untested(examined, options, severity, why):
    report = examined(["SLOW"], **options)
    assert outcome(report) == [("SLOW", severity, "untested")]
    assert why in report.findings[0].trial.reason


def test_start_up_code_that_sets_it_again_is_named(examined, bare):
    write(bare.site, {"sitecustomize.py": "import os; os.environ['TOY_SLOW'] = '1'"})
    (finding,) = examined([], blame=["SLOW"]).findings
    assert (finding.severity, finding.trial.verdict, finding.trial.speedup) == (
        "warning",
        "untested",
        4,
    )
    assert "sitecustomize.py" in finding.trial.reason


def test_a_remedy_that_start_up_code_undoes_can_still_be_unsafe(examined, bare, monkeypatch):
    monkeypatch.setenv("LC_TOY_FRAGILE", "1")
    write(bare.site, {"sitecustomize.py": "import os; os.environ['TOY_GUARD_CRASH'] = '1'"})
    assert outcome(examined([], blame=["GUARD_CRASH"], skip=("speed",))) == [
        ("GUARD_CRASH", "note", "unsafe")
    ]


def test_a_remedy_that_changes_nothing_rules_nothing_out(examined, tmp_path):
    write(tmp_path, {"toy.py.stuck": ""})
    report = examined(["SLOW"])
    assert outcome(report) == [("SLOW", "warning", "untested")]
    assert "had no effect" in report.findings[0].trial.reason
    assert report.findings[0].remedy.text.startswith("First remove the code")


def test_faults_that_hide_each_other_are_found_together(examined):
    report = examined(["LEFT", "RIGHT", "HARMLESS"])
    assert [each[1:] for each in outcome(report)] == [("warning", "confirmed")] * 2 + [
        ("note", "ruled_out")
    ]
    assert report.combined.speedup == 2  # measured; the product of the two would be 4


def test_unknown_variables_are_found_by_bisection(examined):
    report = examined(["A", "LEFT", "M", "RIGHT", "Z"], blame=[])
    (finding,) = report.findings
    assert (finding.id, finding.trial.verdict) == ("speed.unknown-variable", "confirmed")
    assert finding.remedy.unset == ("TOY_LEFT", "TOY_RIGHT")


def test_the_search_keeps_what_the_target_needs_to_start(examined):
    (finding,) = examined(["LC_TOY_PICKY", "NEEDED", "SLOW"], blame=[]).findings
    assert finding.remedy.unset == ("TOY_SLOW",)


def test_the_search_spares_kept_variables(examined):
    report = examined(["SLOW", "A"], blame=[], keep=["TOY_SLOW"])
    assert report.findings == ()


@pytest.mark.parametrize(
    ("name", "blamed"),
    [
        ("CUDA_VISIBLE_DEVICES", False),
        ("SLURM_NTASKS", False),
        ("LOCAL_RANK", False),
        ("SITE_MODE", True),
    ],
)
def test_the_search_spares_devices_and_schedulers(examined, monkeypatch, name, blamed):
    monkeypatch.setenv(name, "0")
    monkeypatch.setenv("LC_TOY_SLOWED_BY", name)
    findings = examined(["A"], blame=[]).findings
    assert [each.remedy.unset for each in findings] == ([(name,)] if blamed else [])


def ids(report):
    return [(each.id, each.severity) for each in report.findings]


def test_a_slow_benchmark_is_never_called_healthy_and_folds_into_its_cause(examined):
    assert ids(examined([], expects=1)) == [("speed.unexplained", "warning")]
    assert ids(examined(["SLOW"], expects=1)) == [("toy.variable", "warning")]


@pytest.mark.parametrize("aside", [{"skip": ("toy",)}, {"keep": ["TOY_SLOW"]}])
def test_a_gap_whose_cause_is_set_aside_stays_in_sight_as_a_note(examined, aside):
    report = examined(["SLOW"], expects=1, **aside)
    gap = next(each for each in report.findings if each.id == "speed.unexplained")
    assert (gap.severity, gap.evidence[-1]) == ("note", "The cause may be toy.variable.")
    assert not report.failing("warning") and "✓" not in report.render()


@pytest.mark.parametrize(
    ("facts_say", "low", "median", "high", "severity"),
    [
        ("note", 1.1, 1.49, 1.6, "note"),
        ("note", 1.29, 1.35, 1.4, "note"),
        ("note", 1.3, 1.35, 1.4, "warning"),
        ("warning", 1.11, 1.14, 1.4, "warning"),
        ("warning", 1.11, 1.14, 1.29, "note"),
    ],
)
def test_the_interval_crosses_a_threshold_and_the_median_does_not(
    facts_say, low, median, high, severity
):
    finding = Finding(facts_say, "", experiment=Experiment(("a.b",), at_least=1.3))
    trial = Trial("untested", "a.b", median, low, high, pairs=20)
    assert with_trial(finding, trial).severity == severity


def test_a_busy_machine_gets_no_verdict_and_keeps_its_findings(examined, monkeypatch):
    monkeypatch.setattr("mldoctor.machine.load.LOST_CPUS", -os.cpu_count() * 9)
    monkeypatch.setattr("mldoctor.machine.load.LOST_CPU_SHARE", -os.cpu_count() * 9)
    report = examined(["SLOW"], expects=1)
    assert outcome(report) == [("SLOW", "warning", "untested")]
    assert "too busy" in report.facts.untimed


def test_a_yardstick_is_measured_again_with_another_fault_mended(monkeypatch):
    def yardstick(trials, benchmark, given):
        gain = 1.05 if given == threads.changes else 2
        return Trial("untested", benchmark, gain, gain, gain)

    untried = Finding("note", "MKL", experiment=Experiment(("torch.matmul",), method="yardstick"))
    inflated = with_trial(untried, Trial("untested", "torch.matmul", 2, 2, 2))
    threads = Finding(
        "warning", "", (), Remedy("", unset=("MKL_NUM_THREADS",)), Experiment(()), id="few"
    )
    others = [with_trial(threads, Trial("confirmed", "torch.conv", 2, 2, 2))]
    monkeypatch.setattr(prove, "against_yardstick", yardstick)
    fair = prove._without_other_faults(
        inflated, untried, others, types.SimpleNamespace(registry=Registry())
    )
    assert (inflated.severity, fair.severity, fair.trial.given) == ("warning", "note", ("few",))


@pytest.mark.parametrize(("shared", "verdict"), [(True, "inconclusive"), (False, "ruled_out")])
def test_threads_are_not_ruled_out_while_the_cpus_share_a_core(
    examined, monkeypatch, shared, verdict
):
    monkeypatch.setattr("mldoctor.experiments.benchmark_trials.ESTABLISHED_S", 1e-9)
    monkeypatch.setattr(
        "mldoctor.experiments.benchmark_trials.BenchmarkTrials.cores_are_shared", lambda *_: shared
    )
    monkeypatch.setattr("mldoctor.workloads.benchmark.BenchmarkWorkload.throttled", False)
    (finding,) = examined(["HARMLESS"], threaded=True).findings
    assert (finding.trial.verdict, finding.severity) == (verdict, "warning" if shared else "note")


@pytest.mark.parametrize(("shared", "verdict"), [(True, "inconclusive"), (False, "ruled_out")])
def test_two_limits_are_not_ruled_out_together_while_the_cpus_share_a_core(
    examined, monkeypatch, shared, verdict
):
    monkeypatch.setattr("mldoctor.experiments.benchmark_trials.ESTABLISHED_S", 1e-9)
    # Either limit alone leaves one core, which cannot be shared.
    monkeypatch.setattr(
        "mldoctor.experiments.benchmark_trials.BenchmarkTrials.cores_are_shared",
        lambda _, changes: shared and len(changes) == 2,
    )
    monkeypatch.setattr("mldoctor.workloads.benchmark.BenchmarkWorkload.throttled", False)
    report = examined(["ONE_THREAD", "ONE_CPU"], threaded=True)
    assert [each[1:] for each in outcome(report)] == [
        ("warning" if shared else "note", verdict)
    ] * 2


def test_a_hidden_fault_whose_part_is_unclear_stays_a_warning(examined, monkeypatch):
    apply = BenchmarkTrials.apply

    def unclear_for_one(self, benchmark, changes, given=(), **options):
        trial = apply(self, benchmark, changes, given, **options)
        is_unclear = [change.name for change in given] == ["TOY_LEFT"]
        return replace(trial, verdict="inconclusive") if is_unclear else trial

    monkeypatch.setattr(BenchmarkTrials, "apply", unclear_for_one)
    report = examined(["LEFT", "RIGHT"])
    assert sorted(each[1:] for each in outcome(report)) == [
        ("warning", "confirmed"),
        ("warning", "inconclusive"),
    ]


@pytest.mark.parametrize(
    ("gains", "shared", "verdict"),
    [
        ([1.9], [], "confirmed"),
        ([1, 1.9], [False], "confirmed"),  # the cores parted just as the first trial ended
        ([1, 1], [False, False], "ruled_out"),
        ([1, 1, 1], [True, False, False], "ruled_out"),
        ([1, 1, 1], [False, True, False], "inconclusive"),
    ],
)
def test_threads_are_ruled_out_only_between_two_looks_at_separate_cores(gains, shared, verdict):
    trials = (Trial("confirmed" if g > 1 else "ruled_out", "toy.work", g, g, g) for g in gains)
    assert despite_shared_cores(trials.__next__, iter(shared).__next__).verdict == verdict


@pytest.mark.parametrize(
    ("variables", "blamed"), [(["MILD"], [("TOY_MILD",)]), (["MILD", "MILD_TOO"], [])]
)
def test_a_small_gain_is_blamed_on_one_unknown_variable_or_on_none(examined, variables, blamed):
    assert [each.remedy.unset for each in examined(variables, blame=[]).findings] == blamed


RESIZABLE = """
threads = [64]
toy_probe, toy_work = probe, work

def probe():
    return {**toy_probe(), "pool": {"kind": "toy", "threads": threads[0]}}

def set_threads(count):
    if count == 64 and on("STAYS_SMALL"):
        raise RuntimeError("the pool cannot grow")
    threads[0] = count

def work(size):
    run, amount = toy_work(size)
    def run_on_pool():
        if threads[0] < 64:
            now[0] += 0.012
            if on("FAILS_WHEN_SMALL") and not os.path.exists(__file__ + ".failed"):
                open(__file__ + ".failed", "w").close()
                raise RuntimeError("too few threads")
        return run()
    return run_on_pool, amount
"""


@pytest.mark.parametrize("fault", ["STAYS_SMALL", "FAILS_WHEN_SMALL"])
def test_a_sweep_that_fails_does_not_slow_a_later_trial(examined, tmp_path, fault):
    write(tmp_path, {"toy.py": TARGET + RESIZABLE})
    report = examined(
        ["HARMLESS", fault], blame=["HARMLESS"], threaded=True, sweep=True, skip=("speed",)
    )
    assert outcome(report) == [("HARMLESS", "note", "ruled_out")]
    assert "toy.work" in [measured.id for measured in report.facts.benchmarks]
