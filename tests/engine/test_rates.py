"""How benchmarks are timed, and the one rate that each has in a report."""

import os
import re

import pytest
from msgspec.structs import replace

from helpers import measurement, registry
from mldoctor import Experiment, Finding
from mldoctor.diagnosis.rates import with_one_rate_each
from mldoctor.errors import OutOfTime, WorkerError
from mldoctor.gather import suite
from mldoctor.gather.on_demand import without_blas
from mldoctor.gather.reference import Reference
from mldoctor.model.findings import Trial
from mldoctor.model.report import Report
from mldoctor.model.target import ProbeResult
from mldoctor.report.speeds import normal_or_slow
from mldoctor.testing import make_facts
from mldoctor_worker import serve

NUMPY, TORCH, EXP = "numpy.matmul-float32", "torch.matmul", "numpy.exp"


def tried(as_is, gain, pairs=20, size=1, copies=1, **more):
    figures = {
        "as_is": as_is,
        "with_remedy": as_is * gain,
        "rates": ((as_is, as_is * gain),) * pairs,
    }
    trial = Trial("confirmed", NUMPY, gain, gain, gain, unit="GFLOP/s", size=size, pairs=pairs)
    experiment = Experiment((NUMPY,), copies=copies)
    return Finding(
        "warning", "Slow.", experiment=experiment, trial=replace(trial, **figures, **more)
    )


def report_of(benchmarks, *findings):
    return Report("0", "default", make_facts(benchmarks=benchmarks), (), findings)


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_a_benchmark_that_was_timed_three_times_has_one_rate(form):
    first = measurement(NUMPY, 87, threads=2, scaling={1: 50, 2: 87})
    report = with_one_rate_each(report_of([first], tried(101, 3, pairs=6), tried(114, 2)))
    assert set(re.findall(r"([\d.]+) GFLOP/s", report.render(form))) - {"50.0"} == {
        "114",
        "228",
        "342",
    }
    assert report.facts.benchmarks[0].scaling == {1: 50, 2: 114}


@pytest.mark.parametrize("other", [{"copies": 4}, {"given": ("threads.too-few",)}])
def test_a_trial_under_other_conditions_keeps_its_own_rate(other):
    report = report_of([measurement(NUMPY, 87)], tried(300, 2, **other))
    assert with_one_rate_each(report) == report


def test_a_rate_stays_with_its_size():
    report = with_one_rate_each(report_of([measurement(NUMPY, 87)], tried(114, 2, size=2)))
    (retimed,) = report.facts.benchmarks
    assert (retimed.size, retimed.rate, retimed.ladder) == (2, 114, {1: 87})


@pytest.mark.parametrize(
    ("own", "peer", "said"),
    [
        ({}, 114, "normal"),
        ({}, 210, "slow: the same work also ran 2.1× faster"),
        ({"scaling": {1: 250, 2: 100}}, 100, "slow: the same work also ran 2.5× faster"),
        ({"low": 60}, 100, "normal (speed varied 1.7× in this run)"),
        (
            {"high": 220},
            100,
            "slow: the same work also ran 2.2× faster (speed varied 2.2× in this run)",
        ),
    ],
)
def test_normal_needs_half_of_the_best_rate_that_the_run_saw(own, peer, said):
    report = report_of(
        [
            measurement(NUMPY, 100, expected=130, **own),
            measurement(TORCH, peer, expected=130),
            measurement("torch.conv", 900, expected=70),
        ]
    )
    assert normal_or_slow(report.facts.benchmarks[0], report) == said


def test_only_the_same_work_in_other_libraries_is_grouped():
    wanted = [registry().benchmark(id) for id in (NUMPY, "numpy.matmul-float64", EXP, TORCH)]
    assert suite.in_groups(wanted, True) == [[wanted[0], wanted[3]], [wanted[1]], [wanted[2]]]
    assert suite.in_groups(wanted, False) == [[each] for each in wanted]


def measured_together(monkeypatch, rate_of, short=1):
    """Measure two libraries, on a machine whose bursts give `rate_of(benchmark, bursts so far)`."""
    bursts = []

    def burst(workload, turn, seconds):
        bursts.append(workload.id)
        return rate_of(workload.id, len(bursts)) * (short if seconds < suite.BURST_S else 1)

    class Target:
        pool = worker = None
        result = ProbeResult("a", "A")

        def unchanged(self, probe):
            return self

    monkeypatch.setattr(suite.BenchmarkWorkload, "prepare", lambda workload: workload)
    monkeypatch.setattr(suite.BenchmarkWorkload, "measure", burst)
    machine, group = make_facts().machine, [registry().benchmark(id) for id in (NUMPY, TORCH)]
    reference = Reference(clock_ghz=3, peaks={1: 150}, measured=True)
    return suite.measure(Target(), machine.limits, group, reference, deep=False)


def test_equal_libraries_measure_equal_on_a_machine_that_slows_down(monkeypatch):
    found = measured_together(monkeypatch, lambda _, so_far: 170 if so_far <= 4 else 90)
    assert [(m.rate, m.low) for m in found.values()] == [(170, 90), (170, 90)]


def test_a_rate_that_looks_slow_in_short_bursts_is_timed_again(monkeypatch):
    found = measured_together(monkeypatch, lambda *_: 100, short=0.05)
    assert [m.rate for m in found.values()] == [100, 100]


@pytest.mark.parametrize("error", [WorkerError("it crashed"), OutOfTime()])
def test_a_failure_costs_no_other_library_its_rate(monkeypatch, error):
    def rate_of(benchmark, so_far):
        if so_far > 1 and (benchmark == TORCH or isinstance(error, OutOfTime)):
            raise error
        return 100

    found = measured_together(monkeypatch, rate_of)
    assert (found[NUMPY].rate, found[TORCH]) == (100, error)


def test_a_blas_that_is_timed_is_left_as_it_is():
    idle = without_blas(registry().probes.values())
    assert {"pandas", "tensorflow", "xgboost"} <= idle
    assert idle.isdisjoint({"numpy", "scipy", "torch", "pytensor"})


@pytest.mark.parametrize(("users", "during"), [(None, "4"), ("20", "20")])
def test_the_setting_against_spinning_lasts_only_for_the_import(monkeypatch, users, during):
    monkeypatch.setattr(os, "environ", {serve.OPENBLAS_SPIN: users} if users else {})
    with serve._without_spinning():
        assert os.environ[serve.OPENBLAS_SPIN] == during
    assert os.environ.get(serve.OPENBLAS_SPIN) == users
