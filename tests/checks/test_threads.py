import importlib
import sys
from unittest.mock import MagicMock

import pytest

from helpers import found, library, measurement, only, write
from mldoctor import Skip
from mldoctor_checks.libraries.onnxruntime import checks as onnxruntime
from mldoctor_checks.libraries.scipy import checks as scipy
from mldoctor_checks.system import placement, threads
from mldoctor_worker import native

ONE = {"numpy": library(threads=1)}
FULL = {"numpy": library()}
ONE_CPU = {"limits": {"cpus": 1, "cores": 1, "affinity": [0]}}


@pytest.mark.parametrize(
    ("probe", "variables", "winner", "unset"),
    [
        (library(threads=1), {"OMP": "1"}, "OMP", ["OMP"]),
        (library(threads=1), {"OMP": "8", "OPENBLAS": "1"}, "OPENBLAS", ["OPENBLAS"]),
        (library(threads=1), {"OMP": "1", "GOTO": "1,4"}, "GOTO", ["GOTO", "OMP"]),
        (library(threads=1), {"OMP": "1", "OPENBLAS": "0"}, "OMP", ["OMP"]),
        (library(threads=1), {"OMP": "1", "MKL": "1"}, "OMP", ["OMP"]),
        (library(threads=1, layer="openmp"), {"OMP": "1", "OPENBLAS": "8"}, "OMP", ["OMP"]),
        (library("mkl", 2), {"OMP": "8", "MKL": "2"}, "MKL", ["MKL"]),
        (library("torch", 1), {"OMP": "8", "MKL": "1"}, "MKL", ["MKL"]),
    ],
)
def test_the_variable_that_wins_is_named(probe, variables, winner, unset):
    variables = {f"{name}_NUM_THREADS": value for name, value in variables.items()}
    finding = only(threads.too_few, probes={"numpy": probe}, variables=variables)
    assert finding.severity == "warning"
    assert finding.summary.startswith(f"{winner}_NUM_THREADS=")
    assert list(finding.remedy.unset) == [f"{name}_NUM_THREADS" for name in unset]


def test_a_hard_limit_counts_though_the_pool_hides_it():
    probes = {"torch": library("torch", 8)}
    assert only(
        threads.too_few, probes=probes, variables={"OMP_THREAD_LIMIT": "1"}
    ).remedy.unset == ("OMP_THREAD_LIMIT",)


@pytest.mark.parametrize(
    "machine",
    [{"limits": {"cores": 4}}, {"limits": {"quota_cpus": 4.5}}, {"cpu": {"performance_cores": 4}}],
    ids=["smt", "quota", "fast cores"],
)
def test_four_threads_can_be_all_that_is_useful(machine):
    probes, variables = {"numpy": library(threads=4)}, {"OMP_NUM_THREADS": "4"}
    assert not found(threads.too_few, machine=machine, probes=probes, variables=variables)


def test_under_a_quota_the_remedy_is_the_quota_and_not_the_host():
    finding = only(
        threads.too_few,
        machine={"limits": {"quota_cpus": 4.0}},
        probes=ONE,
        variables={"OMP_NUM_THREADS": "1"},
    )
    assert finding.remedy.set == {"OMP_NUM_THREADS": "4"}


@pytest.mark.parametrize(
    ("launcher", "severities"),
    [
        ({"LOCAL_WORLD_SIZE": "8"}, []),
        ({"LOCAL_WORLD_SIZE": "2"}, ["note"]),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "8"}, []),
        ({"RAY_RAYLET_PID": "set"}, ["note"]),
        ({"SLURM_CPUS_PER_TASK": "1"}, []),
        ({"SLURM_STEP_TASKS_PER_NODE": "1(x2),8", "SLURM_NODEID": "2"}, []),
        ({"SLURM_CPUS_PER_TASK": "8"}, ["warning"]),
    ],
)
def test_one_thread_under_a_launcher(launcher, severities):
    findings = found(threads.too_few, probes=ONE, variables={"OMP_NUM_THREADS": "1", **launcher})
    assert [each.severity for each in findings] == severities


def test_one_thread_hidden_by_one_cpu_is_still_a_suspect():
    finding = only(threads.too_few, machine=ONE_CPU, probes=ONE, variables={"OMP_NUM_THREADS": "1"})
    assert (finding.severity, finding.remedy.unset) == ("note", ("OMP_NUM_THREADS",))


def test_blis_needs_telling():
    assert only(threads.too_few, probes={"numpy": library("blis", 1)}).remedy.set == {
        "BLIS_NUM_THREADS": "8"
    }


