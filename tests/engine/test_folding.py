"""Which findings give way to which, on facts alone."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from helpers import judged, library, measurement, registry
from mldoctor import Experiment, Finding, Remedy
from mldoctor.diagnosis.evaluate import evaluate, triable_benchmarks
from mldoctor.diagnosis.resolve import resolve
from mldoctor.experiments.combine import combine
from mldoctor.model.environment import unsetting
from mldoctor.model.findings import Trial
from mldoctor.model.job import Job, Usage
from mldoctor.model.options import Options
from mldoctor.testing import make_facts

HALF_A_CPU = {"limits": {"quota_cpus": 0.5}}


def severities(**changes):
    return {each.id: each.severity for each in judged(make_facts(**changes)).findings}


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
    assert of_job(job, findings)[check] == severity


def of_job(job, findings):
    evaluation = evaluate(
        replace(make_facts(), job=job), registry(), registry().selection(Options())
    )
    report = resolve(replace(evaluation, causes=tuple(findings), symptoms=()), mode="watch")
    return {each.id: each.severity for each in report.findings}


@pytest.mark.parametrize(
    ("observed", "severity"), [("job.gil", "note"), ("job.unexplained", "warning")]
)
def test_what_is_observed_of_a_job_supersedes_what_its_settings_suggest(observed, severity):
    findings = [Finding("warning", "", id="threads.too-few"), Finding("note", "", id=observed)]
    assert of_job(Job("python", 60), findings)["threads.too-few"] == severity


@pytest.mark.parametrize(
    ("experiment", "triable"),
    [
        (Experiment(("torch.launches", "torch.conv")), ["torch.conv"]),
        (Experiment(("torch.conv", "jax.loop")), ["torch.conv"]),
        (Experiment(("torch.conv", "jax.loop"), method="rewrite"), []),
    ],
)
def test_no_trial_uses_a_gpu_that_is_not_free_or_half_of_a_rewrite(experiment, triable):
    facts = make_facts(probes={"torch": {}}, device_untimed="someone else is using the GPU")
    assert (
        triable_benchmarks(Finding("note", "", experiment=experiment), facts, registry()) == triable
    )


def test_one_noisy_trial_does_not_drop_a_fault_that_another_hides():
    def ruled_out(name):
        remedy, trial = Remedy("", unset=(name,)), Trial("ruled_out", "numpy.exp", 1, 1, 1)
        return Finding("note", "", (), remedy, Experiment(("numpy.exp",)), id=name, trial=trial)

    noisy = [unsetting("A")]

    def apply(benchmark, changes, given, patiently):
        if given in noisy:
            noisy.remove(given)
            return Trial("inconclusive", benchmark, 1.5, 1, 2)
        return Trial("confirmed", benchmark, 2, 2, 2)

    facts = make_facts(probes={"numpy": {}})
    trials = SimpleNamespace(apply=apply, facts=facts, registry=registry())
    findings, together = combine([ruled_out("A"), ruled_out("B")], (), trials)
    assert [each.severity for each in findings] == ["warning"] * 2 and together.given == ("A", "B")
