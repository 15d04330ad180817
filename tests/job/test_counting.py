"""Whose CPU time is whose, why py-spy failed, and which lines of two runs are the same."""

import contextlib
import io
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from mldoctor.experiments.growth import grown_lines
from mldoctor.machine.processes import RANKS, other_ranks
from mldoctor.model.job import Job, Task, Usage
from mldoctor.model.profile import Activity, Frame, Phase
from mldoctor.model.record import Unknown
from mldoctor.monitor.counters import others, tree
from mldoctor.monitor.counters.timeline import Span
from mldoctor.monitor.stacks import spy


def test_only_a_process_with_another_rank_is_one_of_the_jobs():
    plain = {name: value for name, value in os.environ.items() if name not in RANKS}
    with contextlib.ExitStack() as stack:

        def start(**rank):
            command = [sys.executable, "-S", "-c", "print(flush=True); open(0).read()"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = stack.enter_context(subprocess.Popen(command, env=plain | rank, **pipes))
            process.stdout.readline()
            return process.pid

        pids = first, second, _same, stranger = [*(start(RANK=n) for n in "010"), start()]
        assert other_ranks(first, pids) == {second}
        assert not other_ranks(stranger, pids)


def test_the_time_of_other_ranks_is_not_that_of_other_processes(monkeypatch):
    rates, now = {2: 1.0, 3: 0.5}, 0
    monkeypatch.setattr(others.psutil, "pids", lambda: [1, 2, 3])
    monkeypatch.setattr(others, "cpu_seconds", lambda pids: {p: now * rates[p] for p in pids})
    monkeypatch.setattr(others, "other_ranks", lambda root, pids: {2})
    monkeypatch.setattr(others, "program_name", str)
    followed = others.OtherProcesses(1)
    for now in range(3):
        followed.add_to(span := Span(now, 1), 1.5, ours={1})
    assert (span.sums["others_s"], span.others) == (0.5, {("3", 3, None): 0.5})


@pytest.mark.parametrize(
    ("has_proc", "started", "named", "is_known"),
    [(False, 60, 0, False), (True, 60, 0, True), (False, 2, 0, True), (False, 60, 1.8, True)],
)
def test_short_lived_children_are_counted_or_unknown(
    has_proc, started, named, is_known, monkeypatch
):
    monkeypatch.setattr(tree, "PROC", has_proc)
    usage = Usage(0, 10, cpus=0.1, other_cpus=1.8)
    job = Job("make", 10, usage, processes_started=started, others=(Task("a", 9, named),))
    assert isinstance(tree.unless_miscounted(job).steady, Unknown) != is_known


@pytest.mark.parametrize(
    ("said", "scope", "expected"),
    [
        ("Error: no Python in /root/env/bin/app", "1", "py-spy failed: “Error: no Python in /root"),
        ("Permission Denied: Try running again with elevated permissions", "0", "Linux systems$"),
        ("Error: Operation not permitted (os error 1)", "1", "start `python` directly"),
        ("This program requires root on OSX.", None, "needs root on macOS"),
    ],
)
def test_py_spys_failure_is_told_from_a_refusal(said, scope, expected, monkeypatch):
    monkeypatch.setattr("mldoctor.machine.processes.read", lambda path: scope)
    sampler = spy.Spy(lambda: 0, None)
    sampler._note_failure(SimpleNamespace(poll=lambda: 1, stderr=io.BytesIO(said.encode())))
    assert re.search(expected, sampler.activities(0, 1).reason)


def run_of(file, first_line, *seconds):
    """A job whose function makes each of these calls on a line of its own."""
    calls = list(enumerate(zip(("numpy.dot", "numpy.sort", ""), seconds, strict=True)))
    frames = tuple(Frame("step", file, "user", first_line + n, call) for n, (call, _) in calls)
    activities = tuple(
        Activity("main", "python", frames[n].place, 20, call, spent_s, {str(n): 20})
        for n, (call, spent_s) in calls
    )
    return Job("python", sum(seconds), phases=(Phase(0, sum(seconds), activities),), frames=frames)


@pytest.mark.parametrize(("file", "first_line"), [("a.py", 6), ("b.py", 5)])
def test_a_line_that_moved_or_a_renamed_script_has_not_grown(file, first_line):
    before = run_of("a.py", 5, 4, 2, 1)
    assert not grown_lines(run_of(file, first_line, 4, 2, 1), before)
    (grown,) = grown_lines(run_of(file, first_line, 4, 5, 1), before)
    assert (grown.place, grown.slow_s, grown.fast_s) == (f"{file}:{first_line + 1}", 5, 2)