def test_a_pool_that_caps_itself_is_only_a_suspect():
    variables = {"OMP_NUM_THREADS": "64"}
    assert only(threads.too_many, probes=FULL, variables=variables).severity == "note"
    finding = only(
        threads.too_many, probes={**FULL, "sklearn": library("openmp", 64)}, variables=variables
    )
    assert (finding.severity, finding.experiment.benchmarks) == ("warning", ("sklearn.boosting",))


def test_pools_above_a_quota_are_fitted_to_it_with_the_throttling_shown():
    finding = only(
        threads.over_quota,
        machine={"limits": {"quota_cpus": 2.0}},
        probes=FULL,
        variables={"OPENBLAS_NUM_THREADS": "8"},
        benchmarks=[measurement("numpy.matmul-float32", 9, throttled_share=0.95)],
    )
    assert finding.remedy.set == {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    assert "95%" in finding.evidence[0]
    assert not found(threads.over_quota, machine={"limits": {"quota_cpus": 7.5}}, probes=FULL)


def test_onnxruntime_ignores_the_quota():
    probes = {"onnxruntime": library("onnxruntime")}
    assert not found(onnxruntime.threads, probes=probes)
    finding = only(onnxruntime.threads, machine={"limits": {"quota_cpus": 2.0}}, probes=probes)
    assert "intra_op_num_threads = 2" in finding.remedy.text


def test_a_narrow_affinity_is_widened_to_the_cpuset():
    assert only(placement.affinity, machine=ONE_CPU, probes=ONE).remedy.cpus == tuple(range(8))
    assert not found(placement.affinity, machine={"limits": {**ONE_CPU["limits"], "cpuset": [0]}})
    assert not found(
        placement.affinity, machine={"limits": {**ONE_CPU["limits"], "quota_cpus": 1.0}}
    )


def test_a_schedulers_pinning_is_left_alone_unless_it_is_short():
    assert (
        only(placement.affinity, machine=ONE_CPU, variables={"SLURM_CPUS_PER_TASK": "1"}).remedy
        is None
    )
    short = only(placement.affinity, machine=ONE_CPU, variables={"SLURM_CPUS_PER_TASK": "4"})
    assert (short.severity, short.remedy.cpus) == ("warning", None)


@pytest.mark.parametrize(
    ("variables", "severity", "said"),
    [
        ({}, "warning", "to srun too"),
        ({"LOCAL_WORLD_SIZE": "2"}, "warning", "to srun too"),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "2"}, "warning", "mpirun --bind-to none"),
        ({"MPI_LOCALNRANKS": "2"}, "warning", "mpiexec -bind-to none"),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "1", "SLURM_CPUS_ON_NODE": "1"}, "warning", "in place of"),
        # One task's CPUs, shared out among as many ranks, are all in use.
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "8"}, "note", "mpirun pins"),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "4", "SLURM_CPUS_ON_NODE": "4"}, "note", "mpirun pins"),
    ],
)
def test_the_launcher_that_left_a_slurm_task_short_is_named(variables, severity, said):
    variables = {"SLURM_CPUS_PER_TASK": "4", **variables}
    finding = only(placement.affinity, machine=ONE_CPU, variables=variables)
    assert finding.severity == severity
    assert said in repr(finding)
    assert not found(placement.affinity, variables=variables)


def test_binding_is_blamed_only_if_the_import_narrowed_the_cpus():
    def torch(after):
        return {"torch": {**library("torch"), "affinity_at_start": [0, 1], "affinity": after}}

    variables = {"OMP_PROC_BIND": "true"}
    assert not found(placement.binding, probes=torch([0, 1]), variables=variables)
    assert only(placement.binding, probes=torch([0]), variables=variables).remedy.unset == (
        "OMP_PROC_BIND",
    )


def test_processes_times_threads():
    finding = only(placement.processes, probes=FULL, variables={"LOCAL_WORLD_SIZE": "4"})
    assert (finding.remedy.set, finding.experiment.copies) == ({"OMP_NUM_THREADS": "2"}, 4)
    bound = {"limits": {"cpus": 2, "cores": 2, "affinity": [0, 1]}}
    ranks = {"OMPI_COMM_WORLD_LOCAL_SIZE": "4"}
    assert not found(
        placement.processes, machine=bound, probes={"numpy": library(threads=2)}, variables=ranks
    )
    with pytest.raises(Skip):
        found(placement.processes, probes=FULL)


def test_the_best_thread_count_is_named_with_the_layout():
    def swept(four):
        return [measurement("numpy.matmul-float32", 100, scaling={1: 40, 4: four, 8: 100})]

    machine = {"cpu": {"performance_cores": 4}}
    assert not found(placement.best_count, machine=machine, probes=FULL, benchmarks=swept(110))
    finding = only(placement.best_count, machine=machine, probes=FULL, benchmarks=swept(150))
    assert finding.remedy.set == {"OMP_NUM_THREADS": "4"}
    assert "Only 4 cores are fast ones." in finding.evidence


