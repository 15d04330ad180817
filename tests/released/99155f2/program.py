"""A program written against commit 99155f2. It uses every public function and method."""

import os
import sys
import tempfile
from pathlib import Path

import released_plugin

import mldoctor
from mldoctor import testing

KEEP = ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]


def raised(kind, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except kind as error:
        return error
    raise AssertionError(f"{function.__name__} raised no {kind.__name__}")


def diagnosing(folder):
    report = mldoctor.diagnose(
        Path(sys.executable),
        quick=True,
        deep=False,
        only=["python", "storage"],
        skip="python.mismatch",
        keep=KEEP,
        data=folder,
        budget=300,
        redact=False,
    )
    assert isinstance(report, mldoctor.Report) and isinstance(report.facts, mldoctor.Facts)
    assert isinstance(report.facts.probe("numpy"), mldoctor.ProbeResult)
    assert (report.mode, report.redacted) == ("quick", False)
    assert report.facts.python.executable == sys.executable
    statuses = {each.id: each.status for each in report.checks}
    assert (statuses["python.broken-import"], statuses["python.mismatch"]) == ("passed", "skipped")
    assert report.failing() == report.failing("never") == report.gating("error") == []
    assert str(report) == report.render() == report.render("text")
    assert "<testsuite" in report.render("junit") and "<main" in report._repr_html_()
    for form in ("json", "markdown", "html"):
        (folder / form).write_text(report.render(format=form), encoding="utf-8")
        assert mldoctor.load(path=folder / form) == report

    live = mldoctor.diagnose(python=None, quick=True, only="live", keep=KEEP)
    assert live.redacted and live.facts.live.states["python.tracemalloc"] is False

    raised(ValueError, mldoctor.diagnose, quick=True, deep=True)
    raised(ValueError, mldoctor.diagnose, only="no-such-check")
    raised(ValueError, mldoctor.load, folder / "no-such-file")


def gating(folder):
    (folder / "requirements.txt").write_text("numpy>=1.0\n")
    report = mldoctor.preflight(
        "python>=3.6",
        "memory>=1MB",
        files=folder / "requirements.txt",
        python=sys.executable,
        fail_on="error",
        skip=["blas"],
    )
    met = [each.id for each in report.checks if each.id.startswith("require.")]
    assert met == ["require.python>=3.6", "require.memory>=1MB", "require.numpy>=1.0"]
    error = raised(mldoctor.PreflightError, mldoctor.preflight, "absent", fail_on="never")
    assert isinstance(error, RuntimeError) and "absent" in str(error)
    assert [each.id for each in error.report.gating("never")] == ["require.absent"]
    raised(ValueError, mldoctor.preflight, "torch=2")


def testing_a_plugin():
    facts = testing.make_facts(
        variables={"RELEASED_SLOW": "1"}, probes={"released": {"values": {"slow": True}}}
    )
    limits = facts.machine.limits
    assert (limits.usable_cpus, limits.usable_cores, limits.throttling_quota) == (8, 8, None)
    assert facts.machine.cpu.vector_bits == 256
    (finding,) = testing.run_check(check=released_plugin.slow, facts=facts)
    assert (finding.id, finding.severity, finding.trial) == ("released.slow", "note", None)
    assert finding.remedy.variables == {"RELEASED_SLOW": None, "RELEASED_FAST": "1"}
    assert finding.remedy.applicable
    raised(mldoctor.Skip, testing.run_check, released_plugin.skipped, facts)
    raised(TypeError, bool, mldoctor.Unknown(reason="nobody knows"))

    os.environ["RELEASED_SLOW"] = "1"
    quick = testing.run_plugin(released_plugin, sys.executable, quick=True)
    assert {each.id: each.status for each in quick.checks} == {
        "released.slow": "found",
        "released.rewrite": "found",
        "released.absent": "skipped",
        "released.unknown": "skipped",
        "released.skipped": "skipped",
        "released.passed": "passed",
    }
    report = testing.run_plugin(plugin=released_plugin, python=sys.executable)
    outcomes = {
        each.id: (each.severity, each.trial.verdict, each.trial.speedup) for each in report.findings
    }
    confirmed = {
        "released.slow": ("warning", "confirmed", 4),
        "released.rewrite": ("note", "confirmed", 4),
    }
    assert outcomes.keys() == confirmed.keys()
    for name, outcome in outcomes.items():  # a busy machine runs no trial
        assert outcome in (confirmed[name], ("note", "untested", None)), outcome


with tempfile.TemporaryDirectory() as scratch:
    diagnosing(Path(scratch))
    gating(Path(scratch))
testing_a_plugin()
print("ok")
