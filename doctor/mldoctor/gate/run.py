"""Gathers no more than the requirements need, then judges them and the quick checks."""

import contextlib
import difflib
import shutil
import time
from collections.abc import Sequence

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from .. import __version__, catalog
from ..engine.examine import Examination
from ..engine.gather import Gatherer
from ..engine.inquiry import Inquiry
from ..engine.judge import ranked
from ..engine.options import Options
from ..errors import UsageError
from ..measure.experiments import Bench
from ..model.facts import Facts
from ..model.plugin import Probe
from ..model.record import Unknown, known_or, printable
from ..model.report import CheckResult, Report
from ..model.target import ProbeFailure
from ..registry import Registry
from ..target.crew import Crew
from ..target.find import find_python
from ..target.lab import Lab
from ..target.worker import WorkerError
from .specs import Need
from .verify import Extra, unmet

NOT_IMPORTED = "preflight does not import it"


def run_gate(needs: Sequence[Need], options: Options, crew: Crew | None = None) -> Report:
    def progress(step: str) -> None:
        """A gate is silent."""

    start, registry, python = time.monotonic(), Registry.installed(), find_python(options.python)
    benchmarks = [_benchmark(need, registry) for need in needs if need.kind == "bench"]
    wanted = {catalog.PYTHON.name, *(each.partition(".")[0] for each in benchmarks)}
    wanted |= {"numpy" for need in needs if need.kind == "blas"}
    # Only measuring takes turns.
    options = replace(options, mode="default" if benchmarks else "quick")
    with Examination(options, registry, progress, crew=crew) as examination:
        lab = Lab(examination.crew, python)
        gatherer = Gatherer(lab, examination.limits, options, progress)
        with_extras = _with_extras(needs)
        probes = list(registry.probes.values())
        facts = gatherer.inspector.inspect(
            probes, [p for p in probes if p.name in wanted], with_extras, follow_shims=False
        )
        if _only_a_framework_can_tell(needs, facts):
            facts = gatherer.inspector.probed(facts, catalog.TORCH)
        untimed = examination.no_turn if benchmarks else "preflight does not measure"
        facts = (
            replace(facts, untimed=untimed)
            if untimed
            else gatherer.measured(facts, benchmarks, probes)
        )
        extra = Extra(
            {n.name: _import_error(lab, n.name) for n in needs if n.kind == "import"},
            _free_disk(),
            _requires(lab, with_extras) if with_extras else {},
        )
        facts = replace(facts, failures={**_unexamined(facts, probes), **facts.failures})
        # The checks judge facts alone: no trial, and nothing drawn from a requirement's timing.
        inquiry = Inquiry(
            Bench(lab, registry, replace(facts, untimed="preflight runs no trial"), gatherer.meter),
            progress,
            options.ignore,
        )
        inquiry.run(examination.selected)
    results, failures = [], []
    for need in needs:
        identifier = printable(f"require.{need.text}")
        if finding := unmet(need, facts, extra):
            failures.append(replace(finding, id=identifier))
        results.append(CheckResult(identifier, "found" if finding else "passed"))
    return Report(
        __version__,
        "preflight",
        facts,
        (*results, *inquiry.results.values(), *examination.unloaded),
        (*failures, *ranked(inquiry.findings)),
        seconds=round(time.monotonic() - start, 2),
        plugins=registry.plugins,
    )


def _benchmark(need: Need, registry: Registry) -> str:
    ids = [
        probe.benchmark_id(each) for probe in registry.probes.values() for each in probe.benchmarks
    ]
    if need.name not in ids:
        close = difflib.get_close_matches(need.name, ids, 1, 0.3) or ["numpy.matmul-float32"]
        raise UsageError(
            f"requirement {need.text!r} names no benchmark; did you mean bench.{close[0]}?"
        )
    return need.name


def _with_extras(needs: Sequence[Need]) -> list[str]:
    """The packages that are wanted with an extra."""
    targets = (need.package for need in needs if need.package)
    wanted = (one for target in targets for one in (target.requirement, *target.extras_need))
    return sorted({canonicalize_name(one.name) for one in wanted if one.extras})


def _requires(lab: Lab, names: list[str]) -> dict[str, list[str]] | Unknown:
    try:
        with contextlib.closing(lab.crew.start(lab.python)) as worker:
            return dict(lab.crew.call(worker, "interpreter", "requirements_with_extras", names))
    except WorkerError as error:
        return Unknown(printable(str(error)))


def _only_a_framework_can_tell(needs: Sequence[Need], facts: Facts) -> bool:
    """NVML knows NVIDIA's GPUs. For any other kind, PyTorch is asked."""
    machine = facts.machine
    may_have_one = (
        known_or(machine.accelerators.cards, None) != () and "torch" in facts.python.modules
    )
    return (
        any(need.kind in ("gpu", "gpus") for need in needs) and may_have_one and machine.gpus == ()
    )


def _unexamined(facts: Facts, probes: Sequence[Probe]) -> dict[str, ProbeFailure]:
    installed = (p for p in probes if p.module is None or p.module in facts.python.modules)
    return {
        p.name: ProbeFailure(p.title or p.name, "left-out", NOT_IMPORTED)
        for p in installed
        if p.name not in facts.probes
    }


def _import_error(lab: Lab, module: str) -> str | None:
    """Each in a worker of its own. Only what is installed is imported, never a file in this folder."""
    try:
        with contextlib.closing(lab.crew.start(lab.python)) as worker:
            lab.crew.call(worker, "interpreter", "forget_working_directory")
            lab.crew.ask(worker, "import", catalog.IMPORT_S, module=module)
            if not lab.crew.call(worker, "interpreter", "has_code", module):
                return "it is an empty folder, as an uninstall leaves"
    except WorkerError as error:
        return printable(str(error))
    return None


def _free_disk() -> int | Unknown:
    try:
        return shutil.disk_usage(".").free
    except OSError as error:
        return Unknown(f"the working directory cannot be read: {error.strerror}")
