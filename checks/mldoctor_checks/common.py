"""Wording and look-ups that several subjects share."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from packaging.version import InvalidVersion, Version

from mldoctor import Facts, Finding, ProbeResult, Skip, known_or

GPU_FRAMEWORKS = ("torch", "tensorflow", "jax", "onnxruntime", "cupy")

Judge = Callable[[Facts], Iterator[Finding]]


def cannot_pass_if(blind_spot: Callable[[Facts], str | None]) -> Callable[[Judge], Judge]:
    """Make a check that finds nothing count as skipped, when `blind_spot` gives a reason."""

    def decorate(judge: Judge) -> Judge:
        @functools.wraps(judge)
        def guarded(facts: Facts) -> Iterator[Finding]:
            findings = list(judge(facts))
            if not findings and (reason := blind_spot(facts)):
                raise Skip(reason)
            yield from findings

        return guarded

    return decorate


class WorkingBlas(NamedTuple):
    vendor: str
    version: str | None = None
    kernel: str | None = None


def working_blas(probe: ProbeResult) -> WorkingBlas | None:
    """The library that does a framework's arithmetic, which for FlexiBLAS is its backend."""
    blas = known_or(probe.blas, None)
    if blas and blas.vendor == "flexiblas":
        if (blas.kernel or "").upper() in ("NETLIB", "__FALLBACK__"):
            return WorkingBlas("reference")
        blas = blas.backend
    return WorkingBlas(blas.vendor, blas.version, blas.kernel) if blas else None


def listed(items: Iterable[str]) -> str:
    *most, last = dict.fromkeys(items)
    return f"{', '.join(most)} and {last}" if most else last


def count(amount: float, noun: str) -> str:
    return f"{amount:.3g} {noun}{'' if amount <= 1 else 's'}"


def settings(facts: Facts, names: Iterable[str]) -> str:
    """With their values, where those were recorded."""
    return listed(f"{n}={facts.variables[n]}" if n in facts.variables else n for n in names)


def leading_integer(text: str | None) -> int | None:
    """A number as C's atoi reads it, or None if there is none."""
    match = re.match(r"\s*[+-]?[0-9]{1,18}", text or "")
    return int(match.group()) if match else None


def parse_version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None


def read_table(name: str) -> dict[str, Any]:
    """One of the TOML files beside this module."""
    table: dict[str, Any] = msgspec.toml.decode(Path(__file__).with_name(name).read_bytes())
    return table


def neighbours(facts: Facts) -> str | None:
    """The other processes that kept a CPU busy throughout."""
    load = known_or(facts.machine.load, None)
    busy = [each for each in load.processes if each.cpus >= 0.4] if load else []
    return ", ".join(f"{each.name} (pid {each.pid})" for each in busy[:3]) or None


def gpu_users(facts: Facts, *builds: str) -> list[ProbeResult]:
    """The frameworks that were built for one of these kinds of device."""
    return [probe for probe in facts.probes.values() if probe.gpu and probe.gpu.build in builds]
