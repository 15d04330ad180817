"""The real pynvml, in real workers, against the stand-in library of nvml.c."""

import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

import mldoctor
from helpers import report, run, write
from mldoctor import Unknown
from mldoctor.commands.diagnose import examine
from mldoctor.gather import devices
from mldoctor.model.gpu import Accelerators, Card
from mldoctor.model.options import Options
from mldoctor.registry import Registry

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc"
    ),
]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvml")
    source = Path(__file__).with_name("nvml.c")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source], check=True
    )
    return str(folder)


@pytest.fixture
def examined(library, bare, monkeypatch, quiet):
    def go(state, python=bare.python, **options):
        monkeypatch.setenv("LD_LIBRARY_PATH", library)
        monkeypatch.setenv("STAND_IN_GPU", state)
        monkeypatch.setattr(
            devices,
            "describe_accelerators",
            lambda driver: Accelerators((Card("nvidia", "nvidia"),), driver),
        )
        return examine(Options(python=str(python), only=("gpu",), **options), Registry.installed())

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return go


@pytest.mark.parametrize(
    ("state", "expected", "said"),
    [
        ("idle", {}, ""),
        ("unsupported", {}, ""),
        ("mig", {"gpu.mig": "note"}, "slice"),
        ("full", {"gpu.shared": "warning"}, "nearly full"),
        # A stand-in can only be loaded by someone else, so that is reported too.
        ("healthy", {"gpu.shared": "warning"}, "99% busy"),
        ("hot", {"gpu.shared": "warning", "gpu.throttled": "warning"}, "88 °C"),
        (
            "capped",
            {"gpu.shared": "warning", "gpu.power-limit": "warning"},
            "nvidia-smi -i 0 -pl 400",
        ),
        ("narrow", {"gpu.shared": "warning", "gpu.link": "warning"}, "PCIe 4 x2"),
        ("old-slot", {"gpu.shared": "warning", "gpu.link": "note"}, "slot allows no more"),
        ("low-clocks", {"gpu.shared": "warning", "gpu.throttled": "warning"}, "at 50% of its top"),
        ("not-loaded", {"gpu.driver": "warning"}, "modprobe"),
        ("mismatch", {"gpu.driver": "warning"}, "different versions"),
        ("lost", {"gpu.driver": "warning"}, "lost a GPU"),
    ],
)
def test_each_state_of_the_card(examined, state, expected, said):
    result = examined(state)
    assert {each.id: each.severity for each in result.findings} == expected
    assert said in repr(result.findings)
    assert not [each for each in result.checks if each.status == "failed"]


def test_an_idle_card_is_described_and_its_link_is_not_judged(examined):
    result = examined("idle")
    (gpu,) = result.facts.machine.gpus
    assert (gpu.driver_cuda, gpu.capability, gpu.memory_bytes, gpu.power_limit_w) == (
        "12.4",
        (8, 0),
        40 << 30,
        400,
    )
    assert {each.id: each.status for each in result.checks}["gpu.link"] == "skipped"
    assert "5e1f0c2a" not in repr(result)


@pytest.mark.parametrize("state", ["shared-memory", "other-bus"])
def test_the_made_up_link_of_a_gpu_on_the_cpus_chip_is_not_judged(examined, state):
    link = next(each for each in examined(state).checks if each.id == "gpu.link")
    assert (link.status, link.reason) == ("skipped", "this GPU is not attached through PCIe")


def test_unsupported_fields_are_unknown_and_not_passed(examined):
    result = examined("unsupported")
    assert result.facts.machine.gpus[0].power_limit_w == Unknown("NVML: Not Supported")
    assert {each.id: each.status for each in result.checks}["gpu.power-limit"] == "skipped"


def test_a_card_whose_name_is_not_text_still_works(examined):
    result = examined("garbled")
    assert ([gpu.name for gpu in result.facts.machine.gpus], result.findings) == (
        ["NVIDIA GPU"],
        (),
    )


