"""The switches of `tune`: their evidence, the search among them, their memory and their lines."""

import itertools
import os
import shlex
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from mldoctor import Finding, RunAtStart
from mldoctor.environments.variables import is_public
from mldoctor.experiments.candidates import candidates
from mldoctor.experiments.switches import remedy_for, why_not_triable, worth_a_run
from mldoctor.experiments.tuning import find_safe_gain
from mldoctor.model.environment import Environment, SetVariable, described, merged, names_of
from mldoctor.model.report import Report
from mldoctor.process.preload import variables_of
from mldoctor.process.supervisor import Supervisor
from mldoctor.registry import Registry
from mldoctor.report.redact import redacted
from mldoctor.report.sections import entry
from mldoctor.testing import make_facts
from mldoctor.workloads.memory import MemoryMeter, MemoryUse
from mldoctor.workloads.side import Side
from mldoctor_checks.job import switches as rows
from simulation import Simulation

GB = 10**9
KEEP, MKL, GC = "MALLOC_MMAP_MAX_", "libmkl_as_intel.so", "gc-threshold"
HUGE, TORCH_HUGE = "GLIBC_TUNABLES", "THP_MEM_ALLOC_ENABLE"
needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="needs a Unix shell")


def watched(doing="computing", system_share=0.02, vendor="amd", job=(), **more):
    """The facts of a first run on two cores. A job that computes does so in PyTorch."""
    cpus = 2 if doing == "computing" else 1
    steady = {"type": "Usage", "start_s": 1, "seconds": 5, "cpus": cpus, "waiting_cpus": 0.02}
    steady |= {"system_cpus": system_share * cpus, "minor_faults_per_s": system_share * 5e5}
    seen = {"program": "python", "seconds": 6, "python": True, "steady": steady}
    seen["activities"] = [{"role": "main", "doing": doing, "place": "job.py:1", "samples": 99}]
    if doing == "computing":
        seen |= {"frameworks": ["torch"], "libraries": ["libgomp.so.1"], "shape": {"threads": 2}}
    machine = {
        "system": {"libc": {"type": "CLibrary", "name": "glibc", "version": "2.36"}},
        "cpu": {"vendor": vendor, "instructions": ["avx", "avx2", "fma"]},
        "limits": {"cpus": 2, "cores": 2},
    }
    return make_facts(machine=machine, job=seen | dict(job), **more)


@pytest.fixture
def installed(monkeypatch):
    """The allocators that the loader knows."""
    names = []
    monkeypatch.setattr(
        "mldoctor.experiments.switches.read", lambda path: "".join(f"/lib/{n}\0" for n in names)
    )
    return names


def chosen(facts, **variables):
    registry = Registry()
    registry.add(rows)
    return worth_a_run(registry.switches, facts, variables)


def listed(facts):
    return candidates(Report("0", "watch", facts, (), ()), chosen(facts))


@pytest.mark.parametrize(
    ("facts", "names"),
    [
        (watched(vendor="intel"), set()),
        (watched(), {MKL}),
        (watched(job={"on_gpu": True}), set()),
        (watched(variables={"LD_PRELOAD": f"/x/{MKL}"}), set()),
        (watched(kept=["LD_PRELOAD"]), set()),
        (watched(vendor="intel", system_share=0.36), {KEEP, HUGE, TORCH_HUGE}),
        (watched(system_share=0.36, variables={"LD_PRELOAD": "libjemalloc.so"}), {MKL, TORCH_HUGE}),
        (watched("python"), {GC}),
        (watched("python", job={"on_gpu": True}), set()),
        (watched("waiting"), set()),
    ],
)
def test_a_switch_is_tried_only_with_its_evidence(facts, names, installed):
    assert {c[0].name for c, kind in listed(facts).items() if kind == "switch"} == names


@pytest.mark.parametrize("exit_status", [None, 0])
def test_no_switch_skips_the_collection_at_exit(exit_status, installed):
    lines = list(map(described, chosen(watched("python", job={"exit_status": exit_status}))))
    assert len(lines) == 2 and not any("disable" in line for line in lines)


def test_threads_are_put_to_sleep_only_if_some_waited_for_a_cpu(installed):
    facts = watched()
    job = replace(facts.job, steady=replace(facts.job.steady, waiting_cpus=0.5))
    sleep = (SetVariable("OMP_WAIT_POLICY", "PASSIVE"),)
    assert sleep not in listed(facts) and sleep in listed(replace(facts, job=job))


