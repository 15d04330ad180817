import json
import sys
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from helpers import AVX512, KEPT, every_form, library, measurement, report, run
from mldoctor import Experiment, Finding, Remedy, load
from mldoctor.commands.compare import compare
from mldoctor.compare.causes import own_findings
from mldoctor.model.findings import Trial
from mldoctor.model.options import Options
from mldoctor.model.report import CheckResult, Report
from mldoctor.report.saved import from_data
from mldoctor.report.verdict import verdict
from mldoctor.testing import make_facts

pytestmark = pytest.mark.slow

PRODUCT = "numpy.matmul-float32"


def node(rate=100, findings=(), probe=None, more=(), timing=None, **changes):
    probes = {"numpy": {**(probe or library()), "version": changes.pop("version", "2.0")}}
    benchmarks = [measurement(PRODUCT, rate, **(timing or {})), *more]
    return Report(
        "0",
        "default",
        make_facts(probes=probes, benchmarks=benchmarks, **changes),
        (),
        tuple(findings),
    )


def one_thread(gain=8):
    remedy, trial = (
        Remedy("Unset it.", unset=("OMP_NUM_THREADS",)),
        Trial("confirmed", PRODUCT, gain, gain, gain),
    )
    finding = Finding(
        "warning",
        "OMP_NUM_THREADS=1 holds it.",
        (),
        remedy,
        Experiment((PRODUCT,)),
        id="threads.too-few",
        trial=trial,
    )
    return {
        "findings": [finding],
        "probe": library(threads=1),
        "variables": {"OMP_NUM_THREADS": "1"},
    }


@pytest.fixture
def compared(tmp_path):
    def go(*reports):
        for number, each in enumerate(reports):
            (tmp_path / f"n{number}.json").write_text(
                each if isinstance(each, str) else each.render("json")
            )
        paths = [tmp_path / f"n{number}.json" for number in range(len(reports))]
        return report("compare", *paths)

    return go


def warnings(data):
    return [(each["id"], each["side"]) for each in data["findings"] if each["severity"] != "note"]


def test_the_cause_is_named_and_the_irrelevant_set_aside(compared):
    data = compared(node(), node(12.5, **one_thread(), version="2.1", python={"version": "3.12.0"}))
    assert warnings(data) == [("threads.too-few", "n1.json")]
    assert data["findings"][0]["remedy"]["unset"] == ["OMP_NUM_THREADS"]
    aside = " ".join(data["comparison"]["set_aside"])
    assert "Python: 3.13.0" in aside and "NumPy: 2.0" in aside and "OMP" not in aside


def test_hardware_and_software_are_told_apart(compared):
    wide = {"cpu": {"model": "Wide", "instructions": AVX512}}
    data = compared(node(1600, machine=wide), node(100, **one_thread()))
    (gap,) = data["comparison"]["gaps"]
    assert (gap["hardware"], gap["software"], gap["unexplained"]) == (2, 8, 1)
    assert warnings(data) == [("threads.too-few", "n1.json"), ("compare.cpu", "n1.json")]


def test_what_nothing_explains_is_said(compared):
    data = compared(node(800), node(100, **one_thread(gain=2)))
    assert data["comparison"]["gaps"][0]["unexplained"] == 4
    assert data["findings"][-1]["id"] == "compare.unexplained"


def test_a_gap_between_equal_facts_is_no_warning(compared):
    assert warnings(compared(node(100), node(55))) == []
    assert compared(node(100), node(80))["findings"] == []


def test_a_new_version_is_not_blamed_for_a_gap_that_noise_could_open(compared):
    def pair(rate):
        return node(more=[measurement("numpy.exp", 100)]), node(
            more=[measurement("numpy.exp", rate)], version="2.1"
        )

    assert warnings(compared(*pair(60))) == []
    assert warnings(compared(*pair(20))) == [("compare.version", "n1.json")]


@pytest.mark.parametrize(
    ("timing", "gaps"),
    [({"version": 2}, 0), ({"size": 9}, 0), ({"size": 9, "ladder": {1: 500}}, 1)],
)
def test_benchmarks_compare_only_where_their_definitions_match(compared, timing, gaps):
    data = compared(node(100), node(500, timing=timing))
    assert (len(data["comparison"]["gaps"]), len(data["left_out"])) == (gaps, 1 - gaps)


def test_timings_from_a_busy_machine_are_not_compared(compared):
    data = compared(node(100), node(10, untimed="too busy"))
    assert (data["findings"], data["left_out"]) == ([], ["the timings of n1.json: too busy"])


def test_a_cluster_is_grouped_and_one_bad_file_stops_nothing(compared):
    healthy = [node(100 + n, variables={"CUDA_VISIBLE_DEVICES": str(n)}) for n in range(4)]
    data = compared(*healthy, node(12.5, **one_thread()), "{", node(30))
    assert [group["names"] for group in data["comparison"]["groups"]][1:] == [["n4.json"]]
    assert [(each["id"], each["side"]) for each in data["findings"]] == [
        ("threads.too-few", "n4.json"),
        ("compare.straggler", "n6.json"),
    ]
    assert "8.1× slower" in data["findings"][0]["summary"]
    assert data["left_out"][0].startswith("n5.json: ")


def test_of_two_an_unreadable_one_is_status_2_and_is_never_run(tmp_path):
    script = tmp_path / "report.json"
    script.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran")
    script.chmod(0o755)
    assert run("compare", script, script).returncode == 2
    assert not (tmp_path / "ran").exists()


def test_a_comparison_is_a_report_that_show_reads(compared):
    data = compared(node(), node(12.5, **one_thread()))
    for form in ("text", "markdown", "html"):
        assert (
            "n1.json is 8.0× slower"
            in run("show", "-", "--format", form, input=json.dumps(data), keep=False).stdout
        )


