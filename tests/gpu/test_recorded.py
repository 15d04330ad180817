"""Today's checks, on reports from real GPU machines with 16 CPUs. Their paths were replaced."""

import pytest
from msgspec.structs import replace

import helpers
import mldoctor
from helpers import ROOT
from mldoctor.compare.differences import Trait, could_slow
from mldoctor.model.findings import Experiment, Finding, Trial
from mldoctor.model.report import Report
from mldoctor.report import speeds
from mldoctor.report.verdict import may_be_a_fault
from mldoctor.testing import make_facts


def recorded(name):
    return mldoctor.load(ROOT / f"tests/fixtures/recorded/{name}.json")


def judged(name, *only):
    report = helpers.judged(recorded(name).facts, *only)
    assert [each for each in report.checks if each.status == "failed"] == []
    return {each.id: each for each in report.findings}, {each.id: each for each in report.checks}


def test_a_healthy_machine_passes_every_link():
    findings, results = judged("h200-healthy")
    assert {each.severity for each in findings.values()} == {"note"}
    links = ("driver", "hidden", "throttled", "power-limit", "link", "mig", "shared")
    assert {results[f"gpu.{link}"].status for link in links} == {"passed"}


def test_pytorchs_backward_thread_is_not_taken_for_the_gil():
    findings, _ = judged("h200-starved-job", "job", "versions")
    assert list(findings) == ["job.gpu"]  # nor is SciPy spoken of, which the job did not load


def test_one_busy_process_is_named_and_accounts_for_every_stalled_pool():
    findings, _ = judged("h100-beside-another-job", "gpu", "threads", "speed")
    assert set(findings) == {"gpu.shared", "threads.best-count", "speed.unexplained"}
    # With no trial it is only a note, so the gaps stay in sight, and point to it.
    assert findings["speed.unexplained"].evidence[-1] == "The cause may be threads.best-count."
    assert "python (pid 1735)" in findings["threads.best-count"].summary
    assert findings["threads.best-count"].remedy.set == {"OMP_NUM_THREADS": "15"}


def test_the_report_shows_the_gpu():
    report = recorded("h200-healthy")
    assert "GPU float32 matrix product" in report.render("text")
    assert "under load 100% of its top clock, 58 °C, PCIe 5, 16 lanes" in report.render("markdown")


def alone(*findings):
    """A report with no other benchmark to compare with."""
    return Report("0", "default", make_facts(), (), findings)


def test_a_time_is_set_against_an_expected_time():
    measured = recorded("h200-healthy").facts.measurement("numpy.temporaries")
    shown = speeds.speed(replace(measured, rate=4000, low=4000, high=4000, expected=2000), alone())
    assert shown[1:] == ("0.250 ms per call", "normal")
    slow = speeds.speed(replace(measured, rate=200, expected=2000), alone())
    assert slow[1] == "5.00 ms per call" and "0.500 ms per call" in slow[2]


@pytest.mark.parametrize(
    ("benchmark", "kind"),
    [("torch.launches", "cpu"), ("torch.upload-pageable", "cpu"), ("torch.device-matmul", "gpu")],
)
def test_the_card_is_not_blamed_for_what_the_host_does(benchmark, kind):
    assert [
        k for k in ("cpu", "gpu") if could_slow(Trait(kind=k, subject="", value=""), benchmark)
    ] == [kind]


@pytest.mark.parametrize(("gain", "said"), [(1.1, "normal"), (3, "slow: see above")])
def test_a_trial_overrules_the_expected_rate(gain, said):
    measured = recorded("h200-healthy").facts.measurement("numpy.matmul-float32")
    measured = replace(measured, expected=measured.rate * 2)
    trial = Trial("untested", measured.id, gain, gain - 0.05, gain + 0.05, yardstick="OpenBLAS")
    assert speeds.normal_or_slow(measured, alone()).startswith("slow: about")
    assert speeds.normal_or_slow(measured, alone(Finding("note", "", trial=trial))) == said


@pytest.mark.parametrize(("share", "said"), [(0, "normal"), (1, "normal for this CPU quota")])
def test_a_throttled_rate_is_not_simply_called_normal(share, said):
    measured = recorded("h200-healthy").facts.measurement("numpy.matmul-float32")
    assert speeds.normal_or_slow(replace(measured, throttled_share=share), alone()) == said


@pytest.mark.parametrize(
    ("gain", "background", "expected"), [(1.1, True, False), (1.1, False, True), (1.35, True, True)]
)
def test_a_note_for_everyone_is_a_suspect_only_with_a_measured_gain(gain, background, expected):
    trial = Trial("untested", "torch.matmul", gain, 0.9, 1.5, yardstick="OpenBLAS")
    experiment = Experiment(("torch.matmul",), method="yardstick", at_least=1.3)
    note = Finding("note", "", experiment=experiment, trial=trial, background=background)
    assert may_be_a_fault(note) is expected