def test_one_installed_allocator_is_tried_and_the_users_lists_are_kept(installed):
    def tried():
        found = chosen(watched(system_share=0.4), LD_PRELOAD="a.so", GLIBC_TUNABLES="glibc.x=1")
        return ", ".join(map(described, found))

    assert "GLIBC_TUNABLES=glibc.x=1:glibc.malloc.hugetlb=1" in tried()
    assert "LD_PRELOAD" not in tried()
    installed.append("libjemalloc.so.2")
    assert "LD_PRELOAD=a.so:libjemalloc.so.2, MALLOC_CONF=" in tried()
    installed.append("libtcmalloc_minimal.so.4")
    assert "LD_PRELOAD=a.so:libtcmalloc_minimal.so.4" in tried() and "jemalloc" not in tried()


def test_a_report_may_show_the_variables_of_every_switch(installed):
    installed.append("libjemalloc.so.2")
    changes = [change for switch in chosen(watched(system_share=0.4)) for change in switch]
    assert len(changes) == 7 and all(map(is_public, changes))


def search(facts, gain_of, memory_of=None, free_bytes=8 * GB, **more):
    """`gain_of` and `memory_of` are given the text of a side's changes."""
    job = Simulation(lambda side: 9 / gain_of(described(side.changes)), **more)
    if memory_of:
        job.memory = lambda side: memory_of(described(side.changes))
    side = Side(name="job", command=(), environment=Environment(python="", variables={}))
    job.warm_up(side)
    return find_safe_gain(job.trials, side, listed(facts), free_bytes), job.trials


def convolutions(on):
    memory = 1.8 if KEEP in on or "tcmalloc" in on else 1.6 if HUGE in on or TORCH_HUGE in on else 1
    return memory * (0.55 if "THREADS=1" in on else 1)


def dense_layers(on):
    return (
        (1.5 if MKL in on else 1) * (1.03 if KEEP in on else 1) * (0.52 if "THREADS=1" in on else 1)
    )


def records(on):
    return 2.7 if "(10000000," in on else 1.85 if "(100000," in on else 1


@pytest.mark.parametrize(
    ("facts", "gain_of", "best"),
    [
        (watched(system_share=0.36), convolutions, 1.8),
        (watched(), dense_layers, 1.55),
        (watched(system_share=0.12), dense_layers, 1.55),
        (watched("python", system_share=0.12), records, 2.7),
    ],
)
def test_an_ordinary_job_gets_its_gain_in_fourteen_runs(facts, gain_of, best, installed):
    installed += ["libtcmalloc_minimal.so.4", "libjemalloc.so.2"]
    counts = []
    for seed in range(100):
        ((changes, proof),), trials = search(facts, gain_of, noise=0.03, seed=seed)
        assert proof.trial.verdict == "confirmed" and gain_of(described(changes)) >= 0.9 * best
        counts.append(trials.count)
    assert sum(count <= 14 for count in counts) >= 95, sorted(counts)


def test_gains_are_combined_and_a_switch_stays_whole(installed):
    def gain_of(on):
        return convolutions(on) * (1.3 if MKL in on else 1)

    ((changes, proof),), trials = search(watched(system_share=0.36), gain_of)
    assert sum("THREADS=1" in attempt.change for attempt in trials.tuning().attempts) == 1
    assert names_of(changes) == {KEEP, "MALLOC_TRIM_THRESHOLD_", MKL}
    assert proof.trial.speedup == pytest.approx(1.8 * 1.3)


@pytest.mark.parametrize("speed", [0.8, 1.25])
@pytest.mark.parametrize("runs_before", range(2, 8))
def test_no_needed_part_is_dropped_when_the_machine_changes_speed(runs_before, speed, installed):
    installed.append("libtcmalloc_minimal.so.4")
    runs = itertools.count()

    def gain_of(on):
        return (1.3 if KEEP in on or "tcmalloc" in on else 1) * (1.25 if MKL in on else 1)

    found, _ = search(
        watched(system_share=0.15),
        lambda on: gain_of(on) * (1 if next(runs) < runs_before else speed),
    )
    assert gain_of(described(found[-1][0])) == 1.3 * 1.25


