import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import ROOT
from mldoctor.commands import session
from mldoctor.machine import load

ENVS = Path(os.environ.get("MLDOCTOR_ENVS", ROOT / ".envs"))


@pytest.fixture(autouse=True, scope="session")
def no_thread_settings():
    """A test's expectations must not depend on the shell that runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if re.fullmatch(
                r"\w+_NUM_THREADS|VIRTUAL_ENV|CONDA_PREFIX|FORCE_COLOR|SLURM_\w+|PYTEST_XDIST_\w+",
                name,
            ):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def real():
    """The folder of an environment from benchmarks/environments.toml, if it has been built."""

    def folder(name):
        if not (ENVS / name / "recipe.json").exists():
            is_needed = name == "many" and os.environ.get("MLDOCTOR_NEEDS_ENVS")
            (pytest.fail if is_needed else pytest.skip)(
                f"needs `python benchmarks/environments.py {name}`"
            )
        return ENVS / name

    return folder


def pytest_collection_modifyitems(items):
    for item in items:
        if {"real", "bare"} & set(item.fixturenames) or "released" in item.path.parts:
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def bare(tmp_path):
    """A real, empty virtual environment, to put broken things in."""
    folder = tmp_path / "énv with spaces"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    return SimpleNamespace(folder=folder, python=python, site=next(folder.rglob("site-packages")))


@pytest.fixture
def quiet(monkeypatch):
    """Let trials run in this process however busy the machine is."""
    monkeypatch.setattr(session, "taking_turns", lambda *_: contextlib.nullcontext(True))
    for threshold in ("LOST_CPUS", "STEAL_SHARE", "SWAP_BYTES_PER_S", "MEMORY_STALL_SHARE"):
        monkeypatch.setattr(load, threshold, float("inf"))
