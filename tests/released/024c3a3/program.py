"""A program written against commit 024c3a3. It uses what 99155f2 did not have.

Its argument is a Python that has the packages of site/. It writes to the working directory.
"""

import os
import sys
from pathlib import Path

import released_plugin

import mldoctor
from mldoctor import testing

HERE = Path(__file__).parent
KEEP = ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]


def raised(kind, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except kind as error:
        return error
    raise AssertionError(f"{function.__name__} raised no {kind.__name__}")


def reading_libraries():
    libraries = mldoctor.installed_libraries()
    assert {"numpy", "torch", "toykit", "toyaddon", "toyplot"} <= set(libraries)
    settings = libraries["toykit"].settings
    assert all(isinstance(each, mldoctor.Setting) for each in settings)
    assert {each.library for each in settings} == {"toykit"}
    assert [each.check for each in settings] == ["debugging", "debugging", "jit", "jit"]
    assert (settings[0].variables, settings[0].established) == (("TOYKIT_DEBUG",), True)


def reading_a_report():
    report = mldoctor.load(HERE / "reports/watch-deep.json")
    (finding,) = (each for each in report.findings if each.id == "job.pattern")
    assert finding.subject == "numpy.matmul-without-blas" and 0.5 < finding.share <= 1
    assert finding.trial.verdict == "confirmed" and len(finding.trial.rates) == finding.trial.pairs
    assert report.facts.job.observations[0].values["numpy.dtype"] == "float16"
    assert testing.run_check(released_plugin.job, report.facts) == []


def gating_a_project(python):
    Path("pyproject.toml").write_text(
        '[project]\nname = "app"\nversion = "1"\ndependencies = ["toykit>=1"]\n'
        '[project.optional-dependencies]\nmore = ["toyaddon"]\n'
        '[dependency-groups]\ndocs = ["absent"]\n'
    )
    project = {"files": "pyproject.toml", "python": python, "fail_on": "never"}
    report = mldoctor.preflight(**project, extras="more")
    met = {each.id for each in report.checks if each.status == "passed"}
    assert {"require.toykit>=1", "require.toyaddon"} <= met
    error = raised(mldoctor.PreflightError, mldoctor.preflight, **project, groups=["docs"])
    assert "require.absent" in [each.id for each in error.report.gating()]
    raised(ValueError, mldoctor.preflight, **project, extras=["no-such-extra"])


def testing_checks():
    facts = testing.make_facts(probes={"sums": {"values": {"checked": False}}})
    assert testing.run_check(released_plugin.checked, facts) == []
    (finding,) = testing.run_check(released_plugin.superseded, facts)
    assert finding.severity == "warning" and "toykit>=2" in finding.remedy.commands[-1]
    assert testing.run_check(released_plugin.background, facts)[0].background


def trying_a_setting(python):
    os.environ["TOYKIT_DEBUG"] = "1"
    report = mldoctor.diagnose(python, only="settings.debugging", keep=KEEP)
    del os.environ["TOYKIT_DEBUG"]
    (finding,) = (each for each in report.findings if "TOYKIT_DEBUG" in each.summary)
    trial = finding.trial
    assert (finding.severity, trial.benchmark) == ("warning", "toykit.split"), finding
    if trial.verdict == "confirmed":
        assert trial.speedup > 1 and trial.same_result
    else:  # a busy machine decides nothing
        assert trial.verdict == "inconclusive" or trial.reason_code or report.facts.untimed, trial


def seeing_this_program():
    sys.path.append(str(HERE / "site"))
    import toykit

    toykit.threads, toykit.tracing = 3, True
    report = mldoctor.diagnose(quick=True, only="live.settings", keep=KEEP)
    live = report.facts.live
    assert (live.threads["toykit"], live.states["toykit.tracing"]) == (3, True)
    assert any("ToyKit's tracing" in each.summary for each in report.findings)


reading_libraries()
reading_a_report()
gating_a_project(sys.argv[1])
testing_checks()
trying_a_setting(sys.argv[1])
seeing_this_program()
print("ok")
