"""For the authors of plugins: hand a check some facts, or run it for real."""

import datetime
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import msgspec

from .commands.diagnose import examine
from .diagnosis.evaluate import findings_of
from .model.facts import Facts
from .model.findings import Finding
from .model.options import Options
from .model.plugin import Check
from .model.report import Report
from .registry import Registry

__all__ = ["make_facts", "run_check", "run_plugin"]

HEALTHY: dict[str, Any] = {
    "date": datetime.date(2026, 1, 1),
    "machine": {
        "system": {"name": "Linux", "release": "6.8.0", "architecture": "x86_64"},
        "cpu": {
            "model": "Example CPU",
            "vendor": "intel",
            "instructions": ["avx", "avx2", "fma", "sse4_2"],
            "physical_cores": 8,
            "logical_cores": 8,
            "performance_cores": None,
            "numa_nodes": 1,
            "clock_mhz": 3000,
        },
        "limits": {
            "cpus": 8,
            "cores": 8,
            "affinity": list(range(8)),
            "cpuset": list(range(8)),
            "quota_cpus": None,
        },
        "memory": {
            "total_bytes": 32 << 30,
            "available_bytes": 28 << 30,
            "limit_bytes": None,
            "shared_bytes": 16 << 30,
            "huge_pages": "madvise",
        },
        "gpus": [],
    },
    "python": {
        "executable": "/env/bin/python",
        "version": "3.13.0",
        "prefix": "/env",
        "machine": "x86_64",
        "optimised": True,
    },
}


def make_facts(**changes: Any) -> Facts:
    """A healthy eight-core Linux machine with no framework, and your changes merged into it.

    Changes have the shape of a JSON report's `facts`. A probe needs no name or title:
    `make_facts(variables={"A": "1"}, probes={"mine": {"values": {"level": 3}}})`.
    """
    data = _merge(HEALTHY, msgspec.to_builtins(changes))
    for name, probe in data.get("probes", {}).items():
        data["probes"][name] = probe = {"name": name, "title": name, **probe}
        if isinstance(probe.get("blas"), dict):
            probe["blas"].setdefault("type", "Blas")
    return msgspec.convert({"shell_variables": data.get("variables", {}), **data}, Facts)


def run_check(check: Check, facts: Facts) -> list[Finding]:
    """A check's findings, with no trials. Raises what the check raises, `Skip` included."""
    return findings_of(check, facts)


def run_plugin(plugin: ModuleType, python: str = sys.executable, *, quick: bool = False) -> Report:
    """Examine a real Python with one plugin's probes, checks and trials, installed or not."""
    registry = Registry()
    registry.add(plugin)
    return examine(Options(python=python, mode="quick" if quick else "default"), registry)


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both else value
    return merged
