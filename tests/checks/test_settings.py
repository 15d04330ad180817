import pytest

from helpers import AVX512, found, only
from mldoctor import Skip
from mldoctor.diagnosis.weigh import with_trial
from mldoctor.environments.variables import changes_the_result
from mldoctor.model.findings import Trial
from mldoctor.registry import Registry
from mldoctor.report.words import brief
from mldoctor_checks.common import without_culprits
from mldoctor_checks.libraries.pytensor import checks as tensor
from mldoctor_checks.system import settings, versions

ALL = {name: {} for name in ("python", "numpy", "torch", "jax", "numba", "opencv", "protobuf")}
CHECKS = (
    settings.instructions,
    settings.jit,
    settings.allocator,
    settings.debugging,
    settings.protobuf,
)


def blamed(variables, probes=ALL, **changes):
    return [
        f for check in CHECKS for f in found(check, variables=variables, probes=probes, **changes)
    ]


@pytest.mark.parametrize(
    ("name", "on", "off"),
    [
        ("ATEN_CPU_CAPABILITY", ["default"], ["DEFAULT", "avx2", "avx512", ""]),
        ("ONEDNN_MAX_CPU_ISA", ["SSE41", "avx"], ["DEFAULT", "AVX2", "ALL"]),
        ("NPY_DISABLE_CPU_FEATURES", ["X86_V3,X86_V4", "AVX512F"], ["", " "]),
        ("NUMPY_MADVISE_HUGEPAGE", ["0", " 00"], ["1", "10"]),
        ("NUMBA_BOUNDSCHECK", ["1", "02"], ["0", "true"]),
        ("TORCHDYNAMO_DISABLE", ["1"], ["true", "0", "11"]),
        ("MALLOC_MMAP_THRESHOLD_", ["65536", "0"], [""]),
        ("PYTHONMALLOC", ["debug", "malloc_debug", "malloc"], ["default", "pymalloc"]),
        ("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", ["python"], ["upb", "cpp"]),
    ],
)
def test_each_value_is_read_as_its_owner_reads_it(name, on, off):
    assert [len(blamed({name: value})) for value in on + off] == [1] * len(on) + [0] * len(off)


def test_a_cap_matters_only_below_the_cpu():
    assert blamed({"ATEN_CPU_CAPABILITY": "avx2"}, machine={"cpu": {"instructions": AVX512}})
    assert not blamed(
        {"ATEN_CPU_CAPABILITY": "default"}, machine={"cpu": {"instructions": ["asimd"]}}
    )


def test_a_variable_that_nothing_reads_is_not_blamed():
    variables = {"ATEN_CPU_CAPABILITY": "default"}
    assert not found(settings.instructions, variables=variables, probes={"numpy": {}})
    with pytest.raises(Skip):
        found(settings.jit, variables=variables, probes={"numpy": {}})


def test_the_running_library_overrules_the_variable():
    assert not blamed({"NUMBA_DISABLE_JIT": "true", "PYTHONTRACEMALLOC": "0"})
    tracing = {**ALL, "python": {"values": {"tracemalloc": True}}}
    assert blamed({"PYTHONTRACEMALLOC": "5"}, tracing)[0].remedy.unset == ("PYTHONTRACEMALLOC",)
    (by_code,) = blamed({}, tracing)
    assert (by_code.severity, by_code.experiment) == ("warning", None)


def test_only_the_guilty_flag_is_taken_from_a_list():
    (finding,) = blamed({"XLA_FLAGS": "--xla_dump_to=/x --xla_backend_optimization_level=0"})
    assert finding.remedy.set == {"XLA_FLAGS": "--xla_dump_to=/x"}


def test_variables_that_freeze_the_allocator_go_together():
    (finding,) = blamed({"MALLOC_MMAP_THRESHOLD_": "1", "MALLOC_TRIM_THRESHOLD_": "1"})
    assert len(finding.remedy.unset) == 2


def test_every_row_names_real_benchmarks_and_variables_that_are_recorded():
    from mldoctor.environments.variables import is_recorded

    registry = Registry.installed()
    for row in settings.ROWS:
        assert f"settings.{row.check}" in registry.checks
        assert all(map(is_recorded, row.variables))
        assert all(map(registry.benchmark, row.benchmarks))
    for _, row in versions.ROWS:
        assert set(row.when) <= set(versions.CONDITIONS)
        assert row.source.startswith("https://")
        assert all(map(registry.benchmark, filter(None, (*row.rewrite, row.benchmark))))


