"""How `tune` ends a run: the signal, time to clean up, the kill, and no process left."""

import math
import os
import signal
import subprocess
import sys

import psutil
import pytest

from helpers import is_alive, needs_landlock, until
from mldoctor.errors import UsageError
from mldoctor.model.environment import Environment
from mldoctor.process import launch
from mldoctor.process.pool import worker_pool
from mldoctor.workloads.metric import Metric
from mldoctor.workloads.runner import Runner, RunOptions
from mldoctor.workloads.side import Side

pytestmark = [
    pytest.mark.slow,
    needs_landlock,
    pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals"),
]
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")

# It does not wait for its turn, since other tests may be measuring.
TUNE = """
import contextlib, signal, sys, mldoctor.cli
from mldoctor.commands import session
from mldoctor.process import launch
session.taking_turns = lambda *_: contextlib.nullcontext(True)
launch.INTERRUPTED_GRACE_S = launch.GRACE_S = 600
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
sys.exit(mldoctor.cli.main(["tune", "--writable", ".", "--", *sys.argv[1:]]))
"""
# After a signal it waits for the file `go`, prints, and saves the signals that it got.
JOB = """
import os, pathlib, signal, time
seen = []
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, lambda number, _: seen.append(number))
pathlib.Path("pid").write_text(str(os.getpid()))
while not seen: time.sleep(0.01)
pathlib.Path("saving").touch()
while not os.path.exists("go"): time.sleep(0.01)
print("x" * 200_000, flush=True)
pathlib.Path("saved").write_text(repr(seen))
"""
# Like torchrun, it starts its worker in a new session, and passes a signal on.
LAUNCHER = """
import signal, subprocess, sys
signal.signal(signal.SIGINT, lambda number, _: worker.send_signal(number))
worker = subprocess.Popen([sys.executable, "job.py"], start_new_session=True)
worker.wait()
"""
LEAVER = """
import os, subprocess, sys, time
subprocess.Popen([sys.executable, "job.py"], preexec_fn=getattr(os, sys.argv[1]), env={})
while not os.path.exists("pid"): time.sleep(0.01)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "job.py").write_text(JOB)
    (tmp_path / "tmp").mkdir()
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    (tmp_path / "go").touch()


def started(folder, *command):
    """tune, and all its processes, once the job is ready for signals."""
    tune = subprocess.Popen(
        [sys.executable, "-c", TUNE, sys.executable, *command],
        env={**os.environ, "TMPDIR": str(folder / "tmp")},
        stderr=subprocess.PIPE,
        text=True,
    )
    until(lambda: (folder / "pid").exists() and (folder / "pid").read_text())
    return tune, psutil.Process(tune.pid).children(recursive=True)


def run_once(*command, limit_s=math.inf, metric=None):
    with worker_pool(600) as pool:
        side = Side(
            name="job", command=(sys.executable, *command), environment=Environment.current()
        )
        return Runner(pool, RunOptions(metric=metric, notify=print, in_place=True), [side]).run(
            side, limit_s
        )


@pytest.mark.parametrize(
    ("sent", "got", "command"),
    [
        ("SIGINT", "SIGINT", ["job.py"]),
        ("SIGTERM", "SIGTERM", ["job.py"]),
        ("SIGHUP", "SIGHUP", ["job.py"]),
        ("SIGKILL", "SIGTERM", ["job.py"]),
        ("SIGINT", "SIGINT", ["-c", LAUNCHER]),
    ],
    ids=["int", "term", "hup", "kill", "launcher"],
)
def test_the_job_gets_one_signal_and_finishes_its_checkpoint(sent, got, command, folder):
    tune, processes = started(folder, *command)
    tune.send_signal(getattr(signal, sent))
    until((folder / "saving").exists)
    (folder / "go").touch()
    said = tune.communicate(timeout=60)[1]
    until(lambda: not any(map(is_alive, processes)))
    assert (folder / "saved").read_text() == f"[{getattr(signal, got).value}]"
    assert tune.returncode == (130 if sent == "SIGINT" else -getattr(signal, sent))
    assert sent == "SIGKILL" or "to clean up" in said
    until(lambda: not list((folder / "tmp").iterdir()))


def test_a_second_ctrl_c_ends_the_job_at_once(folder):
    tune, processes = started(folder, "-c", LAUNCHER)
    tune.send_signal(signal.SIGINT)
    until((folder / "saving").exists)
    until(lambda: tune.send_signal(signal.SIGINT) or not all(map(is_alive, processes)))
    tune.communicate(timeout=60)
    until(lambda: not any(map(is_alive, processes)))
    assert not (folder / "saved").exists()


@linux
@pytest.mark.parametrize("escape", ["getpid", "setpgrp", "setsid"])
def test_what_a_run_leaves_behind_is_asked_to_end(escape, folder, monkeypatch):
    monkeypatch.setattr(launch, "GRACE_S", 600)
    (folder / "go").touch()
    assert run_once("-c", LEAVER, escape).rate
    assert (folder / "saved").read_text() == f"[{signal.SIGTERM.value}]"


@linux
def test_what_does_not_end_in_time_is_killed(folder, monkeypatch):
    monkeypatch.setattr(launch, "GRACE_S", 0.2)
    leaver = LEAVER.replace(
        'os.path.exists("pid")', '(os.path.exists("pid") and open("pid").read())'
    )
    assert run_once("-c", leaver, "setsid").rate
    assert not psutil.pid_exists(int((folder / "pid").read_text()))


def test_a_run_that_is_too_slow_may_clean_up_and_has_no_rate(folder, monkeypatch):
    monkeypatch.setattr(launch, "GRACE_S", 600)
    # The handler is not there from the first moment, so the signal is held back until it is.
    (folder / "job.py").write_text(
        JOB.replace(
            "while not seen", "signal.pthread_sigmask(signal.SIG_SETMASK, [])\nwhile not seen"
        )
    )
    (folder / "go").touch()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        run = run_once("job.py", limit_s=0.01)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    assert (run.rate, run.failure) == (None, None)
    assert (folder / "saved").read_text() == f"[{signal.SIGTERM.value}]"


def test_a_pattern_that_backtracks_ends_the_run_with_an_error(monkeypatch):
    monkeypatch.setattr("mldoctor.workloads.metric.MATCH_S", 0.2)
    code = "print('a' * 99 + '!')"
    with pytest.raises(UsageError, match="backtracks"):
        run_once("-c", code, metric=Metric(r"(?:a|aa)+([0-9.]+)"))