def test_a_lucky_run_hides_no_gain(installed):
    lucky = iter([1.6])

    def gain_of(on):
        return next(lucky, 1) if on == f"preload {MKL}" else 1.5 if KEEP in on else 1

    found, _ = search(watched(system_share=0.2), gain_of)
    assert [proof.trial.verdict for _, proof in found] == ["ruled_out", "confirmed"]
    assert KEEP in names_of(found[-1][0])


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (MemoryUse(2 * GB), MemoryUse(7 * GB), "needs 7.0 GB of memory, and only 8.0 GB are free"),
        (MemoryUse(2 * GB), MemoryUse(3 * GB, GB // 10), "still growing"),
        (MemoryUse(2 * GB), MemoryUse(3 * GB), None),
        (MemoryUse(7 * GB), MemoryUse(7 * GB), None),
        (MemoryUse(2 * GB, GB // 10), MemoryUse(3 * GB, GB // 10), None),
    ],
)
def test_a_switch_that_may_not_fit_gives_way_to_one_that_does(before, after, reason, installed):
    facts = watched(system_share=0.36)
    found, trials = search(facts, convolutions, lambda on: after if KEEP in on else before)
    first, (changes, last) = found[0][1].trial, found[-1]
    assert first.peak_bytes == (before.peak_bytes, after.peak_bytes)
    assert last.trial.verdict == "confirmed" and (KEEP in names_of(changes)) == (reason is None)
    if reason:
        assert first.verdict == "unsafe" and reason in first.reason
        assert "not safe" in [attempt.remark for attempt in trials.tuning().attempts]


def test_the_peak_that_only_the_longer_first_run_reached_counts_too(installed):
    first = iter([MemoryUse(6 * GB)])

    def memory_of(on):
        return next(first, MemoryUse(3 * GB if KEEP in on else 2 * GB))

    found, _ = search(watched(system_share=0.36), convolutions, memory_of)
    assert "needs 7.0 GB" in found[0][1].trial.reason


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps a peak")
def test_the_peak_of_a_child_is_seen_after_it_has_freed_the_memory():
    child = f"'{sys.executable}' -Sc \"b'x' * 80_000_000; print(flush=True); input()\"; true"
    meter, pipes = MemoryMeter(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", child], **pipes) as shell:
        shell.stdout.readline()
        with meter.following(shell.pid):
            while not meter.use().peak_bytes:
                time.sleep(0.02)
        shell.stdin.write(b"\n")
    assert 80e6 < meter.use().peak_bytes < 160e6


@pytest.mark.parametrize(
    ("sizes", "steps_s", "growth"),
    [
        ([1, 2, 3, 4], (1, 4), 1),
        ([1, 2, 3, 4], None, 0),
        ([1, 5, 5, 9], (1, 4), 0),
        ([1, 1, 1, 1, 1, 2, 3, 4, 4, 4], (5, 8), 1),  # between a long start-up and its clean-up
    ],
)
def test_only_a_steady_rise_of_a_stopped_run_is_growth(sizes, steps_s, growth):
    meter = MemoryMeter()
    meter._sizes = list(enumerate(sizes, 1))
    assert meter.use(steps_s) == MemoryUse(sizes[-1], growth)


def pasted(changes, variables, then, shell="sh"):
    """Run the lines of a redacted report in a shell."""
    finding = Finding("warning", "Slow.", remedy=remedy_for(changes, {}, variables))
    report = redacted(Report("0", "tune", make_facts(), (), (finding,)))
    lines = [*entry(report.findings[0], report.facts).commands, then]
    done = subprocess.run(
        [shell, "-c", "\n".join(lines)], env=variables, capture_output=True, text=True
    )
    return done.stdout + done.stderr


@needs_sh
@pytest.mark.parametrize("has_own", [False, True])
def test_a_start_up_line_is_pasted_as_it_was_tried_and_hides_no_sitecustomize(
    has_own, tmp_path, monkeypatch
):
    (own := tmp_path / "own").mkdir()
    (own / "sitecustomize.py").write_text("print('own')")
    (home := tmp_path / "a home").mkdir()
    variables = {"PATH": os.defpath, "HOME": str(home)} | (
        {"PYTHONPATH": str(own)} if has_own else {}
    )
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    changes = merged([rows.COLLECT_LESS.at_start, RunAtStart("greeting", "print('hello')")])
    words = [sys.executable, "-c", "import gc; print(gc.get_threshold()[0])"]
    with Supervisor() as supervisor:
        environment = Environment(python="", variables=variables).with_changes(changes)
        tried = subprocess.run(
            words, env=variables_of(environment, supervisor), capture_output=True, text=True
        )
    assert tried.stdout + tried.stderr == "hello\n" + "own\n" * has_own + "100000\n"
    assert pasted(changes, variables, shlex.join(words)) == tried.stdout


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
def test_an_allocator_and_a_built_library_are_both_preloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    changes = SetVariable("LD_PRELOAD", "libm.so.6"), rows.MKL_AS_INTEL.preload
    said = pasted(changes, variables, "printenv LD_PRELOAD")
    assert said == f"libm.so.6:{tmp_path}/.local/lib/{MKL}\n"
    assert remedy_for(changes, {}, variables).set == {"LD_PRELOAD": said.strip()}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_preload_is_not_tried_without_a_compiler(tmp_path):
    environment = Environment(python="", variables={"PATH": "/nowhere", "HOME": str(tmp_path)})
    supervisor = SimpleNamespace(scratch=str(tmp_path))
    assert why_not_triable(environment, supervisor) == ""
    needing = environment.with_changes([rows.MKL_AS_INTEL.preload])
    assert "needs a C compiler" in why_not_triable(needing, supervisor)