@pytest.mark.parametrize(
    ("name", "version", "affected"),
    [
        ("tensorflow", "1.14.0", False),
        ("tensorflow-cpu", "2.3.1", True),
        ("scikit-learn", "1.5.1", True),
        ("scikit-learn", "1.5.2", False),
        ("torch", "2.9.1+cu128", False),  # it needs a GPU
        ("xgboost", "1.7.0", False),  # it needs a quota
        ("pandas", "junk", False),
    ],
)
def test_regressions_go_by_range_and_condition(name, version, affected):
    findings = found(versions.regression, python={"packages": [{"name": name, "version": version}]})
    assert [each.severity for each in findings] == ["note"] * affected


def test_a_flag_is_added_to_those_already_set_and_only_once():
    python = {"packages": [{"name": "jaxlib", "version": "0.4.33"}]}
    remedy = only(versions.regression, python=python, variables={"XLA_FLAGS": "--a"}).remedy
    assert remedy.set == {"XLA_FLAGS": "--a --xla_cpu_use_thunk_runtime=false"}
    assert not found(versions.regression, python=python, variables=remedy.set)


def theano(**values):
    usual = {"compiler": True, "blas_linked": True, "float_type": "float32", "numba": False}
    return {"theano": {"values": usual | values}}


def test_theano_keeps_its_other_flags():
    variables = {"THEANO_FLAGS": "cxx=,device=cpu"}
    finding = only(tensor.no_compiler, probes=theano(compiler=False), variables=variables)
    assert finding.remedy.set == {"THEANO_FLAGS": "device=cpu"}


def test_numba_needs_no_compiler_and_a_chosen_precision_no_note():
    assert not found(tensor.no_compiler, probes=theano(compiler=False, numba=True))
    assert not found(tensor.no_blas, probes=theano())
    assert found(tensor.no_blas, probes=theano(blas_linked=False))
    assert found(tensor.float64, probes=theano(float_type="float64"))
    assert not found(
        tensor.float64,
        probes=theano(float_type="float64"),
        variables={"THEANO_FLAGS": "floatX=float64"},
    )


@pytest.mark.parametrize(
    ("check", "name", "value", "severity", "said"),
    [
        (settings.protobuf, "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", "python", "warning", "_pb2"),
        (settings.gpu, "NCCL_P2P_DISABLE", "1", "note", "hang"),
        (settings.gpu, "NVIDIA_TF32_OVERRIDE", "0", "note", "less exact"),
        (settings.gpu, "XLA_PYTHON_CLIENT_ALLOCATOR", "platform", "note", "out of memory"),
    ],
)
def test_a_variable_that_a_job_may_need_is_never_removed(check, name, value, severity, said):
    probes = {
        "protobuf": {"values": {"pure_python": True}},
        "jax": {"gpu": {"build": "cuda", "visible": 2}},
    }
    finding = only(check, variables={name: value}, probes=probes)
    assert (finding.severity, finding.changes) == (severity, ()) and said in finding.remedy.text


@pytest.mark.parametrize(
    "name",
    [
        "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION",
        "NVIDIA_TF32_OVERRIDE",
        "NCCL_P2P_DISABLE",
        "GLIBC_TUNABLES",
        "KMP_DUPLICATE_LIB_OK",
        "XLA_PYTHON_CLIENT_PREALLOCATE",
        "PYTORCH_CUDA_ALLOC_CONF",
        "TF_DETERMINISTIC_OPS",
        "NUMBA_THREADING_LAYER",
        "JOBLIB_MULTIPROCESSING",
    ],
)
def test_no_search_removes_what_a_job_may_need(name):
    assert changes_the_result(name)


def test_lower_precision_is_no_change_to_try():
    finding = only(tensor.float64, probes=theano(float_type="float64"))
    assert finding.changes == () and "changes the results" in finding.remedy.text


@pytest.mark.parametrize(("low", "high", "label"), [(0.9, 1.4, "Ruled out"), (1.3, 1.8, "Note")])
def test_a_library_as_fast_as_its_yardstick_gets_one_verdict(low, high, label):
    trial = Trial("untested", "theano.matmul", low * 1.1, low, high, yardstick="OpenBLAS")
    finding = with_trial(only(tensor.no_blas, probes=theano(blas_linked=False)), trial)
    assert brief(finding)[0] == label and "slower" not in finding.summary
    assert (finding.remedy is None) is (label == "Ruled out")


@pytest.mark.parametrize(("name", "unset"), [("LD_LIBRARY_PATH", ()), ("CUDA_X", ("CUDA_X",))])
def test_a_list_that_breaks_a_library_is_not_removed_whole(name, unset):
    remedy = without_culprits((name,), "The GPU")
    assert remedy.unset == unset and (
        unset or f"entry that is at fault out of {name}" in remedy.text
    )
