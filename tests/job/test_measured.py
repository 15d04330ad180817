"""What `watch --deep` measures of real jobs: each slow form beside a twin that only looks like it."""

import logging
import os
import sys

import pytest

from helpers import write
from job.test_deep import observed_job
from mldoctor.model.profile import Frame
from mldoctor_checks.job.samples import CallSite
from mldoctor_worker.fallbacks import failed_imports

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs fork")]

# It counts CPU time, so a busy machine only makes it longer.
LOOP = """import gc, io, itertools, time, warnings, numpy, shelf
{before}
while time.process_time() < {seconds}:
    {line}
"""
SHELF = """import time
def load(path, **options): time.sleep(0.01), sum(range(200_000))
def add(values): return sum(range(5_000))  # far longer than the loop takes to read the clock
def train(values): time.sleep(0.25), sum(range(3_000_000))
"""


def run_loop(tmp_path, before, line, seconds=1.3):
    write(tmp_path, {"site-packages/shelf.py": SHELF})
    source = LOOP.format(before=before, line=line, seconds=seconds)
    return observed_job(tmp_path, source, PYTHONPATH=str(tmp_path / "site-packages"))[1]


def site(tmp_path, before, line, function=""):
    below = [Frame(function, "site-packages/shelf.py")] if function else []
    return CallSite(run_loop(tmp_path, before, line), (Frame("f", "job.py", "user", 4), *below), 0)


@pytest.mark.parametrize(
    ("line", "grows"),
    [
        ("x = numpy.concatenate([x if len(x) < 400_000 else skip, skip])", True),
        ("x = numpy.concatenate([x[:99_000], skip])", False),
        ("x = numpy.concatenate([x[: numpy.random.randint(99_000)], numpy.ones(99_000)])", False),
    ],
    ids=["it starts again and again", "a skip connection", "sizes vary"],
)
def test_an_array_grows_only_if_it_is_seen_to(line, grows, tmp_path):
    assert (
        site(tmp_path, "x, skip = numpy.ones(99_000), numpy.ones(50)", line).shows("growing")
        is grows
    )


@pytest.mark.parametrize(
    ("argument", "is_same"),
    [
        ("'a.csv'", True),
        ("pathlib.Path('a.csv')", True),
        ("next(paths)", False),
        ("'a.wav', offset=time.time()", False),
        ("'a.csv', usecols=[next(paths)]", False),
        ("'a.csv', rows=9", True),
        ("stream", False),
    ],
)
def test_only_one_path_with_the_same_options_is_the_same_argument(argument, is_same, tmp_path):
    before = "import pathlib; paths, stream = map(str, itertools.count()), open(__file__, 'rb')"
    found = site(tmp_path, before, f"shelf.load({argument})", "load")
    assert found.shows("repeated") and found.shows("same-arguments") is is_same


@pytest.mark.parametrize(("size", "is_small"), [(10, True), (158_760, False)])
def test_a_call_is_small_by_its_argument(size, is_small, tmp_path):
    found = site(tmp_path, f"x = numpy.ones({size})", "shelf.add(x)", "add")
    assert found.size == size and found.shows("small") is is_small


def test_long_calls_are_counted_and_are_not_short(tmp_path):
    found = site(tmp_path, "", "[shelf.train(0) for _ in range(5)]; break", "train")
    assert found.runs == 5 and found.call_s > 0.2 and not found.shows("short")
    assert found.how_often(5 * found.call_s).startswith("about 5 times, for about ")


@pytest.mark.parametrize(("before", "collects"), [("", True), ("gc.disable()", False)])
def test_it_times_the_collector_also_while_the_job_holds_the_gil(before, collects, tmp_path):
    job = run_loop(tmp_path, before, "kept = list(map(list, itertools.repeat((), 1_000_000)))")
    share = sum(line.collecting_s for line in job.measured.lines) / job.measured.seconds
    assert share > 0.2 if collects else share < 0.05
    assert not any(line.asked_collections for line in job.measured.lines)


def test_it_tells_the_collections_that_code_asks_for(tmp_path):
    job = run_loop(tmp_path, "", "gc.collect()", 0.6)
    assert max(line.asked_collections for line in job.measured.lines) >= 4


@pytest.mark.parametrize(
    ("line", "seen"),
    [
        ("x[i, 2] = x[i - 1][0] * 2", {"python.picks_elements"}),
        ("x[i] = x[i - 1] * 2", set()),
        ("x += x[i, 0]", set()),
        ("names[i] = x[i, 0]", set()),
        ("[w for w in 'abc' if w in many]", {"python.searches_list"}),
        ("[w for w in many if w in names]", set()),
    ],
)
def test_it_tells_elements_from_rows_and_a_list_from_a_dictionary(line, seen, tmp_path):
    job = run_loop(
        tmp_path,
        "x, i, names, many = numpy.zeros((5, 5)), 1, {}, [0] * 999",
        f"for _ in range(999): {line}",
        0.6,
    )
    assert {name for each in job.observations for name in each.values} == seen


def test_it_keeps_a_librarys_warning_about_speed_and_no_other(tmp_path):
    library = "import warnings\nwarnings.warn('Using slow code.')\nwarnings.warn('An old name.')"
    write(tmp_path, {"site-packages/loud.py": library})
    before = "warnings.showwarning = lambda *_: None; import loud; warnings.warn('My slow secret.')"
    [warning] = run_loop(tmp_path, before, "pass", 0.6).measured.warnings
    assert (warning.text, warning.file) == (
        "UserWarning: Using slow code.",
        "site-packages/loud.py",
    )


def test_an_error_in_a_librarys_look_goes_to_the_log(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "mldoctor"):
        run_loop(tmp_path, "import sys; sys.modules['numpy'] = io", "pass", 0.6)
    assert "--deep could not always see numpy: AttributeError" in caplog.text


GUARDS = {
    "a fallback module": ("from .pure import work", "pure.py:work"),
    "a fallback function": ("def work(): pass", "__init__.py:work"),
    "a flag": ("FAST = False\ndef work():\n    if not FAST: pass", "__init__.py:work"),
}


@pytest.mark.parametrize("kind", GUARDS)
@pytest.mark.parametrize("is_built", [False, True])
def test_a_failed_import_counts_only_if_its_fallback_is_busy(kind, is_built, tmp_path, monkeypatch):
    handler, busy = GUARDS[kind]
    name = f"speedy{abs(hash((kind, is_built)))}"
    files = {
        "__init__.py": f"try:\n    from ._fast import work\nexcept ImportError:\n    {handler}\n"
    }
    files |= {"pure.py": "def work(): pass"} | ({"_fast.py": "work = 1"} if is_built else {})
    write(tmp_path / "site-packages" / name, files)
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site-packages"), *sys.path])
    found = [each["module"] for each in failed_imports([f"{name}/{busy}"])]
    assert found == ([] if is_built else [f"{name}._fast"])
    assert failed_imports([f"{name}/other.py:work", f"{name}/__init__.py:worker"]) == []
