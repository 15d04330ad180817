"""A smoke test of every command, on Python 3.10 with the lowest allowed version of each dependency."""

import shutil
import subprocess
import sys

import msgspec
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import mldoctor
from helpers import KEEP, NEVER_BUSY, ROOT, finding, report, run, write

pytestmark = pytest.mark.slow

DEPENDENCIES = msgspec.toml.decode((ROOT / "pyproject.toml").read_bytes())["project"][
    "dependencies"
]


@pytest.fixture(scope="module")
def python(real):
    return real("lowest") / "bin/python"


@pytest.fixture(scope="module")
def doctor(python):
    return [python, *NEVER_BUSY[1:]]


def test_every_dependency_is_at_its_lower_bound(doctor):
    packages = report("preflight", command=doctor)["facts"]["python"]["packages"]
    installed = {each["name"]: Version(each["version"]) for each in packages}
    for needed in map(Requirement, DEPENDENCIES):
        (bound,) = (each.version for each in needed.specifier if each.operator == ">=")
        assert installed[canonicalize_name(needed.name)] == Version(bound)


def test_it_examines_a_current_numpy_and_writes_every_format(doctor, real, tmp_path):
    files = [tmp_path / f"r.{suffix}" for suffix in ("json", "md", "html", "txt", "xml")]
    outputs = [word for file in files for word in ("-o", file)]
    variables = {"OMP_NUM_THREADS": "1", "PYTHONMALLOC": "debug"}
    data = report("--python", real("newest"), *outputs, variables=variables, command=doctor)
    assert data["facts"]["probes"]["numpy"]["pools"][0]["threads"] == 1
    assert finding(data, "settings.allocator")["trial"]["pairs"] >= 6
    assert [each for each in data["checks"] if each["status"] == "failed"] == []
    assert all("settings.allocator" in file.read_text("utf-8") for file in files)
    compared = report("compare", *files[1:3], command=doctor)
    assert "numpy.matmul-float32" in compared["comparison"]["alike"]


def test_its_own_numpy_runs_every_benchmark(doctor):
    data = report("--only", "speed.unexplained", command=doctor)
    assert data["left_out"] == [] and "numpy.exp" in [each["id"] for each in data["benchmarks"]]


def test_preflight_reads_its_files(doctor, tmp_path):
    write(tmp_path, {"mldoctor.toml": 'fail-on = "never"'})
    (tmp_path / "r.txt").write_text("numpy>=1 # é\nabsent; os_name != 'x'\n", encoding="utf-16")
    data = report("preflight", "-r", "r.txt", cwd=tmp_path, command=doctor)
    assert [each["id"][:14] for each in data["findings"] if each["severity"] == "error"] == [
        "require.absent"
    ]


def test_watch_samples_a_job(doctor, python, tmp_path):
    job = [python, ROOT / "benchmarks/clinic/jobs/plain.py", "python", "4"]
    done = run("watch", *KEEP, "-o", tmp_path / "r.json", "--", *job, keep=False, command=doctor)
    seen = mldoctor.load(tmp_path / "r.json")
    assert done.returncode == 0 and seen.facts.job.python and seen.facts.job.timeline
    assert [each for each in seen.left_out if "not permitted" not in each] == []


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
def test_it_reads_a_simulated_gpu(doctor, tmp_path):
    library, source = tmp_path / "libnvidia-ml.so.1", ROOT / "tests/gpu/nvml.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    variables = {"LD_LIBRARY_PATH": str(tmp_path), "STAND_IN_GPU": "hot"}
    data = report("--quick", "--only", "gpu", variables=variables, command=doctor)
    assert finding(data, "gpu.throttled")["severity"] == "warning"


def test_the_cpu_is_described_where_the_system_does_not_do_that(python):
    code = "from mldoctor_worker.devices import cpu; print(cpu()['count'])"
    assert int(subprocess.check_output([python, "-c", code])) >= 1
