"""What could not be examined is never passed, and its reason is true."""

import subprocess
import sys

import pytest

from helpers import NEVER_BUSY, finding, judged, report, status, write
from mldoctor import Skip
from mldoctor.testing import make_facts

DENIED = {"type": "unknown", "reason": "permission denied"}
FAST = {"type": "ReadTest", "files": 9, "bytes": 900, "seconds": 0.1, "open_s": 1e-4}
FAST |= {"bytes_per_s": None, "uncached": True}


@pytest.mark.parametrize(
    ("reads", "wanted"),
    [([DENIED, DENIED], "skipped"), ([FAST, DENIED], "skipped"), ([FAST, FAST], "passed")],
)
def test_data_passes_only_if_every_folder_was_read(reads, wanted):
    volumes = [{"role": "data", "path": f"/{n}", "read": read} for n, read in enumerate(reads)]
    checks = judged(make_facts(machine={"volumes": volumes})).checks
    (result,) = (check for check in checks if check.id == "storage.data")
    assert result.status == wanted
    assert wanted == "passed" or "/1: permission denied" in result.reason


@pytest.mark.slow
def test_a_data_folder_that_was_not_read_is_listed_as_left_out(tmp_path):
    data = report("--only", "storage.data", "--data", tmp_path, command=NEVER_BUSY)
    assert [each[:6] for each in data["left_out"]] == ["--data"]


def test_a_library_is_called_not_installed_only_if_it_is_not():
    facts = make_facts(python={"modules": {"jax": "/env/jax/__init__.py"}})
    with pytest.raises(Skip, match="jax was not examined"):
        facts.probe("jax")
    with pytest.raises(Skip, match="cupy is not installed"):
        facts.probe("cupy")
    watched = make_facts(job={"program": "python", "seconds": 5})
    with pytest.raises(Skip, match="cupy was not seen in the job"):
        watched.probe("cupy")


def environment_with(tmp_path, name, code):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    files = {
        f"{name}/__init__.py": code,
        f"{name}-1.0.dist-info/METADATA": f"Name: {name}\nVersion: 1.0\n",
    }
    write(next(tmp_path.rglob("site-packages")), files)
    return tmp_path


@pytest.mark.slow
def test_a_broken_library_is_found_though_its_metadata_is_sound(tmp_path):
    python = environment_with(tmp_path, "pyarrow", "raise ImportError('no libarrow')")
    data = report("--quick", "--python", python)
    assert "no libarrow" in finding(data, "python.broken-import")["evidence"][0]
    assert status(data, "python.broken-import")["status"] == "found"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("when", ["die()", "cpu_count = die"])
def test_a_library_that_is_killed_as_it_loads_is_an_error_about_memory(when, tmp_path):
    code = f"import os\ndef die(): os.kill(os.getpid(), 9)\n{when}"
    data = report("--quick", "--python", environment_with(tmp_path, "pyarrow", code))
    killed = finding(data, "python.broken-import")
    assert killed["severity"] == "error" and "memory" in killed["remedy"]["text"]
