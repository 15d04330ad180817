import compileall
import os

from helpers import NEVER_BUSY, finding, found, only, report, status, write
from mldoctor_checks.system import start_up

NO_WRITING = {"PYTHONDONTWRITEBYTECODE": "1"}
# Compiling this takes far longer than starting Python.
SLOW_TO_COMPILE = "def f():\n" + "    x = [1, f, {2: f}]\n" * 20_000


def uncompiled(name="numpy", writable=True, **changes):
    values = {"without_bytecode": {name: {"folder": "/env/site", "writable": writable}}}
    python = {"modules": {"numpy": "/env/site/numpy/__init__.py"}}
    return {"probes": {"python": {"values": values}}, "python": python, **changes}


def test_missing_bytecode_is_a_fault_only_if_it_cannot_be_saved():
    assert not found(start_up.bytecode, **uncompiled())
    assert not found(start_up.bytecode, **uncompiled("tqdm", variables=NO_WRITING))
    assert not found(start_up.bytecode, **uncompiled(variables={"PYTHONDONTWRITEBYTECODE": "0"}))
    assert "read-only" in only(start_up.bytecode, **uncompiled(writable=False)).evidence[0]
    remedy = only(start_up.bytecode, **uncompiled(variables=NO_WRITING)).remedy
    assert remedy.commands == ("/env/bin/python -m compileall -qq -j0 /env/site",)


def test_the_bytecode_trial_writes_nothing_into_the_environment(bare):
    write(bare.site, {"numpy/__init__.py": SLOW_TO_COMPILE})
    words = ("--only", "python.bytecode", "--python", bare.folder)
    data = report(*words, variables=NO_WRITING, command=NEVER_BUSY)
    assert finding(data, "python.bytecode")["trial"]["verdict"] == "confirmed"
    assert not list(bare.site.rglob("*.pyc"))
    compileall.compile_dir(bare.site, quiet=1)
    assert status(report(*words, "--quick", variables=NO_WRITING), words[1])["status"] == "passed"
    os.utime(bare.site / "numpy/__init__.py", (1, 1))  # which makes the bytecode stale
    assert status(report(*words, "--quick", variables=NO_WRITING), words[1])["status"] == "found"


def test_the_slow_hook_is_named(bare):
    write(bare.site, {"slow.pth": "import time; print('x'); time.sleep(0.5)", "quick.pth": "."})
    data = report("--quick", "--only", "python.start-up-hooks", "--python", bare.folder)
    first = data["findings"][0]
    assert first["severity"] == "warning" and first["summary"].startswith("slow.pth adds")
