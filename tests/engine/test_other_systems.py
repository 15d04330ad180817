"""The doctor's own process, on Linux, with the calls that macOS or Windows lacks taken away.

It shows that no path reaches for one of them. It does not show that the system's own calls work.
"""

import json
import os
import subprocess
import sys

import pytest

from helpers import KEEP, ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the real system is at hand"),
]

DISGUISE = """
import builtins, ctypes, platform, signal, subprocess, sys
from unittest import mock
import psutil

system = sys.argv.pop(1)
lacks = "sched_getaffinity sched_setaffinity posix_fadvise O_DIRECT O_NOATIME".split()
if system == "darwin":
    del psutil.Process.cpu_affinity, psutil.Process.io_counters, psutil.Process.memory_maps
else:
    lacks += "killpg getpgid getpgrp getuid sysconf fork pthread_sigmask sigpending".split()
    lacks += "SIGHUP SIGQUIT SIGUSR1 SIGUSR2 SIGALRM SIGCONT SIGSTOP SIGKILL".split()
    signal.valid_signals = lambda: {signal.SIGINT, signal.SIGTERM, signal.SIGABRT, signal.SIGSEGV}
    sys.modules["fcntl"] = sys.modules["resource"] = None
    ctypes.WinDLL = mock.MagicMock()
    for name in ("CreateMutexW", "CreateJobObjectW", "OpenProcess"):
        getattr(ctypes.WinDLL(), name).return_value = 1
platform.system = lambda: {"darwin": "Darwin", "win32": "Windows"}[system]
psutil.LINUX = False

class Disguised:
    def __init__(self, module):
        vars(self).update(module=module, platform=system)
    def __getattr__(self, name):
        return getattr(self.module, name + "_is_absent" * (name in lacks))
    def __setattr__(self, name, value):
        setattr(self.module, name, value)

def ours():
    return sys._getframe(2).f_globals.get("__name__", "").startswith("mldoctor")

def imported(name, *more, real=__import__, **options):
    module = real(name, *more, **options)
    return Disguised(module) if name in ("os", "signal", "sys") and ours() else module

def opened(path, *more, real=open, **options):
    if ours() and str(path).startswith(("/proc", "/sys")):
        raise FileNotFoundError(path)
    return real(path, *more, **options)

builtins.open, builtins.__import__ = opened, imported
import mldoctor.cli
sys.exit(mldoctor.cli.main())
"""
JOB = ["--", sys.executable, ROOT / "benchmarks/clinic/jobs/plain.py"]


@pytest.mark.parametrize("system", ["darwin", "win32"])
@pytest.mark.parametrize(
    "words",
    [
        ["--budget", "20"],
        ["preflight", "--require", "cpus>=1"],
        ["watch"],
        ["tune", "--budget", "5", "--in-place"],
    ],
    ids=lambda words: words[0],
)
def test_a_command_gives_a_whole_report(system, words, tmp_path):
    job = {"watch": [*JOB, "python", "3"], "tune": [*JOB, "python", "0.1"]}.get(words[0], [])
    done = subprocess.run(
        [sys.executable, "-c", DISGUISE, system, *words, *KEEP, "-o", tmp_path / "r.json", *job],
        env={**os.environ, "MLDOCTOR_DEBUG": "1"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    data = json.loads((tmp_path / "r.json").read_text())
    assert data["facts"]["machine"]["system"]["name"] in ("Darwin", "Windows")
    assert [each for each in data["checks"] if each["status"] == "failed"] == []
    assert [each for each in data["left_out"] if "Error" in each] == []
    assert words != ["watch"] or data["facts"]["job"]["steady"]["cpus"] > 0


@pytest.mark.parametrize("system", ["darwin", "win32"])
def test_tune_runs_nothing_where_files_cannot_be_protected(system, tmp_path):
    job = [sys.executable, "-c", "open('ran', 'w')"]
    words = [sys.executable, "-c", DISGUISE, system, "tune", "--", *job]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.returncode == 3 and "--in-place" in done.stderr and not (tmp_path / "ran").exists()
