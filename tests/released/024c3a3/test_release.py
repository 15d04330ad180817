"""What commit 024c3a3 released keeps working. Nothing in this folder is ever edited.

That commit wrote api.json and the reports, and passes these tests. They use the public API and the
command only. They pin what its docs promise, and no wording, layout or measured figure.
"""

import importlib
import json
import os
import shutil
import subprocess
import sys
import typing
from pathlib import Path
from xml.etree import ElementTree

import pytest

import mldoctor

HERE = Path(__file__).parent
API = json.loads((HERE / "api.json").read_text("utf-8"))
SAVED = HERE / "reports"
REPORTS = sorted(SAVED.glob("*.json"))
KEEP = ["--keep", "OPENBLAS_CORETYPE", "--keep", "OPENBLAS_L2_SIZE"]
PLUGIN = {"PYTHONPATH": str(HERE / "plugin")}
each_report = pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.stem)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def toy_python(tmp_path_factory):
    """A Python that has only the packages of site/."""
    folder = tmp_path_factory.mktemp("toys")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    shutil.copytree(HERE / "site", next(folder.rglob("site-packages")), dirs_exist_ok=True)
    return folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def python(*words, stdin="", **variables):
    return subprocess.run(
        [sys.executable, *map(str, words)],
        env={**os.environ, "PYTHONIOENCODING": "utf-8", **variables},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=1200,  # mldoctor may wait 15 minutes for its turn to measure
    )


def command(*words, **options):
    return python("-m", "mldoctor", *words, **options)


def report(*words, **variables):
    done = command(*words, "--format", "json", **variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def findings(data, check):
    return [each for each in data["findings"] if each["id"] == check]


def statuses(data):
    return {each["id"]: each["status"] for each in data["checks"]}


def holds(saved, read):
    """Whether all that was saved is still there. A later release may add fields."""
    if isinstance(saved, dict):
        return all(key in read and holds(item, read[key]) for key, item in saved.items())
    if isinstance(saved, list):
        return len(saved) == len(read) and all(map(holds, saved, read))
    return saved == read


def test_there_is_a_report_of_every_mode():
    reports = [mldoctor.load(path) for path in REPORTS]
    modes = {each.mode for each in reports}
    assert modes == {"quick", "default", "deep", "preflight", "compare", "watch", "tune"}
    compared = {each.comparison.of for each in reports if each.comparison}
    assert compared == {"benchmarks", "command", "jobs"}


@each_report
@pytest.mark.parametrize("suffix", [".json", ".md", ".html"])
def test_a_saved_report_opens_whole(path, suffix):
    loaded = mldoctor.load(path.with_suffix(suffix))
    assert holds(json.loads(path.read_text("utf-8")), json.loads(loaded.render("json")))


@each_report
def test_a_saved_report_is_shown_with_its_warnings(path):
    loaded = mldoctor.load(path)
    for form in ("text", "markdown", "html", "junit"):
        shown = loaded.render(form)
        named = loaded.failing("warning") if (form, loaded.mode) != ("text", "preflight") else []
        # A format may escape the ">" in a requirement's id.
        assert shown and all(finding.id.partition(">")[0] in shown for finding in named)


@each_report
@pytest.mark.parametrize("form", ["json", "markdown", "html"])
def test_a_saved_report_can_be_saved_again(path, form):
    loaded = mldoctor.load(path)
    Path("again").write_text(loaded.render(form), "utf-8")
    assert mldoctor.load("again") == loaded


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


@pytest.mark.parametrize("prefix", ["> ", "2026-01-01T00:00:00.0000000Z "], ids=["quote", "log"])
def test_show_finds_a_report_in_other_text(prefix):
    lines = ["It is slow here.", *(SAVED / "tune.md").read_text("utf-8").splitlines(), "Thanks."]
    data = report("show", "-", stdin="".join(f"{prefix}{line}\n" for line in lines))
    assert holds(json.loads((SAVED / "tune.json").read_text("utf-8")), data)


def test_reports_of_two_releases_compare():
    earlier = HERE.parent / "99155f2/reports/default.json"
    data = report("compare", earlier, SAVED / "default-slow.md")
    assert "default-slow.md" in [each["side"] for each in findings(data, "settings.allocator")]


def test_the_odd_node_of_a_cluster_is_named():
    nodes = [SAVED / f"{name}.json" for name in ("default", "deep", "default-slow")]
    data = report("compare", *nodes)
    assert ["default-slow.json"] in [each["names"] for each in data["comparison"]["groups"]]
    assert findings(data, "settings.allocator")


def test_two_watched_jobs_compare():
    comparison = report("compare", SAVED / "watch-fast.json", SAVED / "watch.json")["comparison"]
    assert comparison["of"] == "jobs"
    assert any(each["place"].startswith("prices.py") for each in comparison["grown"])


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
    listed = {each["id"] for each in report("checks", **PLUGIN)}
    assert {*API["checks"], "released.checked", "released.splitter"} <= listed


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_prints_a_script(shell):
    done = command("completion", shell)
    assert done.returncode == 0 and "preflight" in done.stdout


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["show", SAVED / "watch-deep.html"], 0),
        (["show", SAVED / "compare-command.md", "--fail-on", "warning"], 1),
        (["show", SAVED / "preflight.json", "--fail-on", "never"], 1),
        (["show", SAVED / "tune.txt"], 2),
        (["preflight", "--require", "torch=2"], 2),
        (["watch", "--deep", "--", sys.executable, "-c", "raise SystemExit(5)"], 5),
    ],
)
def test_exit_statuses(words, status):
    assert command(*words).returncode == status


