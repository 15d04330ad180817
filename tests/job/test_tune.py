"""`tune`, on commands that print a made-up rate, so that no test depends on a clock."""

import json
import subprocess
import sys

import pytest

from helpers import KEEP, NEVER_BUSY, needs_landlock, run
from mldoctor import Finding, Remedy
from mldoctor.commands.tune import _still_standing
from mldoctor.experiments.tuning import find_gain
from mldoctor.model.environment import Environment, SetVariable, names_of, unsetting
from mldoctor.report.job import attempt_rows
from mldoctor.workloads.side import Side
from simulation import Simulation

SET = {"MALLOC_PERTURB_": "1", "KMP_BLOCKTIME": "7"}


def tune(line, *options, variables=SET):
    words = ["tune", *KEEP, "--format", "json", *options, "--", "sh", "-c", line]
    return run(*words, keep=False, variables=variables, command=NEVER_BUSY)


def tuned(line, *options, **more):
    done = tune(line, "--metric", r"(\d+) (it/s|ms)", *options, **more)
    assert done.returncode == 0 and "will run many times" in done.stderr, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
@needs_landlock
@pytest.mark.parametrize("said", ["10 it/s || echo 30 it/s", "30 ms || echo 10 ms"])
def test_it_finds_the_one_change_that_matters(said):
    (found,) = tuned(f'test "$MALLOC_PERTURB_" && echo {said}')["findings"]
    assert (found["remedy"]["unset"], found["remedy"]["set"]) == (["MALLOC_PERTURB_"], {})
    assert (found["severity"], found["trial"]["verdict"], found["trial"]["speedup"]) == (
        "warning",
        "confirmed",
        3,
    )


@pytest.mark.slow
@needs_landlock
@pytest.mark.parametrize(
    ("result", "same", "verdict", "said"),
    [
        ("0.5", True, "confirmed", "results are the same"),
        ("0.5$MALLOC_PERTURB_", False, "unsafe", "results differ in stdout"),
        ("$(echo $$ | tr 0-9 a-j)", None, "confirmed", "could not be compared"),
    ],
)
def test_what_the_command_prints_is_compared(result, same, verdict, said):
    line = f'echo "loss {result}"; test "$MALLOC_PERTURB_" && echo 10 it/s || echo 30 it/s'
    (found,) = tuned(line)["findings"]
    assert (found["trial"]["same_result"], found["trial"]["verdict"]) == (same, verdict)
    assert said in found["evidence"][0]


@pytest.mark.slow
@needs_landlock
def test_a_run_that_fails_is_not_fast_and_a_kept_variable_stays():
    line = 'test "$KMP_BLOCKTIME" || echo 99 it/s; '
    line += 'test "$MALLOC_PERTURB_" || { echo 99 it/s zq$((6*7)); exit 4; }; echo 9 it/s'
    data = tuned(line, "--keep", "KMP_BLOCKTIME")
    remarks = {each["change"]: each["remark"] for each in data["tuning"]["attempts"]}
    assert "status 4" in remarks["unset MALLOC_PERTURB_"] and "unset KMP_BLOCKTIME" not in remarks
    assert (data["findings"], data["tuning"]["unfinished"]) == ([], None)
    assert "zq42" not in json.dumps(data)


@pytest.mark.slow
@needs_landlock
def test_a_flaky_command_is_called_so_and_no_remedy_is_blamed(tmp_path):
    count = f'echo >> "{tmp_path}/runs"; n=$(wc -l < "{tmp_path}/runs")'
    tuning = tuned(f"{count}; echo 9 it/s; test $((n % 4)) != 0", "--writable", tmp_path)["tuning"]
    assert "flaky" in tuning["unfinished"]
    assert not any("status" in each["remark"] for each in tuning["attempts"])


@pytest.mark.slow
@needs_landlock
@pytest.mark.parametrize(
    ("line", "options", "status", "said"),
    [
        ("echo broken | tr a-z A-Z; exit 1", [], 3, "status 1. Its last line was “BROKEN”"),
        ("echo hello", ["--metric", r"(\d+) s"], 2, "matched no number"),
        ("true", ["--metric", "("], 2, "no regular expression"),
    ],
)
def test_a_command_that_cannot_be_tuned(line, options, status, said):
    done = tune(line, *options)
    assert (done.returncode, done.stdout) == (status, "") and said in done.stderr


