"""What a plugin declares: checks, and the probes and benchmarks that feed them."""

import os
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_origin

import msgspec
from msgspec.structs import replace

from .facts import Facts
from .findings import Finding
from .record import Record

Judge = Callable[[Facts], Iterable[Finding] | None]
R = TypeVar("R", bound=Record)

ANY_PROBE = "*"


def matches(identifier: str, prefixes: Iterable[str]) -> bool:
    return identifier.startswith(tuple(prefixes))


class Benchmark(Record, frozen=True):
    """A function in a probe's file. Given a size, it returns a call to time and the call's work.

    Its id is the probe's name, a dot, and the function's name with hyphens.
    """

    function: str
    title: str
    unit: str = "calls/s"
    per: float = 1.0  # the work in one unit: 1e9 for GFLOP/s
    sizes: tuple[int, ...] = (1,)  # rising; the first that takes a few milliseconds is used
    shape: str = ""  # how to say a size, such as "{0}×{0}"
    threaded: bool = False
    routine: bool = True  # False: only for trials and --deep
    on_device: bool = False  # it runs only where PyTorch has a GPU that no one else is using
    tolerance: float = 1e-3  # by how much two results may differ, relative to their largest value
    version: int = 1  # raise it when the workload changes, so that old results are not compared
    memory_bytes: Callable[[int], int] | None = None  # by size, where that is much
    per_cycle: float | None = None  # the work that a healthy core does in one clock cycle
    peak_share: float | None = None  # or the share of the CPU's float32 peak that it should reach
    sweep: bool = False  # measure it by thread count too, through the file's set_threads(count)
    path: str | os.PathLike[str] | None = None  # if not in the probe's own file


class Probe(Record, frozen=True):
    """A standalone file whose `probe()` runs in the target and returns a JSON object."""

    name: str
    path: str | os.PathLike[str]
    module: str | None = None  # imported first; the probe runs only where it is installed
    title: str = ""
    benchmarks: tuple[Benchmark, ...] = ()
    timeout_s: float = 10.0
    distributions: tuple[str, ...] = ()  # whose requirements are checked
    variables: tuple[str, ...] = ()  # name prefixes that it reads; their values enter the report

    def benchmark_id(self, benchmark: Benchmark) -> str:
        return f"{self.name}.{benchmark.function.replace('_', '-')}"


def validated(probe: Probe) -> Probe:
    """A plugin's probe, with tuples in place of lists. Raises an error that names a wrong field."""
    benchmarks = tuple(_with_declared_types(each, Benchmark) for each in probe.benchmarks)
    for each in benchmarks:
        if not (each.sizes and each.per > 0):
            raise ValueError(f"the benchmark {each.function} needs a size, and a `per` above 0")
        each.shape.format(each.sizes[0])
        if each.memory_bytes is not None:
            int(each.memory_bytes(each.sizes[0]))
    return replace(_with_declared_types(probe, Probe), benchmarks=benchmarks)


def _with_declared_types(record: R, kind: type[R]) -> R:
    if not isinstance(record, kind):
        raise TypeError(f"expected a {kind.__name__}, not {type(record).__name__}")
    changes: dict[str, Any] = {}
    for field in msgspec.structs.fields(kind):
        value = getattr(record, field.name)
        try:
            if field.name == "path":
                changes["path"] = value if value is None and not field.required else Path(value)
            elif field.name not in ("benchmarks", "memory_bytes"):
                changes[field.name] = _converted(value, field.type)
        except (TypeError, msgspec.ValidationError) as error:
            raise TypeError(f"{kind.__name__}'s {field.name} is wrong: {error}") from None
    return replace(record, **changes)


def _converted(value: Any, declared: Any) -> Any:
    if get_origin(declared) is tuple:  # ("NAME") is an easy slip for ("NAME",)
        value = (value,) if isinstance(value, str) else tuple(value)
    return msgspec.convert(value, declared, strict=False)


class Check(Record, frozen=True):
    id: str
    judge: Judge
    probes: tuple[str, ...]
    title: str
    doc: str
    cpu_only: bool = False


def check(
    id: str, *, probes: Sequence[str] = (), cpu_only: bool = False
) -> Callable[[Judge], Check]:
    """Declare a check: a pure function of Facts that yields Findings.

    The docstring's first line is its title, and the whole is what `mldoctor explain` prints.
    `probes` names the probes that it reads, or is `["*"]` for all. `cpu_only` says that its faults
    slow only work on the CPU, so that they cost nothing to a job that keeps its GPU busy.
    """
    if not re.fullmatch(r"[a-z0-9]+([.-][a-z0-9]+)*", id):
        raise ValueError(f"a check id is lower-case words joined by . and -, not {id!r}")
    if isinstance(probes, str):
        raise TypeError(f"probes is a list of names: write probes=[{probes!r}]")

    def declare(judge: Judge) -> Check:
        title, _, doc = (judge.__doc__ or id).strip().partition("\n")
        return Check(id, judge, tuple(probes), title, textwrap.dedent(doc).strip(), cpu_only)

    return declare
