"""Checks and times the protection of files: `run_protection.py [programs] [mirror] [overhead]`. It needs Linux."""

import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from environments import build
from mldoctor.model.environment import Environment
from mldoctor.process.pool import worker_pool
from mldoctor.workloads.files.protection import Protection
from mldoctor.workloads.runner import Runner, RunOptions
from mldoctor.workloads.side import Side

SCRIPTS = Path(__file__).with_name("clinic") / "programs"
PROGRAMS = {
    "PyTorch with workers and checkpoints": "python loop.py",
    "the same on two ranks": "torchrun --standalone --nproc-per-node=2 loop.py",
    "transformers Trainer": "python trainer.py",
    "Lightning": "python lightning_fit.py",
    "scikit-learn with joblib": "python grid_search.py",
    "a pipeline that reads stdin": "python score.py | sort -t, -k2n | tee scores.csv | tail -1",
}
INPUT = "".join(f"{number}\n" for number in range(20_000)).encode()
# It slows every program, so that tune runs a trial and compares the results.
SLOW = {"PYTHONMALLOC": "debug"}
WRITING = (
    "for n in range(20_000): open(f'out/{n % 50}', 'w').write('x'); open(f'in/{n % 50}').read()"
)


def fingerprint(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {p: (p.stat().st_mtime_ns, hashlib.sha256(p.read_bytes()).digest()) for p in files}


def programs():
    """Each runs once by itself, so that there are outputs to lose. Then tune ends, or is killed."""
    path = f"{build('trainers') / 'bin'}{os.pathsep}{os.environ['PATH']}"
    tune = [
        build("doctor") / "bin/mldoctor",
        "tune",
        "--budget=70",
        "--format=json",
        "--",
        "sh",
        "-c",
    ]
    for name, line in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as top:
            folder, temporary = shutil.copytree(SCRIPTS, Path(top, "project")), Path(top, "tmp")
            given = {"cwd": folder, "env": {**os.environ, "PATH": path}}
            start = time.monotonic()
            subprocess.run(line, shell=True, input=INPUT, capture_output=True, check=True, **given)
            seconds, before = time.monotonic() - start, fingerprint(folder)
            temporary.mkdir()
            given["env"] |= {**SLOW, "TMPDIR": str(temporary)}
            done = subprocess.run([*tune, line], input=INPUT, capture_output=True, **given)
            assert done.returncode == 0, done.stderr.decode()
            streams = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            with subprocess.Popen([*tune, line], **streams, **given) as killed:
                killed.stdin.write(INPUT[:30_000])
                killed.stdin.flush()
                time.sleep(0.5 + 0.9 * seconds)
                killed.kill()
            deadline = time.monotonic() + 15
            while (left := list(temporary.glob("*/"))) and time.monotonic() < deadline:
                time.sleep(0.1)
            assert fingerprint(folder) == before and not left, name
        report = json.loads(done.stdout)
        gain = next((f for f in report["findings"] if f["id"] == "tune.gain"), None)
        said = (
            f"{gain['summary']} {' '.join(gain['evidence'])}"
            if gain
            else report["tuning"]["unfinished"]
        )
        print(f"  {name}: no file changed in {report['tuning']['runs']} runs. {said}", flush=True)


def mirror():
    """100,000 files and a sparse one of 20 GB."""
    layouts = {
        "in 100 folders": lambda n: f"data/{n % 100}/{n}.jpg",
        "in 10,000 folders": lambda n: f"data/{n % 100}/{n % 10_000}/{n}.jpg",
        "all in the working folder": lambda n: f"{n}.jpg",
    }
    for layout, name_of in layouts.items():
        with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as scratch:
            os.chdir(project)
            for path in map(Path, map(name_of, range(100_000))):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(b"x" * 100)
            with open("data.bin", "wb") as file:
                file.truncate(20 * 10**9)
            os.sync()
            start = time.perf_counter()
            protection = Protection(Path(scratch), [], os.environ, [])
            ready_s, between = time.perf_counter() - start, []
            for _ in range(5):
                (protection.folder / "model.pt").write_text("new")
                start = time.perf_counter()
                assert len(list(protection.written())) == 1
                protection.undo_run()
                between.append(time.perf_counter() - start)
            os.chdir("/")
        print(
            f"  {layout}: ready in {ready_s:.2f} s, {statistics.median(between):.3f} s between runs"
        )


def overhead():
    """Protected runs against runs in place, in alternation."""
    python = str(build("trainers") / "bin/python")
    jobs = {
        "scikit-learn": ("grid_search.py",),
        "PyTorch": ("loop.py",),
        "only opening files": ("-c", WRITING),
    }
    for name, words in jobs.items():
        with tempfile.TemporaryDirectory() as top, worker_pool() as first, worker_pool() as second:
            os.chdir(shutil.copytree(SCRIPTS, Path(top, "project")))
            for path in (Path(folder, str(n)) for folder in ("in", "out") for n in range(50)):
                path.parent.mkdir(exist_ok=True)
                path.touch()
            side = Side(name=name, command=(python, *words), environment=Environment.current())
            protected = Runner(first, RunOptions(notify=print), [side])
            plain = Runner(second, RunOptions(notify=print, in_place=True), [side])
            ratios = []
            for number in range(12):
                seconds = {}
                for runner in (protected, plain)[:: 1 if number % 2 else -1]:
                    seconds[runner] = 1 / runner.run(side, 600).rate
                    shutil.rmtree("checkpoints", ignore_errors=True)
                ratios.append(seconds[protected] / seconds[plain])
            os.chdir("/")
        low, middle, high = statistics.quantiles(ratios)
        print(f"  {name}: {middle - 1:+.1%} (quartiles {low - 1:+.1%} and {high - 1:+.1%})")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["programs", "mirror", "overhead"]:
        print(part, flush=True)
        globals()[part]()
