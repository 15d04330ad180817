"""Which findings give way to which, on facts alone."""

import sys

import pytest

from helpers import library, measurement
from mldoctor import Finding
from mldoctor.engine.inquiry import Inquiry
from mldoctor.job.examine import in_order
from mldoctor.machine.load import LoadMeter
from mldoctor.measure.experiments import Bench
from mldoctor.model.job import Job, Usage
from mldoctor.registry import Registry
from mldoctor.target.crew import Crew
from mldoctor.target.lab import Lab
from mldoctor.testing import make_facts

REGISTRY = Registry.installed()
HALF_A_CPU = {"limits": {"quota_cpus": 0.5}}


def severities(**changes):
    facts = make_facts(**changes)
    bench = Bench(
        Lab(Crew(0), sys.executable), REGISTRY, facts, LoadMeter(facts.machine.limits, list)
    )
    inquiry = Inquiry(bench, lambda step: None, {})
    inquiry.run(REGISTRY.select())
    return {each.id: each.severity for each in inquiry.findings}


@pytest.mark.parametrize(
    ("note", "machine"),
    [
        ("machine.power", {"power": {"on_battery": True}}),
        (
            "machine.steal",
            {"load": {"type": "Load", "other_cpus": 0, "steal_share": 0.25, "spoilers": ["steal"]}},
        ),
    ],
)
def test_a_note_never_hides_a_warning(note, machine):
    found = severities(machine={**HALF_A_CPU, **machine})
    assert found == {note: "note", "machine.cpu-quota": "warning"}


def test_a_measured_gap_does_not_vanish_into_a_note():
    slow = measurement("numpy.matmul-float32", 10, expected=100, basis="measured peak")
    found = severities(
        variables={"OMP_NUM_THREADS": "1", "RAY_RAYLET_PID": "set"},
        probes={"numpy": library(threads=1)},
        benchmarks=[slow],
    )
    assert found == {"threads.too-few": "note", "speed.unexplained": "note"}


@pytest.mark.parametrize(
    ("check", "severity"),
    [
        ("blas.unoptimised", "note"),
        ("settings.instructions", "note"),
        ("settings.debugging", "warning"),
        ("settings.jit", "warning"),
        ("settings.gpu", "warning"),
    ],
)
def test_a_job_that_keeps_its_gpu_busy_is_spared_only_warnings_about_the_cpu(check, severity):
    job = Job("python", 60, steady=Usage(0, 60, 1, gpu_share=0.99), on_gpu=True)
    findings = [Finding("note", "", id="job.compute-bound"), Finding("warning", "", id=check)]
    ordered = {each.id: each.severity for each in in_order(findings, REGISTRY.checks, job)}
    assert ordered[check] == severity
