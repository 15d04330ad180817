"""Facts about the Python under examination."""

import re
from typing import Any, Literal

from .foreign import Own, Variables, Version
from .gpu import GpuSupport
from .installer import Installer
from .record import NOT_GATHERED, Record, Unknown

PROJECT = "project"  # the name of the Command for the environment of the nearest project
# The BLAS, OpenMP, compiler and GPU runtimes, as conda packages or as wheels.
NATIVE_PACKAGE = re.compile(
    r"(lib)?(c?blas|lapack|openblas|blis|flexiblas|mkl|tbb|onednn|magma|gomp|gcc|stdcxx)(-ng)?"
    r"|(llvm|intel)-openmp|_openmp_mutex|nomkl|triton|(lib)?(cudnn|nccl|cublas)"
    r"|cudatoolkit|cuda-(version|toolkit|cudart|nvcc)|(nvidia|rocm|oneccl|intel-sycl)-(?!ml-py).*"
)


class Package(Record, frozen=True, omit_defaults=True):
    name: str  # normalised: lower case, with hyphens
    version: Version
    requires: tuple[Version, ...] = ()  # read for frameworks only
    tag: Version = ""  # its wheel's, likewise
    requires_python: Version = ""  # read for the packages that a framework requires
    installer: Own = ""  # read for frameworks, and for what they require
    origin: Own = ""  # likewise: editable, or from git, a folder or a file; empty for an index


class Command(Record, frozen=True):
    """Something in the user's shell that stands for a Python."""

    name: Own  # python, pip, VIRTUAL_ENV, CONDA_PREFIX or project
    path: str
    is_target: bool | Unknown


class Python(Record, frozen=True):
    executable: str
    version: Version
    implementation: Own = "CPython"
    prefix: str = ""
    platform: Own = ""
    machine: Own = ""
    virtual: bool = False
    conda: bool = False
    debug: bool = False
    optimised: bool | Unknown = NOT_GATHERED
    free_threaded: bool = False
    emulator: Own | None = None
    named: bool = False  # chosen with --python
    commands: tuple[Command, ...] = ()
    modules: dict[str, str] = {}  # the frameworks found, and their files
    shadows: dict[
        str, str
    ] = {}  # the user's scripts that have a library's or standard module's name
    packages: tuple[Package, ...] = ()
    externally_managed: bool = False  # the system owns its packages, and pip refuses to change them
    installer: Installer = Installer()
    compiler: Version = ""
    bits: int | None = None
    locale: str = ""
    encoding: str = ""  # of a text file that is opened without one

    @property
    def of_project(self) -> Command | None:
        """The Python of the project in the working directory, if this one was examined by default."""
        others = (c for c in self.commands if c.name == PROJECT and c.is_target is False)
        return None if self.named else next(others, None)


class Blas(Record, frozen=True, tag=True):
    # openblas, mkl, blis, accelerate, atlas, flexiblas, reference, none or other
    vendor: Own
    version: Version | None = None
    kernel: str | None = None  # the one that runs, not the one it was built on
    path: str | None = None
    build: Version | None = None
    backend: "Blas | None" = None  # the library that FlexiBLAS passes its calls to, if it was found


class Pool(Record, frozen=True):
    kind: Own  # openblas, mkl, blis, openmp, or the framework that owns it
    threads: int
    library: str = ""
    layer: Own | None = None


class ProbeResult(Record, frozen=True):
    """What a worker learnt after importing one framework."""

    name: Own
    title: Own
    version: Version | None = None
    import_s: float = 0.0
    blas: Blas | Unknown | None = None
    pool: Pool | None = None  # the pool that does this framework's work
    pools: tuple[Pool, ...] = ()  # all that the import loaded
    libraries: tuple[str, ...] = ()
    gpu: GpuSupport | None = None
    affinity_at_start: tuple[int, ...] | None = None  # after start-up code, before the import
    affinity: tuple[int, ...] | None = None
    variables: Variables = {}  # what the import set
    has_gil: bool = True  # after the import
    values: dict[str, Any] = {}  # the rest of the probe's answer


class ProbeFailure(Record, frozen=True):
    """Why an installed framework has no ProbeResult."""

    title: Own
    # import: it does not import. fault: the probe crashed or hung. left-out: it was not run.
    # not-needed: its metadata gave no check a reason to import it.
    kind: Literal["import", "fault", "left-out", "not-needed"]
    reason: Own
    module: Own | None = None
    distributions: tuple[Own, ...] = ()
    culprits: tuple[Own, ...] = ()  # variables without which it works
    killed: bool = False  # by SIGKILL, as when memory runs out


class Live(Record, frozen=True):
    """The program that called mldoctor.diagnose(), as it is now."""

    threads: dict[str, int] = {}  # by probe
    states: dict[str, bool | str | None] = {}  # by probe.key, as in a probe's answer
