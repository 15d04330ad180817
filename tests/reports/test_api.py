import sys
import tracemalloc

import pytest

import mldoctor
from helpers import KEPT, found, library, measurement, only
from mldoctor.model.report import Report
from mldoctor.process.measurement_lock import taking_turns
from mldoctor.testing import make_facts
from mldoctor_checks.system import live


def test_every_public_name_exists():
    assert all(hasattr(mldoctor, name) for name in mldoctor.__all__)


@pytest.mark.slow
def test_diagnose_returns_a_report_and_sees_the_live_program(capfd):
    tracemalloc.start()
    try:
        report = mldoctor.diagnose(quick=True, only="live.settings", keep=KEPT)
    finally:
        tracemalloc.stop()
    assert any(
        each.summary.startswith("tracemalloc is on in this program") for each in report.findings
    )
    assert report.redacted and "<main" in report._repr_html_()
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_a_pool_resized_in_code_is_seen():
    import numpy  # noqa: F401
    import threadpoolctl

    if not any(pool["user_api"] == "blas" for pool in threadpoolctl.threadpool_info()):
        pytest.skip("this NumPy's BLAS has no pool that can be resized")
    with threadpoolctl.threadpool_limits(1):
        assert (
            mldoctor.diagnose(quick=True, only="live", keep=KEPT).facts.live.threads["numpy"] == 1
        )
    assert mldoctor.diagnose(sys.executable, quick=True, only="live", keep=KEPT).facts.live is None


def test_its_cost_comes_from_the_measured_scaling():
    facts = {
        "probes": {"torch": library("torch")},
        "benchmarks": [measurement("torch.matmul", 70, scaling={1: 10, 8: 70})],
    }
    assert "7.0×" in only(live.threads, live={"threads": {"torch": 1}}, **facts).evidence[0]
    assert not found(live.threads, live={"threads": {"torch": 8}}, **facts)


@pytest.mark.parametrize(
    "arguments",
    [{"only": "nothing"}, {"quick": True, "deep": True}, {"python": "no/such"}, {"budget": 0}],
)
def test_bad_arguments_are_value_errors(arguments):
    with pytest.raises(ValueError):
        mldoctor.diagnose(**arguments)


@pytest.mark.skipif(sys.platform == "win32", reason="a mutex there lets its own thread in again")
def test_a_doctor_that_does_not_get_its_turn_measures_nothing(bare):
    with taking_turns(600, lambda step: None):
        report = mldoctor.diagnose(bare.python, budget=8, keep=KEPT)
    assert (report.facts.untimed, report.facts.benchmarks) == (
        "another mldoctor is measuring on this machine",
        (),
    )


@pytest.mark.parametrize("level", ["WARNING", "warn", "", None])
def test_an_unknown_severity_never_passes_a_gate(level):
    report = Report("0", "quick", make_facts(), (), ())
    for gate in (report.failing, report.gating):
        with pytest.raises(ValueError, match="error, warning, note or never"):
            gate(level)


def test_a_page_shows_code_as_code_and_other_programs_words_as_they_are():
    finding = mldoctor.Finding("note", "Run `a <b>`.", ("It said “`x' and `y'”.",))
    page = Report("0", "quick", make_facts(), (), (finding,)).render("html")
    assert "Run <code>a &lt;b&gt;</code>." in page and "“`x&#x27; and `y&#x27;”" in page
