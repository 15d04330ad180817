"""The real probes of ONNX Runtime and JAX, against stand-ins for builds that need other hardware."""

import importlib
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy
import pytest

from helpers import found, only, write
from mldoctor import Skip
from mldoctor_checks.system import accelerators, gpu
from mldoctor_worker import native

AMD = {"accelerators": {"cards": [{"vendor": "amd", "driver": "amdgpu"}]}}
APPLE = {"system": {"name": "Darwin"}, "cpu": {"vendor": "apple"}}


@pytest.fixture
def probe(monkeypatch):
    def run(name, modules):
        monkeypatch.setattr(native, "MAY_USE_GPU", True)
        for module, stand_in in modules.items():
            monkeypatch.setitem(sys.modules, module, stand_in)
        worker = importlib.import_module(f"mldoctor_checks.libraries.{name}.probe")
        del sys.modules[worker.__name__]  # it holds the stand-ins
        return {name: {"gpu": worker.probe()["gpu"]}}

    return run


def onnxruntime(provider, loads=True):
    def session(model, options, providers):
        return SimpleNamespace(
            get_providers=lambda: providers if loads else ["CPUExecutionProvider"],
            run=lambda names, inputs: [inputs["x"] @ inputs["x"]],
        )

    module = SimpleNamespace(
        __version__="1.24.0",
        get_available_providers=lambda: [provider, "CPUExecutionProvider"],
        SessionOptions=SimpleNamespace,
        InferenceSession=session,
    )
    return {"onnxruntime": module}


@pytest.mark.parametrize("provider", ["DmlExecutionProvider", "MIGraphXExecutionProvider"])
def test_directml_and_migraphx_are_gpu_builds(probe, provider):
    probes = probe("onnxruntime", onnxruntime(provider))
    assert probes["onnxruntime"]["gpu"]["operation"] is True
    assert not found(accelerators.other, machine=AMD, probes=probes)
    with pytest.raises(Skip):
        found(gpu.unused, machine={"gpus": [{"name": "card"}]}, probes=probes)


def test_a_build_with_no_gpu_provider_is_cpu_only(probe):
    probes = probe("onnxruntime", onnxruntime("AzureExecutionProvider"))
    finding = only(gpu.unused, machine={"gpus": [{"name": "card"}]}, probes=probes)
    assert "CPU-only" in finding.summary


def test_a_provider_that_does_not_load_is_an_error_only_beside_its_card(probe):
    probes = probe("onnxruntime", onnxruntime("MIGraphXExecutionProvider", loads=False))
    assert only(accelerators.other, machine=AMD, probes=probes).severity == "error"
    assert only(accelerators.other, probes=probes).severity == "note"


@pytest.mark.parametrize(("default", "notes"), [("METAL", 0), ("cpu", 1)])
def test_jax_metal_is_not_asked_for_by_the_name_gpu(probe, monkeypatch, tmp_path, default, notes):
    def devices(platform=None):
        if platform == "gpu":
            raise RuntimeError("Unknown backend: 'gpu' requested")
        return [SimpleNamespace(platform=platform or default)]

    monkeypatch.syspath_prepend(write(tmp_path, {"jax_plugins/metal_plugin/__init__.py": ""}))
    jax = MagicMock(devices=devices, device_put=lambda array, device: array)
    jax.lax.conv.return_value = numpy.full((6, 6), 9)
    jaxlib = SimpleNamespace(__version__="0.4.34")
    probes = probe("jax", {"jax": jax, "jax.numpy": jax.numpy, "jaxlib": jaxlib})
    findings = found(accelerators.other, machine=APPLE, probes=probes)
    assert [each.severity for each in findings] == ["note"] * notes