def test_two_copies_of_one_runtime_are_normal_and_two_makers_are_a_note():
    def loading(*names):
        return {"torch": {"pools": [{"kind": "openmp", "threads": 8, "library": n} for n in names]}}

    assert not found(placement.openmp_runtimes, probes=loading("libgomp.so.1", "libgomp-a34b.so.1"))
    assert (
        only(placement.openmp_runtimes, probes=loading("libgomp.so.1", "libiomp5.so")).severity
        == "note"
    )


def test_two_openblas_pools_are_never_more_than_a_note():
    finding = only(
        scipy.competing_pools,
        thorough=True,
        probes={"scipy": {"pools": [library()["pool"]] * 2}},
    )
    assert (finding.severity, finding.experiment.if_confirmed) == ("note", "note")


@pytest.mark.parametrize(("pool", "severity"), [(2, "note"), (8, "warning")])
def test_under_a_quota_below_one_cpu_a_pool_is_set_against_one_thread(pool, severity):
    probes = {"numpy": library(threads=pool)}
    finding = only(threads.over_quota, machine={"limits": {"quota_cpus": 0.5}}, probes=probes)
    assert finding.severity == severity


@pytest.mark.parametrize("size", [1, 8])
def test_a_read_only_dev_shm_is_named_whatever_the_size_of_the_pool(size):
    def findings(error):
        probe = {
            **library("openmp", size, title="scikit-learn"),
            "values": {"semaphore_error": error},
        }
        return found(threads.too_few, probes={"sklearn": probe})

    (finding,) = findings("Read-only file system")
    assert (finding.severity, finding.changes) == ("warning", ())
    assert "/dev/shm" in finding.summary and "Read-only" in finding.evidence[0]
    assert "/dev/shm" not in repr(findings(None))


def test_mkl_on_tbb_ignores_its_thread_variables():
    probes = {"numpy": library("mkl", 1, "tbb")}
    assert not found(threads.too_few, probes=probes, variables={"MKL_NUM_THREADS": "1"})


@pytest.mark.parametrize(
    ("counts", "to_set"), [({"BLIS_NUM_THREADS": "8"}, {}), ({}, {"BLIS_NUM_THREADS": "8"})]
)
def test_blis_without_a_threading_method_ignores_its_count(counts, to_set):
    variables = {"BLIS_THREAD_IMPL": "single", **counts}
    remedy = only(threads.too_few, probes={"numpy": library("blis", 1)}, variables=variables).remedy
    assert (remedy.set, remedy.unset) == (to_set, ("BLIS_THREAD_IMPL",))


def onnx(count, version="1.29.0", kind="onnxruntime"):
    return {"onnxruntime": {"version": version, "pool": {"kind": kind, "threads": count}}}


def test_onnxruntime_reads_its_variable_from_1_29():
    name, quota = "ORT_INTRA_OP_NUM_THREADS", {"limits": {"quota_cpus": 2.0}}
    finding = only(threads.too_few, probes=onnx(1), variables={name: "1"})
    assert (finding.remedy.unset, finding.experiment.benchmarks) == (
        (name,),
        ("onnxruntime.matmul",),
    )
    assert only(threads.over_quota, machine=quota, probes=onnx(8)).remedy.set == {name: "2"}
    assert not found(onnxruntime.threads, machine=quota, probes=onnx(8))
    assert only(onnxruntime.threads, machine=ONE_CPU, probes=onnx(8)).remedy.set == {name: "1"}
    older = onnx(8, "1.28.0", "onnxruntime-session")
    assert not found(threads.too_few, probes=older, variables={name: "1"})
    assert not found(threads.over_quota, machine=quota, probes=older)


@pytest.mark.parametrize(
    ("top", "is_found"),
    [
        ({"cpu.max": "200000 100000"}, False),
        ({"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"}, False),
        ({"cpu.max": "max 100000"}, True),
        ({"cpu.max": "600000 100000"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, True),
    ],
)
def test_xgboost_obeys_only_the_quota_at_the_top_of_the_mount(tmp_path, monkeypatch, top, is_found):
    monkeypatch.setitem(sys.modules, "xgboost", MagicMock())
    monkeypatch.setattr(native, "openmp_pool", lambda _: native.pool("openmp", 8))
    probe = importlib.import_module("mldoctor_checks.libraries.xgboost.probe")
    del sys.modules[probe.__name__]  # it holds the stand-in
    probes = {"xgboost": {"pool": probe.probe(write(tmp_path, top))["pool"]}}
    quota = {"limits": {"quota_cpus": 2.0}}
    assert bool(found(threads.over_quota, machine=quota, probes=probes)) == is_found
