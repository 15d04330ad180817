"""What commit 99155f2 released keeps working. Nothing in this folder is ever edited.

That commit wrote api.json and the reports, and passes these tests. They use the public API only.
"""

import importlib
import json
import os
import subprocess
import sys
import typing
from pathlib import Path
from xml.etree import ElementTree

import pytest

import mldoctor

HERE = Path(__file__).parent
API = json.loads((HERE / "api.json").read_text("utf-8"))
REPORTS = sorted((HERE / "reports").glob("*.json"))
KEEP = ["--keep", "OPENBLAS_CORETYPE", "--keep", "OPENBLAS_L2_SIZE"]
each_report = pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.stem)


def python(*words, **variables):
    return subprocess.run(
        [sys.executable, *map(str, words)],
        env={**os.environ, "PYTHONIOENCODING": "utf-8", **variables},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )


def command(*words, **variables):
    return python("-m", "mldoctor", *words, **variables)


def holds(saved, read):
    """Whether all that was saved is still there. A later release may add fields."""
    if isinstance(saved, dict):
        return all(key in read and holds(item, read[key]) for key, item in saved.items())
    if isinstance(saved, list):
        return len(saved) == len(read) and all(map(holds, saved, read))
    return saved == read


def test_there_is_a_report_of_every_mode():
    modes = {mldoctor.load(path).mode for path in REPORTS}
    assert modes == {"quick", "default", "deep", "preflight", "compare", "watch", "tune"}


@each_report
@pytest.mark.parametrize("suffix", [".json", ".md", ".html"])
def test_a_saved_report_opens_whole(path, suffix):
    report = mldoctor.load(path.with_suffix(suffix))
    assert holds(json.loads(path.read_text("utf-8")), json.loads(report.render("json")))


@each_report
def test_a_saved_report_is_shown_with_its_findings(path):
    report = mldoctor.load(path)
    for form in ("text", "markdown", "html", "junit"):
        shown = report.render(form)
        named = report.failing("warning") if (form, report.mode) != ("text", "preflight") else []
        assert shown and all(finding.id in shown for finding in named)


@each_report
def test_junit_has_the_same_cases_and_outcomes(path):
    def cases(text):
        found = ElementTree.fromstring(text).iter("testcase")
        return {case.get("name"): [child.tag for child in case] for case in found}

    released = cases(path.with_suffix(".xml").read_text("utf-8"))
    assert cases(mldoctor.load(path).render("junit")) == released


@each_report
def test_terminal_text_is_refused_as_input(path):
    with pytest.raises(ValueError):
        mldoctor.load(path.with_suffix(".txt"))


def test_saved_reports_compare_as_they_did():
    sides = [HERE / "reports" / name for name in ("default.md", "default-slow.html")]
    done = command("compare", *sides, "--format", "json")
    blamed = {(each["id"], each["side"]) for each in json.loads(done.stdout)["findings"]}
    assert ("threads.too-few", "default-slow.html") in blamed


def test_every_name_is_still_public():
    for module, names in API["names"].items():
        imported = importlib.import_module(module)
        assert set(names) <= set(imported.__all__)
        assert all(hasattr(imported, name) for name in names)


def classes_in(hint):
    return [hint, *(each for inner in typing.get_args(hint) for each in classes_in(inner))]


def test_every_field_of_a_report_is_still_there():
    for path in API["fields"]:
        owners = [mldoctor.Report]
        for name in path.split("."):
            holders = [each for each in owners if isinstance(each, type) and hasattr(each, name)]
            assert holders, path
            owners = classes_in(typing.get_type_hints(holders[0]).get(name))


@pytest.mark.parametrize("name", API["flags"])
def test_every_flag_is_still_offered(name):
    done = command(*name.split(), "--help")
    words = done.stdout.translate(str.maketrans("[](),|;", "       ")).split()
    assert done.returncode == 0 and set(API["flags"][name]) <= set(words)


def test_every_check_id_is_still_listed():
    listed = json.loads(command("checks", "--format", "json").stdout)
    assert set(API["checks"]) <= {each["id"] for each in listed}


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["--quick", "--only", "python.debug-build", *KEEP], 0),
        (["show", HERE / "reports/quick.json"], 0),
        (["show", HERE / "reports/quick.json", "--fail-on", "warning"], 1),
        (["preflight", "--require", "absent", "--fail-on", "never"], 1),
        (["--no-such-flag"], 2),
        (["show", HERE / "api.json"], 2),
        (["tune", "--", sys.executable, "-c", "raise SystemExit(5)"], 3),
        (["watch", "--", sys.executable, "-c", "raise SystemExit(5)"], 5),
        (["watch", "--", "no-such-program"], 127),
    ],
)
def test_exit_statuses(words, status):
    assert command(*words).returncode == status


def test_the_program_runs():
    done = python("-B", HERE / "program.py", PYTHONPATH=str(HERE / "plugin"))
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr


def test_the_plugin_is_found_through_its_entry_point():
    variables = {"PYTHONPATH": str(HERE / "plugin"), "RELEASED_SLOW": "1"}
    done = command("--quick", "--only", "released.slow", "--format", "json", *KEEP, **variables)
    (finding,) = json.loads(done.stdout)["findings"]
    assert (finding["id"], finding["remedy"]["unset"]) == ("released.slow", ["RELEASED_SLOW"])
    assert "four times slower" in command("explain", "released.slow", **variables).stdout
