"""A script of the user's is never run, however it got on the path. A library beside it is."""

import os
import subprocess
import sys

import pytest

from helpers import ROOT, report, run, write

SCRIPT = "open(__file__ + '.ran', 'w')"
ISOLATED = [sys.executable, "-E", "-m", "mldoctor"]
EDITABLE = '{"dir_info": {"editable": true}}'
IMPORTS = """
import os, sys
sys.path += [sys.argv[1], "../installed"]
from mldoctor_worker import scripts
scripts.guard()
for name in sys.argv[2:]:
    try:
        __import__(name)
    except ImportError:
        pass
"""


def ran(folder):
    return {path.relative_to(folder).as_posix()[: -len(".ran")] for path in folder.rglob("*.ran")}


@pytest.mark.parametrize(
    ("files", "imports", "libraries"),
    [
        ("here/one.py here/two/__init__.py here/three/part.py", "one two three.part", ""),
        ("path/one.py path/colorsys.py", "one colorsys", ""),
        ("path/two/__init__.py path/one.py", "one two", "path/two/__init__.py"),
        # A checkout, and a single file that it needs; but never in place of a standard module.
        (
            "path/two/__init__.py path/one.py path/colorsys.py",
            "two one colorsys",
            "path/two/__init__.py path/one.py",
        ),
        # As `pip install --target` leaves them.
        ("path/listed.py path/one.py path/a-1.dist-info/RECORD", "listed one", "path/listed.py"),
        ("here/listed.py here/one.py here/a-1.dist-info/RECORD", "listed one", "here/listed.py"),
        ("here/mine/__init__.py here/one.py", "one mine", "here/mine/__init__.py"),
    ],
)
def test_what_counts_as_a_library(tmp_path, files, imports, libraries):
    texts = {name: "listed.py,," if "RECORD" in name else SCRIPT for name in files.split()}
    write(tmp_path, {"here/a": "", "installed/mine-1.dist-info/direct_url.json": EDITABLE, **texts})
    subprocess.run(
        [sys.executable, "-B", "-S", "-c", IMPORTS, ROOT / "doctor", *imports.split()],
        cwd=tmp_path / "here",
        env={**os.environ, "PYTHONPATH": str(tmp_path / "path")},
        check=True,
    )
    assert ran(tmp_path) == set(libraries.split())


@pytest.mark.parametrize("entry", ["", "project"])
def test_no_script_is_run_and_a_library_on_the_path_is_examined(tmp_path, entry):
    # Libraries; what NumPy and py-cpuinfo import; and what mldoctor's own packages try to import.
    names = "xgboost numpy random pickle multiprocessing attr org msvcrt winreg"
    project = write(tmp_path / "project", {f"{name}.py": SCRIPT for name in names.split()})
    write(tmp_path, {"checkout/lightgbm/__init__.py": "raise OSError('examined')"})
    path = os.pathsep.join([entry and str(project), str(tmp_path / "checkout")])
    cwd = tmp_path if entry else project
    data = report("--quick", "--only", "python", cwd=cwd, variables={"PYTHONPATH": path})
    assert ran(project) == set()
    assert data["facts"]["probes"]["numpy"]["version"]
    assert "examined" in data["facts"]["failures"]["lightgbm"]["reason"]
    found = (each for each in data["findings"] if each["id"] == "python.shadowed")
    severities = {each["summary"].split()[0]: each["severity"] for each in found}
    assert (
        severities.items()
        >= {"numpy.py": "warning", "xgboost.py": "note", "random.py": "note"}.items()
    )


def test_start_up_code_runs_as_usual_but_imports_no_script(tmp_path, bare):
    write(bare.site, {"hook.pth": "import tempfile"})
    files = {"random.py": SCRIPT, "xgboost.py": SCRIPT, "sitecustomize.py": "import helper"}
    files["helper.py"] = "import os; os.environ['OMP_HOOK'] = '1'"
    variables = {"PYTHONPATH": str(write(tmp_path / "project", files))}
    data = report("--quick", "--python", bare.python, variables=variables, command=ISOLATED)
    assert (ran(tmp_path), data["facts"]["variables"]["OMP_HOOK"]) == (set(), "1")
    assert data["facts"]["python"]["virtual"]


def test_a_required_import_may_be_a_single_file_on_the_path(tmp_path):
    variables = {"PYTHONPATH": str(write(tmp_path, {"settings.py": ""}))}
    words = "preflight", "--require", "import=settings"
    assert run(*words, variables=variables).returncode == 0
    assert run(*words, variables=variables, cwd=tmp_path).returncode == 1
