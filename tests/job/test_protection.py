"""Every run starts from the same files and input, and changes none of the user's."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import KEEP, NEVER_BUSY, needs_landlock, run, until, write
from mldoctor.errors import CannotExamine
from mldoctor.model.environment import Environment
from mldoctor.process.pool import worker_pool
from mldoctor.workloads.files import mirror
from mldoctor.workloads.runner import Runner, RunOptions
from mldoctor.workloads.side import Side

pytestmark = needs_landlock
FAST_IF_UNSET = 'test "$MALLOC_PERTURB_" && echo 10 it/s || echo 30 it/s'


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A working folder with a small file, a large file, a large folder, and data above it."""
    monkeypatch.setattr(mirror, "LARGEST_COPY_BYTES", 50)
    monkeypatch.setattr(mirror, "MOST_COPIES", 9)
    files = {"small.txt": "small", "large.bin": "x" * 99, "runs/old/last.ckpt": "old"}
    folder = write(tmp_path / "my project", files | {f"data/{n}": "d" for n in range(10)})
    write(tmp_path, {"above/in.txt": "above"})
    (folder / "latest").symlink_to(folder / "runs/old")
    monkeypatch.chdir(folder)
    return folder


def contents(folder):
    return {p: p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.fixture
def shell(project):
    """Runs shell lines, one run each, and then checks that no real file has changed."""
    before = contents(project.parent)
    with worker_pool(600) as pool:
        side = Side(name="job", command=(), environment=Environment.current())
        runner = Runner(pool, RunOptions(notify=print), [side])

        def go(line):
            command = ("sh", "-ec", line)
            return runner.run(Side(name="job", command=command, environment=side.environment), 60)

        go.protection = runner.protection
        yield go
    assert contents(project.parent) == before


def printed(run):
    assert run.failure is None, run.last_line
    return run.results.stdout.path.read_text()


@pytest.mark.parametrize(
    "line",
    [
        "echo new > small.txt; echo new > new.txt; mkdir -p a/b; echo new > a/b/c",
        "rm -rf small.txt large.bin data runs latest",
        "mv runs/old moved; mv small.txt runs/old; ln -sfn moved latest",
        "echo new > latest/last.ckpt; echo new > ../beside.txt",
        "echo new > part; mv part large.bin",
        "rm small.txt; mkdir small.txt; chmod 500 runs/old runs",
        'echo new > "$TMPDIR/state"; echo new > "$PWD/small.txt"',
    ],
)
def test_what_a_run_writes_is_thrown_away(shell, line):
    look = 'ls -lRL . "$TMPDIR" | cut -c1-10; ls .. ; cat small.txt large.bin latest/* data/3 ../above/*'
    before = printed(shell(look))
    assert printed(shell(line)) == ""
    assert printed(shell(look)) == before


@pytest.mark.parametrize(
    "line",
    [
        "echo new > large.bin",
        "echo new >> data/3",
        "rm ../above/in.txt",
        "echo new > ../above/in.txt",
        "mv ../above/in.txt here",
        "ln -L data/3 hard",
        f"{sys.executable} -c 'import os; os.truncate(\"large.bin\", 0)'",
    ],
)
def test_a_write_through_a_link_is_refused(shell, line):
    assert shell(line).failure


def test_the_written_files_are_kept_for_comparison(shell):
    files = shell("echo 1 > small.txt; mkdir a; echo 2 > a/b; rm large.bin").results.files
    texts = {name: kept.path and kept.path.read_text() for name, kept in files.items()}
    assert texts == {"small.txt": "1\n", "a/b": "2\n", "large.bin": None}


def test_an_absolute_path_into_the_project_leads_into_the_mirror(shell, project):
    assert list(shell(f"echo 1 > '{project}/small.txt'").results.files) == ["small.txt"]


@pytest.mark.parametrize(
    "line",
    [
        "echo new > large.bin",
        "for n in 0 1 2 3 4 5 6 7 8 9; do echo new > data/$n; done",
        "echo new > ../above/in.txt",
        "(echo new > large.bin) 2>/dev/null || { echo Permission denied; false; }",
    ],
)
def test_a_large_file_or_folder_is_copied_once_a_run_needs_to_write_there(shell, line):
    assert shell.protection.make_writable(shell(line).refused)
    assert printed(shell(line)) == "" and shell(line).results.files


def test_a_large_folder_can_be_walked_and_replaced(shell):
    assert len(printed(shell("find . -path './data/*'")).splitlines()) == 10
    replace = "import os, shutil; shutil.rmtree('data'); os.mkdir('data'); open('data/new', 'w')"
    assert "data/new" in shell(f'{sys.executable} -c "{replace}"').results.files
    assert not shell.protection.hides_files


def test_a_folder_past_the_limit_is_a_link_and_that_is_known(
    project, tmp_path_factory, monkeypatch
):
    monkeypatch.setattr(mirror, "MOST_ENTRIES", 9)
    made = mirror.Mirror(project, tmp_path_factory.mktemp("mirror") / "files", [])
    assert made.linked_folders == [str(project / "data")]
    assert (made.folder / "data/3").read_text() == "d"
    assert (
        made.copy_for_writing(str(project / "data/new")) and not (made.folder / "data").is_symlink()
    )


def test_without_landlock_nothing_runs(project, monkeypatch):
    monkeypatch.setattr("py_landlock.get_abi_version", lambda: 2)
    side = Side(name="job", command=(), environment=Environment.current())
    with worker_pool() as pool, pytest.raises(CannotExamine, match="--in-place"):
        Runner(pool, RunOptions(notify=print), [side])


def test_a_landlock_that_refuses_nothing_is_noticed(project, monkeypatch):
    monkeypatch.setattr("py_landlock.restrict_self", lambda *_: None)
    side = Side(name="job", command=(), environment=Environment.current())
    with worker_pool() as pool, pytest.raises(CannotExamine, match="test write"):
        Runner(pool, RunOptions(notify=print), [side])


def tune(line, *options, **more):
    words = ["tune", *KEEP, "--format", "json", "--metric", r"(\d+) it/s", *options]
    variables = {"MALLOC_PERTURB_": "1", **more.pop("variables", {})}
    return run(
        *words, "--", "sh", "-ec", line, keep=False, variables=variables, command=NEVER_BUSY, **more
    )


@pytest.mark.slow
@pytest.mark.parametrize("source", ["file", "pipe", "open pipe"])
def test_each_run_gets_the_whole_input(project, source):
    text = "".join(f"{number}\n" for number in range(50_000))
    write(project, {"in.txt": text})
    line = f"head -n 50000 > scores.txt; cmp scores.txt in.txt; {FAST_IF_UNSET}"
    feed = {"file": "", "pipe": "cat", "open pipe": "cat; exec sleep 600"}[source]
    with (
        open("in.txt") as file,
        subprocess.Popen(["sh", "-c", feed], stdin=file, stdout=-1) as pipe,
    ):
        done = tune(line, stdin=pipe.stdout if feed else file)
        pipe.kill()
    (found,) = json.loads(done.stdout)["findings"]
    assert found["trial"]["same_result"] and not Path("scores.txt").exists()


@pytest.mark.slow
def test_a_refused_write_is_named_and_can_be_allowed(project):
    target = project.parent / "above/out.txt"
    line = f"echo run >> {target}; {FAST_IF_UNSET}"
    done = tune(line)
    assert done.returncode == 3 and not target.exists()
    assert all(words in done.stderr for words in ("above/out.txt", "--writable", "--in-place"))
    for options in (["--writable", target.parent], ["--in-place"]):
        target.write_text("")
        runs = json.loads(tune(line, *options).stdout)["tuning"]["runs"]
        assert len(target.read_text().split()) == runs
    (found,) = json.loads(tune(f"echo done; (echo 1 > {target}) || :; {FAST_IF_UNSET}").stdout)[
        "findings"
    ]
    assert found["trial"]["same_result"] is None and "not allowed to write" in found["evidence"][0]


@pytest.mark.slow
def test_a_named_cache_is_shared_and_trackers_are_off(project):
    (cache := project.parent / "models").mkdir()
    line = f'echo model > "$HF_HOME/m"; test "$WANDB_MODE" = disabled; {FAST_IF_UNSET}'
    assert tune(line, variables={"HF_HOME": str(cache)}).returncode == 0 and (cache / "m").exists()
    assert tune(line, variables={"HF_HOME": str(project.parent)}).returncode == 3


@pytest.mark.slow
def test_no_file_changes_or_stays_when_mldoctor_is_killed(project, tmp_path_factory):
    before, temporary = contents(project.parent), tmp_path_factory.mktemp("tmp")
    line = "trap 'mkdir saved; echo half > small.txt; exit' TERM; : > small.txt; : > ready; sleep 600 & wait"
    words = [*NEVER_BUSY, "tune", "--", "sh", "-c", line]
    with subprocess.Popen(words, env={**os.environ, "TMPDIR": str(temporary)}) as process:
        until(lambda: list(temporary.glob(f"*/files{project}/ready")))
        process.send_signal(signal.SIGKILL)
    until(lambda: not any(p.is_dir() for p in temporary.iterdir()))
    assert contents(project.parent) == before