@pytest.mark.parametrize(("name", "visible"), [("MIG-77aa0c2a-1111", True), ("MIG-typo", False)])
def test_only_a_slice_that_exists_is_visible(examined, monkeypatch, name, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", name)
    assert examined("mig").facts.machine.gpus[0].visible is visible


def test_a_call_that_hangs_is_given_up(examined, monkeypatch):
    monkeypatch.setattr(devices, "NVML_TIMEOUT_S", 1)
    result = examined("hang")
    assert (result.facts.machine.gpus, result.findings) == (Unknown("NVML: no answer in 1 s"), ())


def test_a_gpu_in_use_is_left_alone_unless_asked(examined):
    assert examined("healthy").facts.device_untimed == devices.IN_USE
    assert examined("healthy", busy_gpu=True).facts.device_untimed != devices.IN_USE


def test_a_variable_that_breaks_the_gpu_is_named(examined, bare, monkeypatch):
    cupy = """
        import os, types, numpy
        ones = numpy.ones
        def count():
            assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"
            return int("CUDA_HARMFUL" not in os.environ)
        runtime = types.SimpleNamespace(runtimeGetVersion=lambda: 12040, getDeviceCount=count)
        cuda = types.SimpleNamespace(runtime=runtime)
    """
    write(bare.site, {"cupy.py": textwrap.dedent(cupy), "numpy.pth": sysconfig.get_path("platlib")})
    for name in ("CUDA_HARMFUL", "CUDA_HARMLESS", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "0")
    (found,) = examined("idle", mode="quick").findings
    assert (found.id, found.severity, found.remedy.unset) == (
        "gpu.unused",
        "error",
        ("CUDA_HARMFUL",),
    )


def test_a_job_on_its_gpu_is_not_told_of_itself_or_warned_of_the_cpu(library, tmp_path):
    driver = shutil.copy(f"{library}/libnvidia-ml.so.1", tmp_path / "libcuda.so.1")
    job = [
        "env",
        f"LD_PRELOAD={driver}",
        "PYTHONMALLOC=debug",
        sys.executable,
        "-c",
        "import time; time.sleep(4)",
    ]
    variables = {"LD_LIBRARY_PATH": library, "STAND_IN_GPU": "healthy", "CUDA_VISIBLE_DEVICES": "0"}
    run("watch", "-o", tmp_path / "r.json", "--", *job, keep=False, variables=variables)
    found = {each.id: each.severity for each in mldoctor.load(tmp_path / "r.json").findings}
    assert (found["job.compute-bound"], found["settings.allocator"]) == ("note", "note")
    assert "gpu.shared" not in found


def test_real_cpu_builds_beside_the_card(library, real):
    variables = {"LD_LIBRARY_PATH": library, "STAND_IN_GPU": "idle"}
    data = report(
        "--quick", "--only", "gpu", "--budget", "300", "--python", real("many"), variables=variables
    )
    probes = data["facts"]["probes"]
    cpu_builds = [
        probe["title"]
        for probe in probes.values()
        if probe["gpu"] and probe["gpu"]["build"] == "cpu"
    ]
    assert {"JAX", "ONNX Runtime"} <= set(cpu_builds)
    for title in cpu_builds:
        assert any(
            each["summary"].startswith(title) and "CPU-only" in each["summary"]
            for each in data["findings"]
        )


def test_a_real_provider_that_is_listed_and_does_not_load(library, real):
    if Path("/dev/nvidiactl").exists():
        pytest.skip("needs a machine with no GPU")
    variables = {"LD_LIBRARY_PATH": library, "STAND_IN_GPU": "idle"}
    data = report("--quick", "--only", "gpu", "--python", real("gpu-packages"), variables=variables)
    errors = [each["summary"] for each in data["findings"] if each["severity"] == "error"]
    assert sorted(each.split()[0] for each in errors) == ["CuPy", "ONNX"]
    without = report("--quick", "--only", "gpu", "--python", real("gpu-packages"))
    assert without["findings"] == []


@pytest.mark.parametrize(
    ("state", "preload", "on_gpu", "share"),
    [
        ("idle", False, False, 0),
        ("healthy", False, False, 0),
        ("healthy", True, True, 0.99),
        ("mig", True, True, None),
    ],
)
def test_watch_follows_the_gpu_that_the_job_may_be_using(
    library, tmp_path, state, preload, on_gpu, share
):
    driver = shutil.copy(f"{library}/libnvidia-ml.so.1", tmp_path / "libcuda.so.1")
    job = ["env", *[f"LD_PRELOAD={driver}"] * preload, "sleep", "3"]
    variables = {"LD_LIBRARY_PATH": library, "STAND_IN_GPU": state, "CUDA_VISIBLE_DEVICES": "0"}
    run("watch", "-o", tmp_path / "r.json", "--", *job, keep=False, variables=variables)
    seen = mldoctor.load(tmp_path / "r.json").facts.job
    assert (seen.on_gpu, seen.timeline[-1].gpu_share) == (on_gpu, share)