def test_a_node_saves_its_report_and_debug_log(toy_python):
    words = ["--quick", "--quiet", "--python", toy_python, "--only", "python.debug-build", *KEEP]
    done = command(*words, "-o", "nodes/{host}-{rank}.json", "--debug-log", "log", RANK="3")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    (saved,) = Path("nodes").glob("*-3.json")
    assert mldoctor.load(saved).redacted and Path("log").stat().st_size


def test_the_configuration_is_read(toy_python):
    Path("mldoctor.toml").write_text(
        'require = ["toykit>=1"]\nfail-on = "never"\nkeep = ["OPENBLAS_CORETYPE"]\n'
        '[ignore]\n"python.conflicts" = "it is known"\n'
    )
    data = report("preflight", "--python", toy_python)
    assert statuses(data)["require.toykit>=1"] == "passed"
    (ignored,) = (each for each in data["checks"] if each["id"] == "python.conflicts")
    assert (ignored["status"], ignored["reason_code"]) == ("skipped", "ignored")
    Path("other.toml").write_text("colour = 1\n")
    assert command("preflight", "--config", "other.toml").returncode == 2


PROJECT_FILES = {
    "requirements.txt": "toykit==VERSION\n",
    "pylock.toml": (
        'lock-version = "1.0"\ncreated-by = "a test"\n'
        '[[packages]]\nname = "toykit"\nversion = "VERSION"\n'
        '[[packages.wheels]]\npath = "toykit-VERSION-py3-none-any.whl"\n'
        f'hashes = {{ sha256 = "{"0" * 64}" }}\n'
    ),
    "uv.lock": (
        'version = 1\nrequires-python = ">=3.6"\n'
        '[[package]]\nname = "app"\nversion = "1"\nsource = { virtual = "." }\n'
        'dependencies = [{ name = "toykit" }]\n'
        '[[package]]\nname = "toykit"\nversion = "VERSION"\n'
        'source = { registry = "https://example.invalid/simple" }\n'
    ),
    "environment.yml": "dependencies:\n  - pip:\n      - toykit==VERSION\n",
}


