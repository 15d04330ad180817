"""`mldoctor fix`: which shell it writes for, and what it says when `eval` hides its comments."""

import os
import shlex
import subprocess
import sys

import pytest

from helpers import run, write

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs sh")]

ASK = shlex.join(
    [sys.executable, "-c", "from mldoctor.cli.fix import _calling_shell as f; print(f())"]
)


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("setup.sh", f'#!/usr/bin/env bash\necho "$({ASK})"', "bash"),
        ("setup.sh", f'#!/bin/bash\necho "$({ASK} | cat)"', "bash"),
        ("fish", f'#!/bin/bash\necho "$({ASK})"', "bash"),
        ("setup.sh", f"#!/bin/bash\ntimeout 60 timeout 60 timeout 60 {ASK}; true", "bash"),
        ("setup.fish", f"#!{{fish}} -N\necho ({ASK})", "fish"),
    ],
)
def test_a_script_gets_the_lines_of_its_own_shell(name, text, wanted, tmp_path, real):
    fish = real("shells") / "bin/fish"
    script = write(tmp_path, {name: text.replace("{fish}", str(fish))}) / name
    script.chmod(0o755)
    outer = ["bash", "-c"] if wanted == "fish" else [fish, "-N", "-c"]
    variables = {**os.environ, "SHELL": str(outer[0]), "HOME": str(tmp_path)}
    done = subprocess.run([*outer, f"{script}; true"], env=variables, capture_output=True)
    assert done.stdout.decode().strip() == wanted, done.stderr


def test_a_fault_that_no_line_fixes_is_named_on_stderr(tmp_path):
    write(tmp_path, {"site-packages/numpy/__init__.py": "raise ImportError('broken')"})
    words = ("fix", "--only", "python.broken-import")
    done = run(*words, variables={"PYTHONPATH": str(tmp_path / "site-packages")})
    assert "mldoctor: not fixed: NumPy" in done.stderr
    assert "not fixed" not in run(*words).stderr
