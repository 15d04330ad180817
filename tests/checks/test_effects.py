"""A setting is reported only if its library obeyed it."""

import pytest

from helpers import AVX512, found, only, report
from mldoctor import Unknown
from mldoctor_checks.system import settings

AVX2 = ["avx", "avx2", "fma"]
DISABLE, ENABLE = "NPY_DISABLE_CPU_FEATURES", "NPY_ENABLE_CPU_FEATURES"


def severities(probe, variables, instructions, version=None, **values):
    findings = found(
        settings.instructions,
        machine={"cpu": {"instructions": instructions}},
        probes={probe: {"version": version, "values": values}},
        variables=variables,
    )
    return " ".join(each.severity for each in findings)


@pytest.mark.parametrize(
    ("variables", "cpu", "on", "off", "expected"),
    [
        # From 2.4, NumPy knows only levels.
        ({DISABLE: "AVX2"}, AVX2, ["X86_V3"], ["X86_V4"], ""),
        ({DISABLE: "X86_V4"}, AVX2, ["X86_V3"], ["X86_V4"], ""),
        ({DISABLE: "X86_V3"}, AVX2, [], ["X86_V3", "X86_V4"], "warning"),
        ({ENABLE: "X86_V2"}, AVX512, [], ["X86_V3", "X86_V4"], "warning"),
        ({DISABLE: "X86_V3"}, AVX512, ["X86_V4"], ["X86_V3"], "note"),
        ({DISABLE: "X86_V4"}, AVX512, ["X86_V3"], ["X86_V4"], "note"),
        # Before that, it knows only single features.
        ({DISABLE: "X86_V3"}, AVX2, ["AVX", "AVX2"], ["AVX512F"], ""),
        ({DISABLE: "AVX2"}, AVX2, ["AVX"], ["AVX2", "AVX512F"], "warning"),
        ({DISABLE: "AVX2"}, ["asimd", "asimdhp"], ["ASIMDHP"], ["SVE"], ""),
        ({DISABLE: "SVE"}, ["asimd", "asimdhp", "sve"], ["ASIMDHP"], ["SVE"], "note"),
        ({DISABLE: "VSX3"}, ["vsx"], ["VSX2"], ["VSX3"], "note"),
        ({}, AVX2, [], ["X86_V3"], ""),
    ],
)
def test_numpys_dispatch_list_decides(variables, cpu, on, off, expected):
    assert severities("numpy", variables, cpu, dispatch=on, dispatch_off=off) == expected


def test_a_numpy_without_a_dispatch_list_reads_no_variable():
    assert not severities("numpy", {DISABLE: "AVX2"}, AVX2, dispatch=Unknown("x"))


@pytest.mark.parametrize(
    ("version", "value", "capability", "expected"),
    [
        ("2.13.0", "avx", "AVX512", ""),
        ("2.13.0", "default", "DEFAULT", "warning"),
        ("2.13.0", "avx2", "AVX2", "note"),
        ("1.8.1", "avx", "AVX", "warning"),
        ("1.8.1", "default", "NO AVX", "warning"),
        ("1.8.1", "avx2", "AVX2", ""),  # its best level
        ("1.4.0", "default", None, "note"),  # it does not say, so a trial must
    ],
)
def test_pytorchs_capability_decides(version, value, capability, expected):
    variables = {"ATEN_CPU_CAPABILITY": value}
    assert severities("torch", variables, AVX512, version, capability=capability) == expected


@pytest.mark.parametrize(("value", "expected"), [("FP16,AVX2", "note"), ("X86_V3", "")])
def test_opencvs_feature_list_decides(value, expected):
    variables = {"OPENCV_CPU_DISABLE": value}
    assert severities("opencv", variables, AVX2, dispatch_off=["AVX2", "AVX512-SKX"]) == expected


@pytest.mark.parametrize(("pure_python", "expected"), [(True, ["warning"]), (False, [])])
def test_protobufs_parser_decides(pure_python, expected):
    findings = found(
        settings.protobuf,
        probes={"protobuf": {"values": {"pure_python": pure_python}}},
        variables={"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"},
    )
    assert [each.severity for each in findings] == expected


@pytest.mark.parametrize(
    ("probe", "name"), [("jax", "JAX_DISABLE_JIT"), ("numba", "NUMBA_DISABLE_JIT")]
)
def test_a_variable_that_says_off_is_not_blamed_for_start_up_code(probe, name):
    def blamed(value):
        probes = {probe: {"values": {"jit_disabled": True}}}
        return only(settings.jit, probes=probes, variables={name: value}).remedy.unset

    assert (blamed("1"), blamed("0")) == ((name,), ())


@pytest.mark.parametrize("name", ["newest", "tensorflow23"])
def test_a_real_numpy_ignores_a_name_from_another_release(real, name):
    words = ("--python", real(name) / "bin/python", "--quick", "--only", "settings.instructions")
    assert report(*words, variables={DISABLE: "AVX2"})["findings"] == []
