"""Checks by a dry run that each install command for a GPU resolves, and to the right CUDA.

It asks for the command of each library, platform, Python, driver and card, and gives its
requirements to `uv pip compile`. No wheel is installed, and no GPU is needed. Words on the command
line choose libraries.
"""

import functools
import itertools
import re
import shlex
import subprocess
import sys
from collections import defaultdict

from packaging.version import Version

import environments
from mldoctor.testing import make_facts
from mldoctor_checks.system import cuda

LIBRARIES = ("jax", "tensorflow", "onnxruntime", "cupy", "torch")
PLATFORMS = {
    cuda.LINUX_X86: "x86_64-manylinux_2_34",
    cuda.LINUX_ARM: "aarch64-manylinux_2_34",
    cuda.WINDOWS: "x86_64-pc-windows-msvc",
}
PYTHONS = [f"3.{minor}" for minor in range(6, 17)]
# The newest CUDA of the driver, and the card's compute capability.
GPUS = [(11, (8, 0)), (12, (6, 1)), (12, (8, 9)), (12, (12, 0)), (13, (7, 0)), (13, (9, 0))]


def printed(library, platform, python, driver, capability):
    """The arguments of the first install in the advice. Empty if it has no command."""
    system, machine = platform.split()
    gpu = {"name": "card", "driver_cuda": f"{driver}.0", "capability": capability}
    facts = make_facts(
        machine={"system": {"name": system}, "gpus": [gpu]},
        python={"version": f"{python}.0", "machine": machine, "installer": {"wheels": "uv"}},
    )
    commands = cuda.install(facts, library, "").commands
    words = shlex.split(commands[0]) if commands else []
    return tuple(word for word in words[5:] if not word.startswith("--reinstall"))


@functools.cache
def resolve(words, platform, python):
    """The versions that uv chooses, by name, and what it said."""
    options = [word for word in words if word.startswith("--")]
    done = subprocess.run(
        [
            environments.build("installers") / "bin/uv",
            *("pip", "compile", "-", "--no-python-downloads", "--only-binary=:all:", *options),
            f"--python-version={python}",
            f"--python-platform={PLATFORMS[platform]}",
        ],
        input="\n".join(word for word in words if word not in options),
        capture_output=True,
        text=True,
    )
    return dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", done.stdout)), done.stderr


@functools.cache
def is_reachable(option):
    return "Failed to fetch" not in resolve(("torch", option), cuda.LINUX_X86, "3.12")[1]


def outcome(words, platform, python, driver, capability):
    if not all(is_reachable(word) for word in words if word.startswith("--torch-backend")):
        return "not run: PyTorch's index cannot be reached"
    versions, said = resolve(words, platform, python)
    if not versions:
        return f"FAILED: {' '.join(said.split())[-200:]}"
    if "does not have an extra" in said:
        return "FAILED: the release has no such extra"
    runtime = next((v for n, v in versions.items() if n.startswith("nvidia-cuda-runtime")), "0")
    if Version(runtime).major > (driver if capability >= cuda.TURING else min(driver, 12)):
        return f"FAILED: it brings CUDA {runtime}"
    cudnn = Version(versions.get("nvidia-cudnn-cu12", "0"))
    if capability < cuda.TURING and cudnn >= Version("9.11"):
        return f"FAILED: cuDNN {cudnn} has dropped the card"
    return "resolves"


def main():
    print("| Installs | Platform | Pythons | Result |\n|---|---|---|---|")
    failures = 0
    for library in sys.argv[1:] or LIBRARIES:
        rows = defaultdict(dict)
        for platform, python, gpu in itertools.product(PLATFORMS, PYTHONS, GPUS):
            if words := printed(library, platform, python, *gpu):
                rows[words, platform, outcome(words, platform, python, *gpu)][python] = None
        for (words, platform, result), pythons in rows.items():
            failures += result.startswith("FAILED")
            print(
                f"| `{shlex.join(words)}` | {platform} | {', '.join(pythons)} | {result} |",
                flush=True,
            )
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
