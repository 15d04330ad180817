"""The commands that install a GPU build. benchmarks/run_gpu_installs.py resolves them."""

import subprocess
import sys

import pytest

from helpers import write
from mldoctor.testing import make_facts
from mldoctor_checks.system import cuda


def advice(
    library,
    python="3.12",
    driver=12,
    card=(8, 9),
    packages=None,
    system="Linux",
    probes=None,
    **more,
):
    listed = [
        {"name": name, "version": version, "requires": ["torch==2.15.0"] * (name == "vllm")}
        for name, version in (packages or {}).items()
    ]
    gpu = {"name": "card", "driver_cuda": f"{driver}.0", "capability": card}
    facts = make_facts(
        machine={"gpus": [gpu], "system": {"name": system}},
        python={"version": f"{python}.1", "packages": listed, **more},
        probes=probes or {},
    )
    return cuda.install(facts, library, "")


@pytest.mark.parametrize(
    ("version", "driver", "card", "backend"),
    [
        ("2.13.0+cpu", 13, (8, 9), "cu130"),
        ("2.13.0", 13, (7, 0), "cu126"),
        ("2.8.0", 13, (8, 9), "cu126"),
        ("2.8.0", 13, (12, 0), "cu128"),
        ("2.4.1+cpu", 12, (8, 9), "cu121"),
        ("2.16.0", 13, (9, 0), "cu132"),
    ],
)
def test_pytorch_keeps_its_release(version, driver, card, backend):
    remedy = advice("torch", driver=driver, card=card, packages={"torch": version})
    assert remedy.commands[-1].endswith(f"torch=={version.split('+')[0]} --torch-backend={backend}")
    assert not remedy.text


def test_a_change_of_pytorchs_release_is_said_with_what_it_breaks():
    packages = {
        "torch": "2.15.0",
        "torchvision": "0.30",
        "vllm": "1",
        "flash-attn": "2",
        "tqdm": "4",
    }
    remedy = advice("torch", packages=packages)
    assert "'torch>=2.6,<2.15' torchvision --torch-backend=cu126" in remedy.commands[-1]
    assert "another release" in remedy.text and "install flash-attn and vllm again" in remedy.text


def test_conda_may_change_pytorchs_release_and_says_so():
    held = {"name": "pytorch", "version": "2.7.1", "build": "cpu", "holds": ["torch"]}
    installer = {"conda": "conda", "conda_forge": True, "conda_packages": [held]}
    remedy = advice("torch", card=(7, 0), installer=installer)
    assert remedy.commands[0].endswith("'pytorch=*=cuda*' 'cuda-version<13' 'cudnn<9.11'")
    assert "another release" in remedy.text


@pytest.mark.parametrize(
    ("library", "machine", "wanted"),
    [
        ("jax", {"driver": 13}, "'jax[cuda13]>=0.7.2'"),
        ("jax", {"driver": 13, "python": "3.10"}, "'jax[cuda12]>=0.4.27,<0.12.2'"),
        ("jax", {"driver": 13, "packages": {"jax": "0.6.2"}}, "'jax[cuda12]>=0.4.27,<0.12.2'"),
        ("jax", {"driver": 13, "card": (7, 0)}, "<0.12.2' 'nvidia-cudnn-cu12<9.11'"),
        ("tensorflow", {"card": (6, 1)}, ">=2.15' 'nvidia-cudnn-cu12<9.11'"),
        ("tensorflow", {"packages": {"tensorflow": "2.18.0"}}, "'tensorflow[and-cuda]>=2.15'"),
        ("cupy", {"card": (6, 1)}, "'cupy-cuda12x[ctk]>=14'"),
    ],
)
def test_the_build_fits_the_python_and_the_card(library, machine, wanted):
    (command,) = advice(library, **machine).commands
    assert command.endswith(wanted) and "uninstall" not in command


def test_a_release_without_kernels_for_the_card_is_replaced():
    probes = {"tensorflow": {"gpu": {"build": "cuda", "visible": 1, "architectures": ["sm_80"]}}}
    remedy = advice("tensorflow", card=(9, 0), packages={"tensorflow": "2.15.1"}, probes=probes)
    assert "uninstall -y tensorflow" in remedy.commands[0] and "newest release" in remedy.text


@pytest.mark.parametrize(
    ("library", "machine", "said"),
    [
        ("tensorflow", {"driver": 11}, "Python 3.9 to 3.10"),
        ("onnxruntime", {"driver": 11, "python": "3.13"}, "Python 3.7 to 3.12"),
        ("onnxruntime", {"python": "3.14", "free_threaded": True}, "free-threaded"),
        ("tensorflow", {"machine": "aarch64"}, "Linux aarch64"),
    ],
)
def test_no_command_is_given_where_there_is_no_wheel(library, machine, said):
    remedy = advice(library, packages={library: "1.0"}, **machine)
    assert not remedy.commands and said in remedy.text


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
@pytest.mark.parametrize(
    ("status", "steps"), [(1, ["install"]), (0, ["install", "uninstall", "install"])]
)
def test_nothing_is_removed_unless_the_new_build_was_installed(tmp_path, status, steps):
    python = write(tmp_path, {"python": f'#!/bin/sh\necho "$3"\nexit {status}\n'}) / "python"
    python.chmod(0o755)
    remedy = advice("onnxruntime", packages={"onnxruntime": "1.22"}, executable=str(python))
    pasted = subprocess.run(
        ["sh", "-c", "\n".join(remedy.commands)], capture_output=True, text=True
    )
    assert pasted.stdout.split() == steps
    assert "uninstall -y onnxruntime onnxruntime-gpu" in remedy.commands[0]
