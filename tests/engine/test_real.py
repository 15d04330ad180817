"""Real BLAS builds and real frameworks, in the environments that .ci/run builds."""

import os
import platform

import pytest

from helpers import KEPT, finding, report
from mldoctor.commands.diagnose import examine
from mldoctor.environments.find import find_python
from mldoctor.environments.target import Target
from mldoctor.machine.cgroup import Cgroups
from mldoctor.machine.cpu import describe_limits
from mldoctor.model.environment import Environment
from mldoctor.model.options import Options
from mldoctor.process.pool import worker_pool
from mldoctor.registry import Registry
from mldoctor.workloads.benchmark import BenchmarkWorkload, same_digest

pytestmark = pytest.mark.slow

LIMITS = describe_limits(Cgroups())
several_cores = pytest.mark.skipif(LIMITS.usable_cores < 2, reason="needs two cores")
WITHOUT_A_RESULT = (
    "new_threads",
    "bandwidth",
)
IN_MANY = "torch tensorflow jax sklearn scipy xgboost lightgbm onnxruntime opencv numba pytensor protobuf pandas"


@pytest.mark.parametrize(
    ("name", "vendor", "version"),
    [
        ("reference", "reference", None),
        ("blis", "blis", ""),
        ("mkl", "mkl", "202"),
        ("mkl2020", "mkl", "2020.0"),
        ("newest", "openblas", "0.3"),
        ("tensorflow1", "openblas", "0.3"),
    ],
)
def test_the_loaded_blas_and_its_pool_are_identified(real, name, vendor, version):
    data = report(
        "--quick", "--only", "blas", "--python", real(name), variables={"OMP_NUM_THREADS": "1"}
    )
    numpy = data["facts"]["probes"]["numpy"]
    assert numpy["blas"]["vendor"] == vendor
    if version is None:
        assert data["findings"][0]["id"] == "blas.unoptimised"
    else:
        assert numpy["blas"]["version"].startswith(version)
        assert (numpy["pool"]["kind"], numpy["pool"]["threads"]) == (vendor, 1)


@pytest.mark.parametrize(
    ("environment", "name"),
    [
        *(("many", name) for name in ["python", "numpy", *IN_MANY.split()]),
        *(("tensorflow1", name) for name in ("python", "numpy", "tensorflow")),
        ("tensorflow23", "tensorflow"),
        ("theano", "theano"),
        ("newest", "python"),
    ],
)
def test_every_benchmark_runs_and_repeats_its_result(real, environment, name):
    if name == "tensorflow" and platform.machine() != "x86_64":
        pytest.skip("its CPU wheel is for x86-64")
    probe = Registry().probes[name]
    with worker_pool(900) as pool:
        pool.usable_cores = LIMITS.usable_cores
        probed = Target(pool, Environment.current(find_python(str(real(environment))))).unchanged(
            probe
        )
        assert probed.result.version or probe.module is None
        results = {}
        for benchmark in probe.benchmarks:
            workload = BenchmarkWorkload(pool, LIMITS, [probed.worker], probe, benchmark).prepare(
                benchmark.sizes[:1]
            )
            results[benchmark.function] = workload.result()
            assert workload.measure() > 0
            if benchmark.function not in WITHOUT_A_RESULT:
                assert results[benchmark.function] and None not in results[benchmark.function]
            again = same_digest(results[benchmark.function], workload.result(), benchmark.tolerance)
            assert again is (None if benchmark.function in WITHOUT_A_RESULT else True), benchmark
    for slow, better in (("predict", "call"), ("matmul", "matmul_fitted")):
        if better in results:
            assert same_digest(results[slow], results[better], 1e-3)


@several_cores
def test_real_frameworks_obey_the_variables_that_are_blamed(real):
    variables = {
        "OMP_NUM_THREADS": "1",
        "NUMBA_NUM_THREADS": "1",
        "OPENCV_FOR_THREADS_NUM": "1",
        "JAX_DISABLE_JIT": "On",
        "NUMBA_DISABLE_JIT": "2",
        "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python",
        "PYTENSOR_FLAGS": "cxx=,linker=py",
    }
    data = report("--quick", "--budget", "300", "--python", real("many"), variables=variables)
    assert {failure["kind"] for failure in data["facts"]["failures"].values()} <= {"not-needed"}
    assert set(IN_MANY.split()).isdisjoint(data["facts"]["failures"])
    assert [each["id"] for each in data["checks"] if each["status"] == "failed"] == []
    few = finding(data, "threads.too-few")
    assert set(few["remedy"]["unset"]) == {
        name for name in variables if name.endswith(("THREADS", "_NUM"))
    }
    for title in (
        "NumPy",
        "SciPy",
        "PyTorch",
        "scikit-learn",
        "XGBoost",
        "LightGBM",
        "Numba",
        "OpenCV",
    ):
        assert title in few["summary"]
    ids = [each["id"] for each in data["findings"] if each["severity"] == "warning"]
    assert [
        ids.count(each) for each in ("settings.jit", "settings.protobuf", "tensor.no-compiler")
    ] == [2, 1, 1]


@several_cores
@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs CPU affinity")
def test_openmp_really_binds_the_importing_thread(real):
    variables = {"OMP_PROC_BIND": "true"}
    data = report(
        "--quick",
        "--only",
        "threads.binding",
        "--budget",
        "300",
        "--python",
        real("many"),
        variables=variables,
    )
    assert finding(data, "threads.binding")["remedy"]["unset"] == ["OMP_PROC_BIND"]


@pytest.mark.usefixtures("quiet")
def test_an_install_is_measured_against_a_named_yardstick(real, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # a full pool stalls beside other tests
    options = Options(python=str(real("reference")), only=("blas.unoptimised",), keep=KEPT)
    (found,) = examine(options, Registry.installed()).findings
    assert found.trial.verdict == "untested"
    assert found.trial.yardstick.endswith("on this machine")
    assert (found.severity, found.trial.pairs >= 6, found.trial.shows_loss) == (
        "warning",
        True,
        True,
    )


@pytest.mark.usefixtures("quiet")
def test_predict_is_measured_against_a_direct_call(real):
    options = Options(python=str(real("tensorflow23")), only=("versions",), keep=KEPT, budget_s=300)
    (found,) = examine(options, Registry.installed()).findings
    assert (found.severity, found.trial.benchmark, found.trial.same_result) == (
        "note",
        "tensorflow.predict",
        True,
    )
    assert (found.trial.verdict, found.trial.shows_loss) == ("confirmed", True)
