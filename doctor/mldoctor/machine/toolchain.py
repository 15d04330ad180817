"""Finds compilers and GPU toolkits, and reads their versions from their files. None is run."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import ignoring
from ..model.machine import Tool
from .files import read_bytes

VERSION = r"\d+(?:\.\d+)*"
HEADER_BYTES = 1 << 14
# Under a program's prefix, the folder whose name ends in its version.
VERSIONED_FOLDERS = {
    "gcc": "lib*/gcc/*/[0-9]*",
    "clang": "lib/clang/[0-9]*",
    "cmake": "share/cmake-[0-9]*",
}


def find_tools(variables: Mapping[str, str], root: Path = Path("/")) -> tuple[Tool, ...]:
    """List what a build from source would use with these variables."""
    found = {name: shutil.which(name, path=variables.get("PATH")) for name in VERSIONED_FOLDERS}
    tools = [Tool(name, _program_version(name, path)) for name, path in found.items() if path]
    toolkit = _cuda_toolkit(variables, root)
    if cuda := _defined(_headers(toolkit, "cuda_runtime_api.h"), "CUDART_VERSION"):
        tools.append(Tool("CUDA toolkit", f"{cuda[0] // 1000}.{cuda[0] % 1000 // 10}"))
    headers = (*_headers(toolkit, "cudnn_version.h"), *_headers(root / "usr", "cudnn_version.h"))
    if cudnn := _defined(headers, "CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"):
        tools.append(Tool("cuDNN", ".".join(map(str, cudnn))))
    rocm = Path(variables.get("ROCM_PATH") or root / "opt/rocm")
    if version := re.match(VERSION, _start_of(rocm / ".info/version")):
        tools.append(Tool("ROCm", version[0]))
    return tuple(tools)


def _program_version(name: str, path: str) -> str | None:
    """Read it from a name such as gcc-12, or else from the only such folder beside the program."""
    program = Path(os.path.realpath(path))
    if name not in program.name:  # a wrapper, such as ccache
        return None
    names = [program.name]
    if not re.search(rf"-{VERSION}$", program.name):
        with ignoring(OSError):
            names = [folder.name for folder in program.parent.parent.glob(VERSIONED_FOLDERS[name])]
    versions = {match[0] for each in names if (match := re.search(f"{VERSION}$", each))}
    return versions.pop() if len(versions) == 1 else None


def _cuda_toolkit(variables: Mapping[str, str], root: Path) -> Path:
    """Choose the toolkit's folder in the order in which build scripts look for it."""
    if named := variables.get("CUDA_HOME") or variables.get("CUDA_PATH"):
        return Path(named)
    if nvcc := shutil.which("nvcc", path=variables.get("PATH")):
        prefix = Path(os.path.realpath(nvcc)).parent.parent
        if any(map(os.path.exists, _headers(prefix, "cuda_runtime_api.h"))):
            return prefix
    return root / "usr/local/cuda"


def _headers(prefix: Path, name: str) -> list[Path]:
    folders = ("include", "include/x86_64-linux-gnu", "include/aarch64-linux-gnu")
    targets = (f"targets/{target}-linux/include" for target in ("x86_64", "sbsa"))
    return [prefix / folder / name for folder in (*folders, *targets)]


def _defined(headers: Iterable[Path], *macros: str) -> list[int]:
    """Read these macros from the first header that defines them all."""
    for text in filter(None, map(_start_of, headers)):
        numbers = dict(re.findall(r"#define\s+(\w+)\s+(\d+)", text))
        if all(macro in numbers for macro in macros):
            return [int(numbers[macro]) for macro in macros]
    return []


def _start_of(path: Path) -> str:
    return read_bytes(path, HEADER_BYTES).decode("ascii", "replace")
