"""All that is known of one library. docs/plugins.md describes the form."""

import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from .plugin import Probe
from .record import Record
from .rule import REMOVED_KEYS, Rules

Role = Literal[
    "interpreter", "core", "blas", "gpu", "device", "own-kernels", "incidental", "companion"
]
VariableRole = Literal["switch", "choice", "threads", "result", "device"]
MachineCondition = Literal["apple", "cores", "linux", "quota", "smt"]
Subject = Literal["instructions", "jit", "allocator", "debugging", "protobuf", "gpu"]
# In the order in which the patterns for them are tried.
Doing = Literal[
    "starting-workers",
    "importing",
    "compiling",
    "predict-overhead",
    "waiting-for-input",
    "reading",
    "decoding",
    "idle",
    "waiting",
    "preparing-input",
    "computing",
]


class LibraryTable(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of library.toml. Once it is loaded, each benchmark in it has its whole id."""


class ThreadPool(LibraryTable, frozen=True, kw_only=True):
    benchmarks: tuple[str, ...]  # that show what its threads are worth, large work first
    rank: int = 100  # among the libraries: large work first, small work last
    variables: tuple[str, ...] = ()  # that size a pool of its own, strongest first
    caps: tuple[str, ...] = ()  # variables that limit it, whatever those say
    openmp: bool = False
    fits_quota: bool = False


class ImportIf(LibraryTable, frozen=True, kw_only=True):
    """More reasons to import a library that is otherwise known from its metadata alone."""

    other_build: bool = False  # it is not a wheel that was published for Linux
    gpu: bool = False
    installed: tuple[str, ...] = ()  # one of these distributions is


class StackPattern(LibraryTable, frozen=True, kw_only=True):
    """What a stack sample shows a thread to be doing. Any of frame, leaf and line may match."""

    doing: Doing
    frame: str | None = None  # "file:function" in any frame of the stack
    leaf: str | None = None  # the same, in the innermost frame
    line: str | None = None  # the source of the innermost line, if that is the user's
    inside: str | None = None  # the row counts only inside a frame that matches this
    before: Doing | None = None  # try it earlier than its own kind


class Setting(LibraryTable, frozen=True, kw_only=True):
    """A variable or a state that slows work down when it is left on."""

    check: Subject
    says: str
    source: str
    variables: tuple[str, ...] = ()
    on: str = ".+"  # a pattern for the values that the variable's owner takes to mean this
    separator: str = ""  # for a list of flags, of which only those that match are at fault
    state: str = ""  # a key of the probe's answer: the running library's own word, which decides
    effect: str = ""  # a function of checks.py: whether the library obeyed the variable
    subject: str = ""  # what to call the state when no variable caused it
    benchmarks: tuple[str, ...] = ()
    gpus: int = 0  # how many a library must see for it to matter
    cpu_has: str = ""
    system: str = ""
    fix: str = ""  # for a variable that a job may need: advice in place of its removal
    established: bool = False  # it costs 1.2× or more wherever it applies
    library: str = ""  # filled in for it


class Regression(LibraryTable, frozen=True, kw_only=True):
    packages: tuple[str, ...]
    range: str
    effect: str
    fix: str
    source: str
    when: tuple[MachineCondition, ...] = ()
    applies: str = ""  # a function of checks.py, as one more condition
    needs_probe: bool = False  # that function reads the probe's answer
    rewrite: tuple[str, ...] = ()  # the slow benchmark, and the better way to write it
    flag: tuple[str, str] | None = None  # a variable and a flag to add to it, tried on `benchmark`
    benchmark: str = ""


class Declared(LibraryTable, frozen=True, kw_only=True):
    """The parts of library.toml that are used as they are written."""

    title: str
    order: int = 100  # in which the libraries are examined and shown
    examined: bool = True  # False: it has no probe, and is known only in a watched job
    import_if: ImportIf | None = None  # None: it is always imported
    # Libraries that its import loads only if they are there. Each has a worker of its own.
    imports_without: tuple[str, ...] = ()
    roles: tuple[Role, ...] = ()
    folders: tuple[str, ...] = ()  # of site-packages, by which a job is seen to use it
    builds: str | None = None  # a pattern for the distributions that overwrite one another
    variables: dict[str, VariableRole] = {}  # by pattern; the first that matches decides
    pool: ThreadPool | None = None
    slow_to_measure: bool = False  # its benchmarks take a second to compile
    blas_benchmarks: tuple[str, ...] = ()
    traps: tuple[str, ...] = ()  # functions of traps.py
    loader_frame: str | None = None  # a pattern for the frame that a data loader's worker runs
    caches: dict[str, str] = {}  # by the variable that moves one: where it is otherwise


class Library(Declared, frozen=True, kw_only=True):
    name: str
    package: str  # the folder, as Python imports it
    folder: Path
    probe: Probe
    activities: tuple[StackPattern, ...]
    settings: tuple[Setting, ...]
    regressions: tuple[Regression, ...]

    def file(self, name: str) -> Path | None:
        return self.folder / name if (self.folder / name).is_file() else None

    def imported(self, name: str) -> Any:
        """One of the folder's modules that run in mldoctor's own process, if it is there."""
        return (
            importlib.import_module(f"{self.package}.{name}") if self.file(f"{name}.py") else None
        )

    def function(self, name: str) -> Callable[..., Any] | None:
        """A function of its checks.py, if there is one of this name."""
        return getattr(self.imported("checks"), name, None)

    def rules(self) -> Rules:
        """Its rules.toml. Only a watched job needs it, so it is read when it is first asked for."""
        return _rules(self.file("rules.toml"), self.name)

    def has_benchmark(self, benchmark: str) -> bool:
        return benchmark in map(self.probe.benchmark_id, self.probe.benchmarks)


@functools.cache
def _rules(file: Path | None, library: str) -> Rules:
    written = msgspec.toml.decode(file.read_text("utf-8-sig")) if file else {}
    try:
        rules = msgspec.convert(written, Rules)
    except msgspec.ValidationError as error:
        for key, upgrade in REMOVED_KEYS.items():
            if f"unknown field `{key}`" in str(error):
                raise ValueError(f"rules.toml no longer has the key `{key}`: {upgrade}") from None
        raise
    return replace(rules, rule=tuple(replace(r, name=f"{library}.{r.name}") for r in rules.rule))
