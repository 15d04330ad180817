"""`preflight`: gather no more than the requirements need, then judge them and the quick checks."""

import contextlib
import difflib
import shutil
import time
from collections.abc import Sequence

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from ..diagnosis.evaluate import evaluate
from ..diagnosis.resolve import resolve
from ..environments.find import find_python
from ..environments.target import Target
from ..errors import UsageError, WorkerError
from ..gather.inspector import Inspector
from ..libraries.installed import library_with
from ..model.environment import Environment
from ..model.facts import Facts
from ..model.options import Options, silent
from ..model.plugin import IMPORT_TIMEOUT_S, Probe
from ..model.record import Unknown, known_or, printable
from ..model.report import NOTHING_REQUIRED, CheckResult, Report
from ..model.target import ProbeFailure
from ..packages.files import expanded, file_in_sight
from ..packages.need import Need
from ..process.pool import WorkerPool
from ..registry import Registry
from ..requirements.outcome import Extra
from ..requirements.verify import unmet
from .session import Session, open_session

NOT_IMPORTED = "preflight does not import it"


def preflight(needs: Sequence[Need], options: Options, pool: WorkerPool | None = None) -> Report:
    start, registry = time.monotonic(), Registry.installed()
    environment = Environment.current(find_python(options.python))
    needs = [replace(n, name=_benchmark(n, registry)) if n.kind == "bench" else n for n in needs]
    benchmarks = [need.name for need in needs if need.kind == "bench"]
    # Only a run that measures waits for its turn.
    options = replace(options, mode="default" if benchmarks else "quick")
    with open_session(options, registry, silent, pool=pool) as session:
        target = Target(session.pool, environment)
        facts = _gather(session, target, needs, benchmarks)
        needs = expanded(needs, facts.markers)
        with_extras = _with_extras(needs)
        extra = Extra(
            imports={
                need.name: _import_error(target, need.name)
                for need in needs
                if need.kind == "import"
            },
            free_disk_bytes=_free_disk(),
            requires=_requires(target, with_extras) if with_extras else {},
        )
    # The checks draw nothing from a requirement's timing.
    evaluation = evaluate(
        replace(facts, untimed="preflight runs no trial"), registry, session.selection
    )
    report = resolve(evaluation, mode="preflight", seconds=time.monotonic() - start)
    results, failures = [] if needs else [_nothing_required()], []
    for need in needs:
        identifier = printable(f"require.{need.text}")
        if finding := unmet(need, facts, extra):
            failures.append(replace(finding, id=identifier))
        results.append(CheckResult(identifier, "found" if finding else "passed"))
    return replace(
        report,
        facts=facts,
        checks=(*results, *report.checks),
        findings=(*failures, *report.findings),
    )


def _nothing_required() -> CheckResult:
    reason = "no requirements were given"
    if name := file_in_sight():
        reason += f" (add -r {name} to check that file)"
    return CheckResult(NOTHING_REQUIRED, "skipped", reason)


def _gather(
    session: Session, target: Target, needs: Sequence[Need], benchmarks: list[str]
) -> Facts:
    probes = list(session.registry.probes.values())
    wanted = {library_with("interpreter").name, *(id.partition(".")[0] for id in benchmarks)}
    wanted |= {library_with("blas").name for need in needs if need.kind == "blas"}
    inspector = Inspector(target, session.limits, session.options, session.progress)
    facts = inspector.inspect(
        probes,
        [probe for probe in probes if probe.name in wanted],
        _with_extras(needs),
        follow_shims=False,
        import_all=True,
    )
    if _only_a_library_can_tell(needs, facts):
        facts = inspector.probed(facts, library_with("device").probe)
    if untimed := session.no_turn if benchmarks else "preflight does not measure":
        facts = replace(facts, untimed=untimed)
    else:
        from ..gather.gatherer import Gatherer  # slow to import

        gatherer = Gatherer(target, session.limits, session.options, session.progress)
        facts = gatherer.with_benchmarks(facts, benchmarks, probes)
    return replace(facts, failures={**_unexamined(facts, probes), **facts.failures})


def _benchmark(need: Need, registry: Registry) -> str:
    ids = [
        probe.benchmark_id(benchmark)
        for probe in registry.probes.values()
        for benchmark in probe.benchmarks
    ]
    for id in ids:
        if id.replace("_", "-") == need.name:
            return id
    close = (
        difflib.get_close_matches(need.name, ids, 1, 0.3) or library_with("blas").blas_benchmarks
    )
    raise UsageError(
        f"requirement {need.text!r} names no benchmark; did you mean bench.{close[0]}?"
    )


def _with_extras(needs: Sequence[Need]) -> list[str]:
    """The packages that are wanted with an extra."""
    packages = (need.package for need in needs if need.package)
    wanted = (one for package in packages for one in (package.requirement, *package.extras_need))
    return sorted({canonicalize_name(one.name) for one in wanted if one.extras})


def _requires(target: Target, names: list[str]) -> dict[str, list[str]] | Unknown:
    try:
        with contextlib.closing(target.pool.start(target.environment)) as worker:
            return dict(
                target.pool.call(worker, "interpreter.py", "requirements_with_extras", names)
            )
    except WorkerError as error:
        return Unknown(printable(str(error)))


def _only_a_library_can_tell(needs: Sequence[Need], facts: Facts) -> bool:
    """NVML knows NVIDIA's GPUs. For any other kind, a library is asked."""
    machine = facts.machine
    may_have_one = (
        known_or(machine.accelerators.cards, None) != ()
        and library_with("device").probe.module in facts.python.modules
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


def _import_error(target: Target, module: str) -> str | None:
    """Each in a worker of its own. Only what is installed is imported, never a file in this folder."""
    try:
        with contextlib.closing(target.pool.start(target.environment)) as worker:
            target.pool.call(worker, "scripts.py", "ask_for", module)
            target.pool.ask(worker, "import", IMPORT_TIMEOUT_S, module=module)
            if not target.pool.call(worker, "interpreter.py", "has_code", module):
                return "it is an empty folder, as an uninstall leaves"
    except WorkerError as error:
        return printable(str(error))
    return None


def _free_disk() -> int | Unknown:
    try:
        return shutil.disk_usage(".").free
    except OSError as error:
        return Unknown(f"the working directory cannot be read: {error.strerror}")