@pytest.mark.slow
@needs_landlock
def test_a_budget_that_is_too_small_is_no_clean_bill(tmp_path):
    done = run(
        "tune",
        "--budget",
        "1",
        "--",
        sys.executable,
        "-c",
        "import time; time.sleep(999)",
        keep=False,
        command=NEVER_BUSY,
    )
    assert "Could not tell" in done.stdout and "budget" in done.stdout


@pytest.mark.slow
@needs_landlock
def test_a_change_that_alters_a_file_is_unsafe_and_hides_no_safe_gain():
    line = 'n=10; test "$KMP_BLOCKTIME" || n=$((n * 2)); test "$MALLOC_PERTURB_" || n=$((n * 3)); '
    line += 'echo $n it/s; echo "accuracy 0.9$MALLOC_PERTURB_" > scores.txt'
    safe, unsafe = tuned(line)["findings"]
    assert (safe["severity"], safe["remedy"]["unset"]) == ("warning", ["KMP_BLOCKTIME"])
    assert (unsafe["severity"], unsafe["trial"]["verdict"]) == ("note", "unsafe")
    assert "scores.txt" in unsafe["evidence"][0]


@pytest.mark.slow
@needs_landlock
def test_a_start_up_line_that_loses_a_file_at_exit_is_not_advised(tmp_path):
    (tmp_path / "job.py").write_text(
        "import gc\n"
        "class Saver:\n"
        "    def __del__(self): open('saved.txt', 'w').write('accuracy 0.9')\n"
        "saver = Saver(); saver.cycle = saver; del saver\n"
        "print({700: 10, 2000: 10, 100_000: 20}.get(gc.get_threshold()[0], 60), 'it/s')\n"
        "sum(n * n for n in range(3_000_000))\n"
    )
    words = ["tune", *KEEP, "--format", "json", "--metric", r"(\d+) it/s", "--", sys.executable]
    data = json.loads(run(*words, "job.py", keep=False, command=NEVER_BUSY, cwd=tmp_path).stdout)
    (advised,) = (f for f in data["findings"] if f["id"] == "tune.gain" and f["remedy"])
    assert "10000000," in advised["summary"] and advised["trial"]["same_result"]
    line, job = advised["summary"].split("`")[1], (tmp_path / "job.py").read_text()
    subprocess.run([sys.executable, "-c", f"{line}\n{job}"], cwd=tmp_path, check=True)
    assert (tmp_path / "saved.txt").read_text() == "accuracy 0.9"


@pytest.mark.slow
@needs_landlock
def test_a_variable_that_a_pool_sets_for_its_workers_is_not_the_commands_own():
    worker = "import time\nend = time.time() + 0.6\nwhile time.time() < end: pass"
    pool = f"import os, subprocess, sys; subprocess.run([sys.executable, '-c', {worker!r}], "
    pool += "env={'OMP_NUM_THREADS': '1', **os.environ}); print('9 it/s')"
    words = [
        "tune",
        *KEEP,
        "--format",
        "json",
        "--metric",
        r"(\d+) it/s",
        "--",
        sys.executable,
        "-c",
    ]
    tuning = json.loads(run(*words, pool, keep=False, command=NEVER_BUSY).stdout)["tuning"]
    assert tuning["attempts"] and tuning["unfinished"] is None


def contest(seconds, *remedies, **more):
    """`seconds` gives a run's time from the names that it changes, and the number of the run."""
    job = Simulation(lambda side: seconds(names_of(side.changes), job.trials.count - 1), **more)
    side = Side(name="job", command=(), environment=Environment(python="", variables={}))
    job.warm_up(side)
    found = find_gain(job.trials, side, {unsetting(names): "guess" for names in remedies})
    return names_of(found[0] if found else ()), found and found[1].trial, job.trials


def test_a_busy_machine_confirms_nothing():
    _, trial, _ = contest(lambda on, run: 1 if on else 3, "A", busy_from=2)
    assert (trial.verdict, trial.reason_code, trial.speedup) == ("untested", "busy", None)


def test_helpful_changes_are_joined_and_needless_ones_dropped():
    best, trial, _ = contest(
        lambda on, run: 4 / (1 + ("A" in on)) / (1 + ("C" in on)), "AB", "C", "D"
    )
    assert (best, trial.verdict, trial.speedup) == ({"A", "C"}, "confirmed", 4)


def test_a_large_gain_takes_twelve_runs_at_most():
    best, trial, command = contest(
        lambda on, run: (1 if "A" in on else 2.1) + run % 3 / 50, "A", "AB", "C", "D", "E", "F"
    )
    assert (best, trial.verdict) == ({"A"}, "confirmed") and command.count <= 12
    together, alone = command.tuning().attempts
    assert together.change.startswith("unset A, unset B, unset C") and not together.confirmed
    assert (alone.change, alone.confirmed) == ("unset A", True)
    assert [row[0] for row in attempt_rows(command.tuning())] == ["2.0× faster", "2.1× faster"]


