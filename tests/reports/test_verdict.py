"""The rule for the tick."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import mldoctor
from helpers import ROOT, measurement
from mldoctor import Experiment, Finding
from mldoctor.model.findings import Trial
from mldoctor.model.report import DESELECTED, CheckResult, Comparison, Report
from mldoctor.report.verdict import verdict
from mldoctor.testing import make_facts

PASSED = CheckResult("a.b", "passed")
TRIED = Experiment(("a.b",))


def trial(outcome, low, high):
    return Trial(outcome, "a.b", (low + high) / 2, low, high, "the work", "calls/s", 1, 2, pairs=20)


def note(**fields):
    return Finding("note", "A note.", id="a.note", **fields)


# Each adds one thing to a report: (the field, what it gains).
HARMLESS = [
    ("checks", PASSED),
    ("checks", CheckResult("gpu.driver", "skipped", "there is no NVIDIA GPU")),
    ("findings", note()),
    ("findings", note(experiment=TRIED, trial=trial("ruled_out", 0.9, 1.1))),
    ("findings", note(experiment=TRIED, trial=trial("unsafe", 3, 4))),
]
HARMFUL = [
    ("checks", CheckResult("c.d", "failed", "it crashed")),
    ("left_out", "PyTorch: its import was still running"),
    ("findings", Finding("warning", "Slow.", id="a.warning")),
    ("findings", Finding("error", "Broken.", id="an.error")),
    ("findings", note(experiment=Experiment(("a.b",), "note"), trial=trial("confirmed", 2, 3))),
    ("findings", note(experiment=Experiment(("a.b",), "note"), trial=trial("untested", 2.4, 2.8))),
    ("findings", note(symptom_of="a.b")),
]
HARMFUL_ALONE = [  # a comparison has no checks of its own, and its notes are about gaps
    ("checks", CheckResult("c.d", "skipped", DESELECTED, "deselected")),
    ("checks", CheckResult("c.d", "skipped", "ignored: pinned", "ignored")),
    ("findings", note(experiment=TRIED, trial=trial("inconclusive", 0.9, 1.6))),
    ("findings", note(experiment=TRIED, trial=Trial("untested", "a.b", reason="not measured"))),
]
ALL_CLEAR = [
    Report("0", "default", make_facts(), (PASSED,), ()),
    Report("0", "deep", make_facts(), (PASSED,), ()),
    Report("0", "quick", make_facts(untimed="--quick does not measure"), (PASSED,), ()),
    Report("0", "compare", make_facts(), (), (), comparison=Comparison(("a", "b"), alike=("a.b",))),
]


def with_all(report, additions):
    for field, item in additions:
        report = replace(report, **{field: (*getattr(report, field), item)})
    return report


def has_tick(report):
    shown = report.render("text")
    assert ("✓" in shown) == (verdict(report).mark == "✓")
    return "✓" in shown


@pytest.mark.slow
@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from(ALL_CLEAR), st.lists(st.sampled_from(HARMLESS), max_size=4), st.data())
def test_harmless_things_keep_the_tick_and_any_harmful_one_takes_it(report, harmless, data):
    kinds = HARMFUL if report.comparison else HARMFUL + HARMFUL_ALONE
    harmful = data.draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=2))
    spoiled = with_all(report, data.draw(st.permutations(harmless + harmful)))
    assert has_tick(with_all(report, harmless))
    assert not has_tick(spoiled)
    for form in ("markdown", "html"):
        assert verdict(report).text not in spoiled.render(form)


def test_no_tick_if_speed_was_wanted_and_not_measured_or_no_check_applied():
    busy = replace(ALL_CLEAR[0], facts=make_facts(untimed="the machine is too busy to measure"))
    assert not has_tick(busy) and "too busy" in verdict(busy).text
    assert not has_tick(replace(ALL_CLEAR[0], checks=(HARMLESS[1][1],)))


@pytest.mark.parametrize("name", ["watch", "tune"])
def test_a_job_never_gets_the_tick(name):
    report = mldoctor.load(ROOT / f"tests/released/99155f2/reports/{name}.json")
    assert not has_tick(replace(report, findings=()))


def test_a_healthy_run_names_its_scope_and_ends_with_the_next_step():
    healthy = mldoctor.load(ROOT / "tests/released/99155f2/reports/default.json")
    assert "✓ No slowdown found in what was measured: Python and NumPy." in healthy.render("text")
    for form in ("text", "markdown"):
        assert healthy.render(form).rstrip().endswith("mldoctor watch -- COMMAND")
    assert "mldoctor watch -- COMMAND" in healthy.render("html")


def test_a_tick_names_only_the_libraries_that_it_covers():
    probes = {"numpy": {"title": "NumPy"}, "numba": {"title": "Numba"}}
    facts = make_facts(probes=probes, benchmarks=[measurement("numpy.exp", 1)])
    measured = replace(ALL_CLEAR[0], facts=facts)
    assert verdict(measured).text == "No slowdown found in what was measured: NumPy."
    quick = replace(ALL_CLEAR[2], facts=replace(facts, untimed="--quick does not measure"))
    assert "the settings of NumPy and Numba. Speed was not measured." in verdict(quick).text
    compared = replace(ALL_CLEAR[3], comparison=Comparison(("a", "b"), alike=("numpy.exp",)))
    assert verdict(replace(compared, facts=facts)).text.endswith("benchmarks of NumPy.")


def test_the_first_line_names_a_slow_build():
    slow = Finding("note", "Pillow lacks libjpeg-turbo.", id="build.pillow")

    def with_notes(*notes):
        answer = verdict(replace(ALL_CLEAR[0], findings=notes))
        return answer.mark, slow.summary in answer.text

    assert with_notes(slow) == ("?", True)
    assert with_notes(HARMFUL[4][1], slow) == ("?", True)
    assert with_notes(replace(slow, background=True)) == ("✓", True)
    assert with_notes(replace(slow, trial=trial("ruled_out", 0.9, 1.1))) == ("✓", False)


@pytest.mark.parametrize(
    ("tried", "said"),
    [
        (trial("ruled_out", 0.9, 1.1), "No setting that was tried made the job faster."),
        (trial("unsafe", 2, 3), "A change made the job faster, but it is not safe"),
        (Trial("unsafe", "a.b", reason="it failed"), "A change that was tried is not safe"),
        (trial("inconclusive", 0.9, 1.6), "could not be confirmed"),
    ],
)
def test_tune_says_what_became_of_a_change(tried, said):
    report = mldoctor.load(ROOT / "tests/released/99155f2/reports/tune.json")
    assert said in verdict(replace(report, findings=(note(trial=tried),))).text
