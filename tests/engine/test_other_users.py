"""Nothing of another user's is chosen by default, and their suspended mldoctor holds no one up."""

import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from helpers import judged, run, until, write
from mldoctor import config
from mldoctor.environments import find
from mldoctor.process import measurement_lock
from mldoctor.report.verdict import verdict
from mldoctor.testing import make_facts

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs owners of files")


@pytest.fixture
def give_away(monkeypatch):
    """Make paths seem to be another user's, which only root could really do."""
    theirs, lstat = set(), os.lstat

    def status(path, **options):
        fields = list(lstat(path, **options))
        if Path(path) in theirs:
            fields[4] = os.getuid() + 1
        return os.stat_result(fields)

    monkeypatch.setattr(os, "lstat", status)
    return theirs.add


@pytest.fixture
def shared(tmp_path, monkeypatch):
    write(tmp_path, {".git": "", "mine/job.py": "", ".venv/pyvenv.cfg": "", ".venv/lib/a.pth": ""})
    (tmp_path / ".venv/bin").symlink_to(write(tmp_path / "system", {"python": ""}))
    monkeypatch.chdir(tmp_path / "mine")
    return tmp_path


@pytest.mark.parametrize("part", ["", "bin", "bin/python", "lib", "pyvenv.cfg"])
def test_their_environment_is_not_chosen(shared, give_away, monkeypatch, part):
    monkeypatch.setattr(find, "is_isolated_tool", lambda prefix: True)
    monkeypatch.setattr(find, "shell_python", lambda: "on PATH")
    give_away(shared)
    assert find.find_python(None) == str(shared / ".venv/bin/python")
    give_away(shared / ".venv" / part)
    assert find.find_python(None) == "on PATH"


def test_their_configuration_is_used_only_when_it_is_named(shared, give_away):
    file, notices = write(shared, {"mldoctor.toml": 'fail-on = "never"'}) / "mldoctor.toml", []
    assert (config.load().fail_on, config.load().file) == ("never", str(file))
    give_away(file)
    assert config.load(notify=notices.append) == config.Config()
    assert str(file) in notices[0]
    assert config.load(str(file)).fail_on == "never"


def test_the_report_names_the_configuration(shared):
    write(shared, {"mldoctor.toml": 'fail-on = "never"'})
    line = run("preflight", "-o", "r.json").stdout
    assert "settings from " in line and line.endswith("mldoctor.toml\n")
    assert "mldoctor.toml" in run("show", "r.json", "-v", keep=False).stdout


def test_their_broken_project_file_is_passed_over(shared, give_away):
    give_away(write(shared, {"pyproject.toml": "[tool.mldoctor"}) / "pyproject.toml")
    assert config.load(notify=pytest.fail) == config.Config()


@pytest.mark.parametrize(
    ("examined", "named"), [("system", False), ("system", True), (".venv/bin", False)]
)
def test_the_verdict_points_to_the_projects_environment(shared, monkeypatch, examined, named):
    monkeypatch.setenv("PATH", "")
    commands = find.shell_commands(str(shared / examined / "python"), str)
    report = judged(make_facts(python={"commands": commands, "named": named}))
    if examined == "system" and not named:
        assert verdict(report).mark == "?" and str(shared / ".venv") in verdict(report).text
        assert str(shared / ".venv") in report.render().splitlines()[0]
        assert str(shared / ".venv") in report.findings[0].remedy.commands[0]
    else:
        assert verdict(report).mark == "✓"


@pytest.mark.skipif(not os.path.exists("/proc/locks"), reason="only Linux names a lock's holder")
def test_a_long_wait_is_explained_and_a_suspended_holder_is_passed(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(measurement_lock, "LOCKED_FOLDER", str(tmp_path))
    monkeypatch.setattr(measurement_lock, "NOTICE_AFTER_S", 0)
    caplog.set_level(logging.INFO, "mldoctor.notice")
    holds = "import fcntl, os; fcntl.flock(os.open('.', 0), fcntl.LOCK_EX); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", holds], cwd=tmp_path, **pipes) as holder:
        try:
            holder.stdout.readline()
            with measurement_lock.taking_turns(0.15, str) as has_turn:
                assert not has_turn and caplog.text.count("waiting for another mldoctor") == 1
            if measurement_lock._holder() is None:
                pytest.skip("this file system has another device number in /proc/locks")
            holder.send_signal(signal.SIGSTOP)
            until(lambda: psutil.Process(holder.pid).status() == psutil.STATUS_STOPPED)
            with measurement_lock.taking_turns(0.15, str) as has_turn:
                assert has_turn
        finally:
            holder.kill()
