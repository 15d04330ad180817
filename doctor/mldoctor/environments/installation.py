"""An environment as the parts that can be swapped: its Python, packages and BLAS."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec
from packaging.markers import default_environment

from ..errors import CannotExamine, WorkerError
from ..model.environment import Environment
from ..model.record import Record
from ..process.pool import WorkerPool
from .distributions import Distribution, read_distributions

# The links through which conda-forge's packages reach whichever BLAS is installed.
BLAS_LINKS = ("libcblas.so.3", "libblas.so.3", "liblapack.so.3")
BLAS_PACKAGES = {"openblas": "libopenblas", "mkl": "mkl", "blis": "blis"}


class Interpreter(Record, frozen=True, kw_only=True):
    executable: str
    program: str  # the file behind its links
    home: str
    version: str
    build: str
    abi: str
    free_threaded: bool
    prefix: str
    scripts: str
    folders: tuple[str, ...]  # of packages, in the order in which they are searched

    @property
    def series(self) -> str:
        """Such as 3.11."""
        return ".".join(self.version.split(".")[:2])

    @property
    def can_move_bytecode(self) -> bool:
        return self.series not in ("3.6", "3.7")

    @property
    def markers(self) -> dict[str, str]:
        full = self.version.rstrip("+")
        own = {name: str(value) for name, value in default_environment().items()}
        versions = dict.fromkeys(("python_full_version", "implementation_version"), full)
        return {**own, **versions, "python_version": self.series}


class CondaBlas(Record, frozen=True, kw_only=True):
    title: str  # such as "mkl 2020.0"
    files: tuple[str, ...]
    specs: tuple[str, ...]  # with which conda installs it


class Installation(Record, frozen=True, kw_only=True):
    python: Interpreter
    distributions: Mapping[str, Distribution]
    blas: CondaBlas | None = None


def read_installation(pool: WorkerPool, environment: Environment) -> Installation:
    try:
        described = pool.call_once(environment, "layout.py", "describe")
    except WorkerError as error:
        raise CannotExamine(f"{environment.python} does not start as a Python: {error}") from None
    interpreter = msgspec.convert(described, Interpreter)
    distributions: dict[str, Distribution] = {}
    for folder in reversed(interpreter.folders):
        distributions |= read_distributions(folder, interpreter.scripts, interpreter.abi)
    blas = _conda_blas(Path(interpreter.prefix))
    return Installation(python=interpreter, distributions=distributions, blas=blas)


def _conda_blas(prefix: Path) -> CondaBlas | None:
    records = (path.stem.rsplit("-", 2) for path in prefix.glob("conda-meta/*-*-*.json"))
    installed = {name: (version, build) for name, version, build in records}
    links = [prefix / "lib" / name for name in BLAS_LINKS]
    files = tuple(dict.fromkeys(os.path.realpath(link) for link in links if link.exists()))
    if "libblas" not in installed or not files or re.search(r"[ :]", "".join(files)):
        return None  # LD_PRELOAD cannot name a path with a space or a colon
    version, build = installed["libblas"]
    vendor = build.rpartition("_")[2]
    specs = [f"libblas=*=*{vendor}"]
    if (package := BLAS_PACKAGES.get(vendor, "")) in installed:
        version, build = installed[package]
        threading = "openmp" if "openmp" in build else ""
        specs.append(f"{package}={version}" + (f"=*{threading}*" if threading else ""))
        version = f"{version} {threading}".strip()
    return CondaBlas(title=f"{vendor} {version}", files=files, specs=tuple(specs))