@pytest.mark.usefixtures("quiet")
def test_two_real_pythons_are_measured_in_alternation(real, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # a full pool stalls beside other tests
    sources = [str(real("newest")), str(real("reference"))]
    result = compare(sources, Options(only=("blas.unoptimised",), keep=KEPT), lambda step: None)
    assert ("blas.unoptimised", "reference") in [(each.id, each.side) for each in result.findings]
    slower = {gap.benchmark: gap.slower for gap in result.comparison.gaps}
    assert slower.get(PRODUCT) == "reference", (result.comparison, result.left_out)


def test_what_a_side_did_not_examine_is_not_compared_and_is_no_all_clear(compared):
    failed = (CheckResult("blas.unoptimised", "failed", "it crashed"),)
    data = compared(node(), replace(node(), checks=failed, left_out=("JAX: it hung",)))
    assert data["left_out"] == ["n1.json, 1 failed check: it crashed", "n1.json, JAX: it hung"]
    assert verdict(from_data(data)).mark == "?"
    assert verdict(from_data(compared(node(), node()))).mark == "✓"
    assert verdict(from_data(compared(node(), node(), node()))).mark == "✓"


def test_several_pythons_share_one_budget(monkeypatch):
    now, budgets = [0.0], []

    def examine(options, registry, progress):
        budgets.append(options.budget_s)
        now[0] += options.budget_s
        return node()

    monkeypatch.setattr("mldoctor.commands.compare.examine", examine)
    monkeypatch.setattr("mldoctor.commands.compare.time", SimpleNamespace(monotonic=lambda: now[0]))
    compare([sys.executable] * 4, Options(budget_s=2), lambda step: None)
    assert budgets == [0.5] * 4


def test_two_sides_with_different_faults_of_one_check_each_keep_their_own():
    jax, torch = (node(findings=[broken(library)]) for library in ("JAX", "PyTorch"))
    assert own_findings(jax, torch) == list(jax.findings)
    assert own_findings(jax, jax) == []


def broken(library):
    return Finding("error", f"{library} does not import.", id="python.broken-import")


@pytest.mark.parametrize("count", [2, 3])
def test_a_fault_that_every_side_has_is_shown_once(compared, count):
    data = compared(*[node(**one_thread())] * count)
    (shared,) = data["findings"]
    assert (shared["severity"], shared["remedy"]["unset"]) == ("warning", ["OMP_NUM_THREADS"])
    assert shared["summary"].startswith("On every side: ")
    assert verdict(from_data(data)).mark is None


def test_shared_faults_are_shown_beside_an_odd_node(compared):
    usual = node(findings=[broken("JAX")])
    odd = node(findings=[broken("JAX"), broken("PyTorch")], variables={"OMP_NUM_THREADS": "2"})
    assert [each["summary"] for each in compared(usual, usual, usual, odd)["findings"]] == [
        "On every side: JAX does not import.",
        "On n3.json: PyTorch does not import.",
    ]


def test_nodes_with_the_same_facts_and_other_faults_of_one_check_each_keep_theirs(compared):
    nodes = [node(findings=[broken(name)]) for name in ("JAX", "JAX", "PyTorch")]
    assert len(compared(*nodes)["findings"]) == 2


@pytest.mark.parametrize(("before_s", "after_s", "status"), [(2, 6, 1), (6, 2, 0), (6, 6, 0)])
def test_only_a_slower_second_job_fails_the_gate(tmp_path, before_s, after_s, status):
    warning = Finding("warning", "It grows a table in a loop.", id="job.pattern")
    for name, seconds, findings in (("a.json", before_s, [warning]), ("b.json", after_s, [])):
        job = {"program": "python", "seconds": seconds, "exit_status": 0}
        (tmp_path / name).write_text(node(findings=findings, job=job).render("json"))
    done = run("compare", "a.json", "b.json", "--fail-on", "warning", cwd=tmp_path)
    assert done.returncode == status and "On a.json: It grows" in done.stdout


def test_a_saved_comparison_has_labels_in_place_of_host_names(tmp_path):
    for number, host in enumerate(["gpu-a.corp.example", "gpu-b.corp.example"]):
        (tmp_path / "in.json").write_text(node(**(one_thread() if number else {})).render("json"))
        on_host = f"import platform; platform.node = lambda: '{host}'; import mldoctor.__main__"
        words = ["show", "in.json", "-o", "reports/{host}.json", "-o", f"mine{number}.json"]
        run(*words, cwd=tmp_path, keep=False, command=[sys.executable, "-c", on_host])
    (tmp_path / "reports/gpu-c.corp.example.json").write_text("{")

    done = run("compare", "reports", "mine0.json", "-o", "all.md", "-o", "all.json", cwd=tmp_path)
    assert "On gpu-b.corp.example.json: " in done.stdout
    saved = every_form(load(tmp_path / "all.md")) + (tmp_path / "all.json").read_text()
    assert "gpu-" not in saved and "On node 2: " in saved and "mine0.json" in saved
    assert "gpu-" not in run("compare", "reports", "--format", "html", cwd=tmp_path).stdout
    assert report("compare", "reports", cwd=tmp_path)["redacted"] is False


def test_a_slow_release_is_named_beside_the_fast_one(compared):
    slow = Finding(
        "warning", "numpy 2.1 is slow.", explains=("numpy.exp",), id="versions.regression"
    )
    old = node(more=[measurement("numpy.exp", 100)])
    new = node(findings=[slow], more=[measurement("numpy.exp", 10)], version="2.1")
    first = compared(old, new)["findings"][0]
    assert first["summary"].endswith("NumPy is 2.1 on n1.json, and 2.0 on n0.json.")
