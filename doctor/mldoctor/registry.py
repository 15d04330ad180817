"""Loads checks and probes from the entry-point group, built-in ones and plugins alike."""

import contextlib
import difflib
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType

from . import catalog
from .errors import CannotExamine, UsageError
from .model.foreign import foreign_error
from .model.plugin import ANY_PROBE, Benchmark, Check, Probe, matches, validated
from .model.report import CheckResult

GROUP = "mldoctor.checks"
BUILT_IN = "mldoctor_checks."


class Registry:
    def __init__(self, entries: Iterable[EntryPoint] = ()) -> None:
        self.checks: dict[str, Check] = {}
        self.probes: dict[str, Probe] = {probe.name: probe for probe in catalog.PROBES}
        self.failures: list[CheckResult] = []
        for entry in entries:
            try:
                with contextlib.redirect_stdout(sys.stderr):
                    self.add(entry.load())
            except (Exception, SystemExit) as error:
                reason = f"{entry.value} did not load: {foreign_error(error)}"
                self.failures.append(CheckResult(f"plugin.{entry.name}", "failed", reason))

    @classmethod
    def installed(cls) -> "Registry":
        # Built-in checks load first, so that a plugin cannot take one's id.
        entries = sorted(
            entry_points(group=GROUP),
            key=lambda entry: (not entry.value.startswith(BUILT_IN), entry.name),
        )
        registry = cls(entries)
        if not registry.checks:
            why = registry.failures[0].reason if registry.failures else "reinstall mldoctor"
            raise CannotExamine(f"no check loaded: {why}")
        return registry

    def add(self, plugin: object) -> None:
        """Add a module's checks and probes, or a single check: all of them, or none."""
        items = list(vars(plugin).values()) if isinstance(plugin, ModuleType) else [plugin]
        checks, probes = dict(self.checks), dict(self.probes)
        for item in items:
            if isinstance(item, Check) and checks.setdefault(item.id, item) is not item:
                raise ValueError(f"the check id {item.id} is taken")
            if isinstance(item, Probe):
                probe = validated(item)
                if probes.setdefault(probe.name, probe) != probe:
                    raise ValueError(f"the probe name {probe.name} is taken")
        if not any(isinstance(item, Check) for item in items):
            raise ValueError("it holds no check")
        self.checks, self.probes = checks, probes

    @property
    def plugins(self) -> tuple[str, ...]:
        """The ids of the checks that are not built in."""
        modules = {id: getattr(each.judge, "__module__", None) for id, each in self.checks.items()}
        return tuple(
            id for id, module in modules.items() if not (module or "").startswith(BUILT_IN)
        )

    def select(self, only: Sequence[str] = (), skip: Sequence[str] = ()) -> list[Check]:
        ids = [*self.checks, *(failure.id for failure in self.failures)]
        for prefix in (*only, *skip):
            if not prefix or not any(each.startswith(prefix) for each in ids):
                raise UsageError(f"no check's id starts with {prefix!r}; {self._hint(prefix, ids)}")
        return [check for check in self.checks.values() if chosen(check.id, only, skip)]

    def _hint(self, prefix: str, ids: list[str]) -> str:
        """The checks of a plugin that did not load have no ids, so its failure is told."""
        choices = {*ids, *(each.partition(".")[0] for each in ids)} - {f.id for f in self.failures}
        close = difflib.get_close_matches(prefix, choices, n=1)
        hints = [f"did you mean {close[0]}?"] if close else []
        hints += [f"it may be in a plugin, and {failure.reason}" for failure in self.failures]
        return " Or ".join(hints) or "`mldoctor checks` lists them"

    def probes_of(self, checks: Iterable[Check]) -> list[Probe]:
        names = {catalog.PYTHON.name, *(name for check in checks for name in check.probes)}
        return [p for p in self.probes.values() if p.name in names or ANY_PROBE in names]

    def benchmark(self, identifier: str) -> tuple[Probe, Benchmark]:
        for probe in self.probes.values():
            for benchmark in probe.benchmarks:
                if probe.benchmark_id(benchmark) == identifier:
                    return probe, benchmark
        raise LookupError(f"there is no benchmark {identifier!r}")


def chosen(identifier: str, only: Sequence[str], skip: Sequence[str]) -> bool:
    return (not only or matches(identifier, only)) and not matches(identifier, skip)
