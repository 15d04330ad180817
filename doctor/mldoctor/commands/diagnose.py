"""`mldoctor`: gather the facts, evaluate them, prove what can be proved, and resolve."""

import time

from msgspec.structs import replace

from ..diagnosis.evaluate import evaluate
from ..diagnosis.rates import with_one_rate_each
from ..diagnosis.resolve import resolve
from ..environments.find import find_python
from ..environments.target import Target
from ..experiments.benchmark_trials import BenchmarkTrials
from ..experiments.prove import prove
from ..gather.gatherer import Gatherer
from ..model.environment import Environment
from ..model.options import Options, Progress, silent
from ..model.report import Report
from ..model.target import Live
from ..process.pool import WorkerPool
from ..registry import Registry
from .session import Session, open_session

PROGRESS_STEPS = 3  # read the facts, measure, and try the fixes


def examine(
    options: Options,
    registry: Registry,
    progress: Progress = silent,
    *,
    live: Live | None = None,
    pool: WorkerPool | None = None,
) -> Report:
    find_python(options.python)  # refuse a wrong path before waiting for a turn
    steps = 0 if options.mode == "quick" else PROGRESS_STEPS
    with open_session(options, registry, progress, pool=pool, steps=steps) as session:
        report, _ = examine_python(session, options.python, live)
    return report


def examine_python(
    session: Session, python: str | None, live: Live | None = None
) -> tuple[Report, BenchmarkTrials]:
    """The report, and the means to run more trials in the same workers."""
    start, registry, checks = time.monotonic(), session.registry, session.selection.chosen.values()
    options = replace(session.options, python=python)
    target = Target(session.pool, Environment.current(find_python(python)))
    gatherer = Gatherer(target, session.limits, options, session.progress)
    studies = {check.study for check in checks if check.study and options.thorough}

    facts = gatherer.gather(
        list(registry.probes.values()), registry.probes_of(checks), studies, session.no_turn
    )
    facts = replace(facts, live=live)
    evaluation = evaluate(facts, registry, session.selection)
    trials = BenchmarkTrials(target, registry, facts, gatherer.meter, deep=options.mode == "deep")
    session.progress.advance()
    evaluation = prove(evaluation, trials, session.progress)
    session.progress.advance()  # to the next step of `compare`, which examines two Pythons
    report = resolve(
        evaluation, mode=options.mode, left_out=gatherer.left_out, seconds=time.monotonic() - start
    )
    return with_one_rate_each(report), trials