def test_rivals_of_a_large_gain_get_one_run_each():
    counts = [(SetVariable("THREADS", count),) for count in "214"]
    job = Simulation(lambda side: 1 + len(side.changes) / 9 if side.changes else 12, noise=0.01)
    side = Side(name="job", command=(), environment=Environment(python="", variables={}))
    job.warm_up(side)
    guesses = dict.fromkeys([unsetting("A"), unsetting("B")], "guess")
    best, _ = find_gain(job.trials, side, dict.fromkeys(counts, "threads") | guesses)
    assert best == counts[0] and job.trials.count == 12


def test_a_large_gain_does_not_hide_a_second_one():
    best, trial, _ = contest(
        lambda on, run: 6 / (1 + 2 * ("A" in on)) / (1 + 0.3 * ("E" in on)), "A", "B", "C", "D", "E"
    )
    assert (best, trial.verdict) == ({"A", "E"}, "confirmed")


def test_small_gains_add_up_to_one_that_can_be_confirmed():
    best, trial, _ = contest(lambda on, run: 1.07 ** -len(on & set("ACD")), *"ABCDE")
    assert (best, trial.verdict) == (set("ACD"), "confirmed")


@pytest.mark.parametrize("loss", [1.5, 4])
def test_a_loss_in_the_same_group_hides_no_gain(loss):
    best, trial, _ = contest(lambda on, run: loss ** ("B" in on) / 1.5 ** ("D" in on), *"ABCD")
    assert (best, trial.verdict) == ({"D"}, "confirmed")


def test_a_gain_at_the_end_of_the_list_is_found_in_a_small_budget():
    best, trial, _ = contest(lambda on, run: 10 if "F" in on else 100, *"ABCDEF", budget_s=700)
    assert "F" in best and trial.verdict == "confirmed"


def test_a_lucky_run_is_not_confirmed():
    _, trial, _ = contest(lambda on, run: 0.3 if run == 2 else 1, "A", "B")
    assert trial.verdict == "ruled_out"


def test_a_remedy_that_fails_now_and_then_is_unsafe():
    _, trial, _ = contest(lambda on, run: 3 if not on else None if run > 4 else 1, "A")
    assert trial.verdict == "unsafe"


@pytest.mark.parametrize("every", [2, 3, 4, 5])
def test_failures_that_come_with_any_settings_are_the_commands_own(every):
    tuning = contest(lambda on, run: None if run and run % every == 0 else 1, *"ABC")[2].tuning()
    assert tuning.reason_code == "flaky" and "status 1" in tuning.unfinished
    assert not any("status 1" in each.remark for each in tuning.attempts)


def test_only_a_confirmed_gain_is_shown_as_faster():
    unproved, proved = (
        next(attempt_rows(contest(lambda on, run: 0.8 if on else 1, "A", **more)[2].tuning()))[0]
        for more in ({"busy_from": 2}, {})
    )
    assert unproved == "no clear gain" and "faster" in proved


def test_the_diagnosis_stays_when_no_variable_helps():
    gil = Finding("warning", "GIL", remedy=Remedy("Use processes."), id="job.gil")
    one = Finding("warning", "One", remedy=Remedy("Unset it.", unset=("A",)), id="job.one-thread")
    kept = _still_standing([gil, one], {"A"}, is_proved=False)
    assert kept[0] == gil and (kept[1].severity, kept[1].remedy) == ("note", None)
    assert _still_standing([gil, one], set(), is_proved=False) == [gil, one]
    assert _still_standing([gil, one], {"A"}, is_proved=True) == [gil]


def test_a_note_does_not_advise_what_the_runs_have_turned_down():
    note = Finding("note", "Faults", remedy=Remedy("Set it.", set={"A": "1"}), id="job.page-faults")
    assert _still_standing([note], set(), is_proved=False) == [note]
    assert _still_standing([note], {"A"}, is_proved=False)[0].remedy is None


def test_a_slow_command_is_confirmed_within_the_budget():
    best, trial, trials = contest(
        lambda on, run: 10 + run % 3 / 9 if "B" in on else 100, "A", "B", "C", budget_s=700
    )
    assert (best, trial.verdict, trial.pairs) == ({"B"}, "confirmed", 3)
    assert trials.deadline.remaining_s >= 0