@pytest.mark.parametrize("name", PROJECT_FILES)
@pytest.mark.parametrize(("version", "status"), [("1.0", 0), ("2.0", 1)])
def test_preflight_reads_a_project_file(name, version, status, toy_python):
    Path(name).write_text(PROJECT_FILES[name].replace("VERSION", version))
    done = command("preflight", "--python", toy_python, "-r", name, "--fail-on", "never")
    assert done.returncode == status, done.stdout + done.stderr


def test_the_program_runs(toy_python):
    done = python(HERE / "program.py", toy_python, **PLUGIN)
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr


def test_the_plugins_checks_and_rows_are_read(toy_python):
    variables = {"SUMS_CHECKED": "1", "TOYKIT_DEBUG": "1", "TOYKIT_FLAGS": "fast,no-jit"}
    variables |= {"TOYKIT_THREADS": "3", "TOYKIT_NO_JIT": "1", "TOYADDON_ON": "1"}
    words = ["--quick", "--python", toy_python, "--fail-on", "never", *KEEP]
    data = report(*words, **variables, **PLUGIN)
    failed = [name for name, status in statuses(data).items() if status == "failed"]
    assert not any(name.startswith(("plugin.", "released.")) for name in failed)
    assert {"released.checked", "released.splitter"} <= set(data["plugins"])
    severities = {each["id"]: each["severity"] for each in data["findings"]}
    assert severities["released.checked"] == "warning"
    assert severities["released.superseded"] == "note"
    assert {"released.background", "released.splitter"} <= set(severities)

    probes = data["facts"]["probes"]
    assert (probes["toykit"]["version"], probes["toykit"]["pool"]["threads"]) == ("1.0", 3)
    assert probes["toyaddon"]["values"] == {"imported": True} and "toyplot" not in probes
    assert data["facts"]["variables"]["TOYKIT_FLAGS"] == "fast,no-jit"

    debugging = [each["remedy"]["unset"] for each in findings(data, "settings.debugging")]
    assert ["TOYKIT_DEBUG"] in debugging
    (jit,) = findings(data, "settings.jit")
    assert jit["remedy"]["set"] == {"TOYKIT_FLAGS": "fast"}
    regressions = " ".join(map(json.dumps, findings(data, "versions.regression")))
    assert "splits short texts slowly" in regressions and "--old-layout" in regressions
    assert "before its first release" not in regressions


def test_fix_prints_the_change_as_a_command_or_a_comment(toy_python):
    words = ["fix", "--shell", "sh", "--python", toy_python, "--only", "settings.debugging", *KEEP]
    done = command(*words, TOYKIT_DEBUG="1", **PLUGIN)
    assert done.returncode == 0 and "unset TOYKIT_DEBUG" in done.stdout, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems show less of a job")
def test_watch_uses_the_plugins_rules(toy_python):
    shutil.copy(HERE / "job.py", "job.py")
    done = command("watch", "--deep", *KEEP, "-o", "job.json", "--", toy_python, "job.py", **PLUGIN)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
    watched = mldoctor.load("job.json")
    job = watched.facts.job
    assert any(each.values.get("toykit.shape") == "(500, 400)" for each in job.observations)
    ran = {each.id for each in watched.checks if each.status != "skipped"}
    assert not ran & {"released.shell", "released.moment"}
    if isinstance(job.activities, mldoctor.Unknown):
        pytest.skip(f"there are no stack samples: {job.activities.reason}")

    assert "decoding" in {each.doing for each in job.activities}
    found = {each.subject: each for each in watched.findings}
    assert (found["toykit"].id, found["toykit"].share) == ("released.job", 0.25)
    count, table = found["toykit.slow-count"], found["toykit.text-table"]
    assert (count.id, count.remedy.text) == ("job.pattern", "Use the compiled counter.")
    assert "job.py:10" in " ".join(count.evidence) and "toykit.never-seen" not in found
    assert table.trial.workload == "parsing a text table of 500 by 400"
    assert table.trial.verdict in ("confirmed", "inconclusive", "untested")  # if it is busy
