"""No output replaces an input, or another output."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import judged, run, write
from mldoctor import decoding
from mldoctor.cli import command
from mldoctor.cli.output import _save
from mldoctor.testing import make_facts

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and a shell")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    saved = judged(make_facts())
    files = dict.fromkeys(["a.json", "nodes/1.json", "nodes/2.json"], saved.render("json"))
    files |= {"slow.md": saved.render("markdown"), "notes.txt": "mine", "data/labels.json": "[1]"}
    files |= {"needs.txt": "-r more.txt\n-c empty.txt", "more.txt": "numpy", "empty.txt": ""}
    files |= {"settings.txt": "keep = []", "mldoctor.toml": "", "my input.txt": "1", ".git": ""}
    monkeypatch.chdir(write(tmp_path, files))
    monkeypatch.setattr(decoding, "files_read", set())
    monkeypatch.setattr(command.streams, "reserve_stdout", lambda: None)
    log = command.logging.getLogger("mldoctor")
    monkeypatch.setattr(log, "handlers", [])
    yield tmp_path
    log.setLevel(0)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refused(folder, capsys, words):
    before = contents(folder)
    assert command.run(words, 0) == 2
    assert contents(folder) == before
    return capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("compare --debug-log slow.md a.json", "not a debug log"),
        ("compare slow.md a.json --debug-log slow.md", "an input"),
        ("compare slow.md a.json -o ./slow.md", "an input"),
        ("compare nodes -o nodes/2.json", "an input"),
        ("compare nodes/*.json -o nodes/1.json", "an input"),
        ("show a.json -o nodes/../a.json", "an input"),
        ("preflight -r needs.txt -o needs.txt", "an input"),
        ("preflight -r needs.txt -o more.txt --debug-log new.log", "an input"),
        ("preflight -r needs.txt --debug-log empty.txt", "an input"),
        ("--quick --config settings.txt -o settings.txt", "an input"),
        ("fix --debug-log mldoctor.toml", "an input"),
        ("fix --debug-log notes.txt", "not a debug log"),
        ("--quick --debug-log a.json", "not a debug log"),
        ("--quick --data data -o data/labels.json", "--data folder"),
        ("--quick -o new.txt --debug-log new.txt", "already the output of -o"),
        ("show a.json -o {host}/new.md -o {host}/./new.md", "already the output of -o"),
        ("watch -o notes.txt -- cat notes.txt", "named in your command"),
        ("watch -o new.json -- job --out=new.json", "named in your command"),
        ("tune -o a.json -- sh @a.json", "named in your command"),
    ],
)
def test_it_is_refused_and_nothing_is_written(folder, capsys, line, why):
    assert why in refused(folder, capsys, line.split())


def test_a_file_inside_a_shell_line(folder, capsys):
    words = ["watch", "-o", "my input.txt", "--", "sh", "-c", "cat < 'my input.txt'"]
    assert "named in your command" in refused(folder, capsys, words)


@posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_through_a_link(folder, capsys, link):
    link("a.json", "other.json")
    assert "an input" in refused(folder, capsys, ["show", "a.json", "-o", "other.json"])


@posix
def test_a_file_that_the_watched_process_has_open(folder, capsys):
    with (
        open("notes.txt", "a") as log,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log) as job,
    ):
        words = ["watch", "--pid", str(job.pid), "-o", "notes.txt"]
        assert "watched process" in refused(folder, capsys, words)


def test_the_file_behind_stdin(folder):
    with open("a.json", "rb") as report:
        done = run("show", "-", "-o", "a.json", stdin=report, keep=False)
    assert done.returncode == 2 and "stdin" in done.stderr


def test_earlier_reports_and_logs_are_replaced(folder):
    for _ in range(2):
        words = ["compare", "nodes", "--data", "data", "-o", "data/all.html", "-o", "a.json"]
        assert command.run([*words, "--debug-log", "empty.txt"], 0) == 0
    assert '"compare"' in Path("a.json").read_text("utf-8")
    assert Path("empty.txt").read_text("utf-8").count("command: compare") >= 1


@posix
def test_a_log_to_stderr_keeps_what_that_file_holds(folder):
    words = [sys.executable, "-m", "mldoctor", "compare", "nodes", "--debug-log", "/dev/stderr"]
    with open("notes.txt", "a") as notes:
        subprocess.run(words, stderr=notes, stdout=subprocess.DEVNULL, check=True)
    text = Path("notes.txt").read_text("utf-8")
    assert text.startswith("mine") and "command: compare" in text


def test_a_file_that_is_mounted_by_itself_is_written_in_place(folder, monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))

    monkeypatch.setattr(Path, "replace", busy)
    _save("notes.txt", "new")
    assert Path("notes.txt").read_text("utf-8") == "new" and not list(folder.glob(".mldoctor*"))
