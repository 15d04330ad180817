"""OpenMP that pins forked workers, and leaves their parent alone."""

import os
import shutil
import subprocess
import sys

import pytest

from helpers import finding, found, library, only, report, status
from mldoctor import Skip
from mldoctor.machine.cgroup import Cgroups
from mldoctor.machine.cpu import describe_limits
from mldoctor_checks.system import placement
from mldoctor_worker import forks

# It acts as LLVM's OpenMP 16 does.
RUNTIME = """
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>
static int parent;
int omp_get_max_threads(void) {
    if (!parent) parent = getpid();
    if (parent != getpid() && !getenv("OMP_PROC_BIND")) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        sched_setaffinity(0, sizeof one, &one);
    }
    return 2;
}
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux is examined")


def numpy(child, affinity=(0, 1, 2, 3)):
    pools = [{"kind": "openmp", "threads": 4, "library": "libomp.so"}]
    fields = {"pools": pools, "affinity_at_start": [0, 1, 2, 3], "affinity": affinity}
    return {"numpy": {**library(), **fields, "values": {"forked_child": child}}}


def test_a_pinned_child_is_a_warning_with_a_fix_to_try():
    pinned = only(placement.binding, probes=numpy({"cpus": 1, "threads": 4}))
    assert pinned.severity == "warning" and "libomp.so" in pinned.summary
    assert "4 threads on 1 CPU" in pinned.evidence[0]
    assert pinned.remedy.set == {"OMP_PROC_BIND": "false"}
    assert pinned.experiment.benchmarks == ("numpy.forked-workers",)


def test_a_child_that_loses_nothing_is_not_reported():
    assert not found(placement.binding, probes=numpy({"cpus": 4, "threads": 4}))
    assert not found(placement.binding, probes=numpy(None))
    quota = {"limits": {"quota_cpus": 1}}
    assert not found(placement.binding, probes=numpy({"cpus": 1, "threads": 4}), machine=quota)


def test_a_child_of_a_pinned_parent_is_no_second_finding():
    probes, variables = numpy({"cpus": 1, "threads": 4}, [0, 1]), {"OMP_PLACES": "cores"}
    assert only(placement.binding, probes=probes, variables=variables).remedy.unset == (
        "OMP_PLACES",
    )


def test_the_check_does_not_pass_if_no_child_could_be_examined():
    with pytest.raises(Skip, match="no processes"):
        found(placement.binding, probes=numpy({"type": "unknown", "reason": "no processes"}))


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_hangs_is_ended(monkeypatch):
    monkeypatch.setattr(forks, "PATIENCE_S", 0.05)
    reading, writing = os.pipe()
    with pytest.raises(OSError, match="no answer"):
        forks._in_children(lambda: os.read(reading, 1), 2)
    os.close(reading)
    with pytest.raises(BrokenPipeError):  # so no child holds the other end any more
        os.write(writing, b"x")
    os.close(writing)


@on_linux
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_real_fork_shows_the_pinning_and_its_cure(tmp_path):
    if describe_limits(Cgroups()).usable_cpus < 2:
        pytest.skip("needs two CPUs")
    runtime = tmp_path / "libomp.so"
    compiler = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", runtime]
    subprocess.run(compiler, input=RUNTIME, text=True, check=True)

    def examined(**more):
        variables = {"LD_PRELOAD": str(runtime), **more}
        return report("--quick", "--only", "threads.binding", variables=variables)

    pinned = finding(examined(), "threads.binding")
    assert "each forked worker to 1 of" in pinned["summary"]
    assert status(examined(**pinned["remedy"]["set"]), "threads.binding")["status"] == "passed"
