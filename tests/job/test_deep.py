"""`watch --deep`, on real jobs."""

import os
import subprocess
import sys

import pytest

import mldoctor
from helpers import KEEP, NEVER_BUSY, ROOT, run, write
from mldoctor.monitor.deep import Observer

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs fork")]

MULTIPLY = """
import time, numpy
def multiply(seconds):
    private = numpy.full((150, 150), 987654, "int32")
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        private @ private
"""


def observed(tmp_path, source, python=sys.executable, **variables):
    """What the job printed, and what the observer saw."""
    write(tmp_path, {"job.py": source})
    (tmp_path / "scratch").mkdir()
    observer = Observer(str(tmp_path / "scratch"))
    variables = observer.added_to({**os.environ, **variables})
    done = subprocess.run(
        [python, "job.py"], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout, observer.observations(str(tmp_path))


def test_it_names_the_type_and_tries_the_fix_at_the_jobs_shapes(tmp_path):
    write(tmp_path, {"job.py": MULTIPLY + "multiply(3)"})
    words = ("watch", *KEEP, "--deep", "-o", "r.json", "--", sys.executable, "job.py")
    done = run(*words, keep=False, cwd=tmp_path, command=NEVER_BUSY)
    report = mldoctor.load(tmp_path / "r.json")
    if "not permitted" in " ".join(report.left_out):
        pytest.skip("py-spy is not permitted")
    [found] = [f for f in report.findings if f.subject == "numpy.matmul-without-blas"]
    assert "job.py:7 are int32" in found.evidence[0]
    assert found.trial.workload == "int32 matrix multiplication, 150×150 by 150×150"
    assert done.stdout == "" and "PYTHONPATH" not in report.facts.variables
    assert "987654" not in report.render("json") and "private" not in report.render("json")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_it_reaches_worker_processes(method, tmp_path):
    start = f"multiprocessing.get_context({method!r}).Process(target=multiply, args=(1.5,)).start()"
    source = f"{MULTIPLY}import multiprocessing\nif __name__ == '__main__': {start}"
    _, seen = observed(tmp_path, source, OPENBLAS_NUM_THREADS="1")
    assert any(each.values.get("numpy.left") == "(150, 150)" for each in seen)


def test_the_job_keeps_its_sitecustomize_its_path_and_its_modules(tmp_path):
    write(tmp_path, {"own/sitecustomize.py": "print('mine')"})
    source = (
        "import sys, threading, time, sitecustomize\ntime.sleep(0.8)\n"
        "print(sitecustomize.__file__, sys.path, threading.active_count())\n"
        "print([name for name, m in sorted(sys.modules.items()) if hasattr(m, '__file__')])"
    )
    variables = {"PYTHONPATH": str(tmp_path / "own")}
    printed, seen = observed(tmp_path, source, **variables)
    alone = subprocess.check_output(
        [sys.executable, "job.py"], cwd=tmp_path, env=os.environ | variables
    )
    assert printed == alone.decode() and printed.startswith("mine") and seen[0].place == "job.py:2"


def test_it_keeps_no_object_alive_and_leaves_locals_alone(tmp_path):
    source = """
import time, weakref, numpy
def frees():
    array = numpy.ones(3)
    gone = weakref.ref(array)
    time.sleep(0.55 + 0 * len(array))
    del array
    time.sleep(0.02)
    print(gone())
def reads(a=1):
    names = locals()
    time.sleep(0.3)
    print(names)
frees(), reads()
"""
    assert observed(tmp_path, source)[0] == "None\n{'a': 1}\n"


@pytest.mark.parametrize("name", ["tensorflow1", "newest"])
def test_the_oldest_and_newest_pythons_fork_without_a_word(name, tmp_path, real):
    source = "import os, time\ntime.sleep(0.2)\nif os.fork(): os.wait(), time.sleep(0.8)"
    printed, seen = observed(tmp_path, source, real(name) / "bin/python")
    assert printed == "" and "job.py:3" in [each.place for each in seen]


def test_it_sees_a_real_layer(tmp_path, real):
    source = """
import time, torch
torch.set_num_threads(1)
layer, x = torch.nn.Linear(300, 200).double().eval(), torch.ones(500, 300).double()
end = time.monotonic() + 1.5
while time.monotonic() < end: layer(x)
"""
    values = observed(tmp_path, source, real("many") / "bin/python")[1][0].values
    names = ("dtype", "input", "weight", "threads", "training")
    assert [values[f"torch.{n}"] for n in names] == [
        "float64",
        "(500, 300)",
        "(200, 300)",
        "1",
        "False",
    ]


@pytest.mark.parametrize(
    ("options", "batch", "loss", "is_seen"),
    [
        ("", 50, "table(rows).sum()", True),
        ("sparse=True", 50, "table(rows).sum()", False),
        ("", 20_000, "table(rows).sum()", False),
        ("", 50, "(table(rows) @ table.weight.T).sum()", False),
    ],
    ids=["dense", "sparse", "most rows are read", "it is the output layer too"],
)
def test_it_sees_a_table_that_needs_no_dense_gradient(
    options, batch, loss, is_seen, tmp_path, real
):
    source = f"""
import time, torch
table, rows = torch.nn.Embedding(100_000, 32, {options}), torch.arange({batch})
optimizer = torch.optim.SGD(table.parameters(), lr=1e-9)
end = time.monotonic() + 2
while time.monotonic() < end:
    optimizer.zero_grad()
    loss = {loss}
    loss.backward()
    optimizer.step()
"""
    seen = observed(tmp_path, source, real("many") / "bin/python")[1]
    tables = {(o.values.get("torch.table"), o.values.get("torch.lookups")) for o in seen}
    assert tables - {(None, None)} == ({("(100000, 32)", "50")} if is_seen else set())


def test_it_sees_the_size_of_a_solvers_system(tmp_path, real):
    source = """
import time, scipy.integrate
end = time.monotonic() + 1.5
while time.monotonic() < end:
    scipy.integrate.solve_ivp(lambda t, y: -y, (0, 9), [1, 2, 3], method="BDF")
"""
    values = observed(tmp_path, source, real("many") / "bin/python")[1][0].values
    assert (values["scipy.implicit_solver"], values["scipy.equations"]) == ("BDF", "3")


def test_it_says_when_it_could_not_get_in_and_leaves_nothing_behind(tmp_path):
    words = ("watch", "--deep", "--", sys.executable, "-I", "-c", "raise SystemExit(7)")
    done = run(*words, keep=False, cwd=ROOT, variables={"TMPDIR": str(tmp_path)})
    assert done.returncode == 7 and "loaded the observer" in " ".join(done.stderr.split())
    assert list(tmp_path.iterdir()) == []


def test_it_needs_a_command():
    done = run("watch", "--deep", "--pid", os.getpid(), keep=False)
    assert done.returncode == 2 and "--deep needs the command" in done.stderr
