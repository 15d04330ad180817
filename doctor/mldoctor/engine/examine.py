"""One whole examination, from options to a report."""

import contextlib
import os
import time

from msgspec.structs import replace

from .. import __version__
from ..errors import UsageError
from ..machine.cgroup import Cgroups
from ..machine.cpu import describe_limits
from ..measure.experiments import Bench
from ..model.report import Report
from ..model.target import Live
from ..registry import Registry, chosen
from ..target.crew import Crew
from ..target.find import find_python
from ..target.lab import Lab
from .gather import Gatherer
from .inquiry import Inquiry
from .judge import ranked
from .options import BUDGETS_S, Options, Progress
from .turns import taking_turns

LONGEST_WAIT_S = 900


def examine(
    options: Options,
    registry: Registry,
    progress: Progress = lambda _: None,
    live: Live | None = None,
    crew: Crew | None = None,
) -> Report:
    """`crew` is one whose first workers have had a head start."""
    find_python(options.python)  # refuse a wrong path before waiting for a turn
    with Examination(options, registry, progress, crew=crew) as examination:
        return examination.run(options.python, live)[0]


class Examination(contextlib.ExitStack):
    """Holds the machine's turn, and the workers, for the examination of one Python or several."""

    def __init__(
        self,
        options: Options,
        registry: Registry,
        progress: Progress,
        sides: int = 1,
        crew: Crew | None = None,
    ) -> None:
        super().__init__()
        self._started = crew
        self._options = options
        self._registry = registry
        self._progress = progress
        self._budget_s = options.budget_s or BUDGETS_S[options.mode] * sides
        self.selected = registry.select(options.only, options.skip)
        registry.select(skip=tuple(options.ignore))
        self.unloaded = [f for f in registry.failures if chosen(f.id, options.only, options.skip)]
        if not self.selected and not self.unloaded:
            raise UsageError("--only and --skip leave no check to run")
        for folder in options.data:
            if not os.path.isdir(folder):
                raise UsageError(f"--data {folder}: no such folder")

    def __enter__(self) -> "Examination":
        given_s, start = self._options.budget_s, time.monotonic()
        self.no_turn = None
        if self._options.mode != "quick":
            # A budget that the user set holds whatever happens. The default one starts with the turn.
            patience_s = given_s / 2 if given_s else LONGEST_WAIT_S
            if not self.enter_context(taking_turns(patience_s, self._progress)):
                self.no_turn = "another mldoctor is measuring on this machine"
        self.limits = describe_limits(Cgroups())
        # On a starved machine loading takes seconds, and writing the report takes half as long.
        loading_s = start - (self._options.started or start)
        waited_s = time.monotonic() - start + 1.5 * loading_s if given_s else 0
        self.crew = self._started or self.enter_context(Crew())
        self.crew.deadline = time.monotonic() + self._budget_s - waited_s
        self.crew.usable_cores = self.limits.usable_cores
        return self

    def run(self, python: str | None, live: Live | None = None) -> tuple[Report, Bench]:
        start, registry = time.monotonic(), self._registry
        options = replace(self._options, python=python)
        lab = Lab(self.crew, find_python(python))
        gatherer = Gatherer(lab, self.limits, options, self._progress)
        # A study runs when its check is asked for by name, or with --deep.
        asked = {
            check.id.partition(".")[0]
            for check in self.selected
            if options.mode == "deep" or options.only
        }
        facts = gatherer.gather(
            list(registry.probes.values()), registry.probes_of(self.selected), asked, self.no_turn
        )
        bench = Bench(
            lab, registry, replace(facts, live=live), gatherer.meter, options.mode == "deep"
        )
        inquiry = Inquiry(bench, self._progress, options.ignore)
        inquiry.run(self.selected)
        report = Report(
            mldoctor_version=__version__,
            mode=options.mode,
            facts=bench.facts,
            checks=(*inquiry.results.values(), *self.unloaded),
            findings=ranked(inquiry.findings),
            combined=inquiry.combined,
            left_out=(*gatherer.left_out, *inquiry.left_out),
            seconds=round(time.monotonic() - start, 2),
            plugins=registry.plugins,
        )
        return report, bench
