"""A job's environment as facts: its Python or its libraries, started anew with its variables and CPUs."""

import json
import os
import time
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from .. import catalog
from ..engine.inspect import Inspector
from ..engine.options import Options
from ..errors import CannotExamine
from ..model.facts import Facts
from ..model.job import Job
from ..model.machine import Limits
from ..model.plugin import Probe
from ..model.record import known_or, printable
from ..model.target import ProbeFailure
from ..report.redact import hide_values, without_values
from ..target.crew import Crew
from ..target.lab import Lab
from ..target.variables import RECORDED, recorded
from ..target.worker import OWN_PYTHON, WORKER_FILES
from .contents import Contents

BUDGET_S = 30.0


class Environment:
    def __init__(
        self, crew: Crew, limits: Limits, options: Options, probes: Sequence[Probe]
    ) -> None:
        self._crew = crew
        self._limits = limits
        self._options = options
        self._probes = probes
        self.unexamined: str | None = None  # why, if it could not be
        self.own_python = True  # whether the facts' `python` is mldoctor's

    def facts(self, contents: Contents, job: Job) -> Facts:
        variables = contents.variables
        if variables is None:
            self.unexamined = "they cannot be read" if job.seconds > 1 else "it ended too soon"
        elif not contents.ours:
            self.unexamined = "it belongs to another user or container, so its code is not loaded"
        else:
            try:
                if contents.python:
                    return self._of_python(contents.python, variables, job)
                return self._of_libraries(contents, variables)
            except CannotExamine as error:
                self.unexamined = str(error)
        return self._in_own_python([], os.environ, variables or {})

    def _of_python(self, python: str, variables: dict[str, str], job: Job) -> Facts:
        used = [probe for probe in self._probes if probe.name in job.frameworks]
        # A large framework takes seconds to import, and the user is waiting.
        wanted = [
            probe
            for probe in used
            if probe is catalog.NUMPY
            or job.on_gpu is False
            or any(name.startswith(probe.variables) for name in variables)
        ]
        facts = self._inspect(python, [catalog.PYTHON, *wanted], variables)
        self.own_python = False
        spared = {
            probe.name: ProbeFailure(probe.title, "left-out", "watch does not import it")
            for probe in used
            if probe not in wanted
        }
        return replace(facts, failures={**spared, **facts.failures})

    def _of_libraries(self, contents: Contents, variables: dict[str, str]) -> Facts:
        def is_the_jobs(name: str) -> bool:
            return bool(RECORDED.fullmatch(name)) or name == "LD_LIBRARY_PATH"

        paths = [path for name, path in contents.libraries.items() if "cuda" not in name]
        mixed = {name: value for name, value in os.environ.items() if not is_the_jobs(name)}
        mixed |= {name: value for name, value in variables.items() if is_the_jobs(name)}
        mixed["MLDOCTOR_JOB_LIBRARIES"] = json.dumps(paths)
        probe = Probe("job", WORKER_FILES / "for_job.py", title=printable(contents.name))
        return self._in_own_python([probe] * bool(paths), mixed, variables)

    def _in_own_python(
        self, wanted: list[Probe], variables: Mapping[str, str], of_job: Mapping[str, str]
    ) -> Facts:
        facts = self._inspect(OWN_PYTHON, wanted, variables)
        return replace(facts, variables=recorded(of_job), python=replace(facts.python, packages=()))

    def _inspect(self, python: str, wanted: list[Probe], variables: Mapping[str, str]) -> Facts:
        crew, deadline = self._crew, self._crew.deadline
        crew.variables, crew.cpus = variables, known_or(self._limits.affinity, ()) or None
        crew.deadline = min(deadline, time.monotonic() + BUDGET_S)
        options = replace(self._options, python=python)
        try:
            inspector = Inspector(Lab(crew, python), self._limits, options, lambda step: None)
            facts = inspector.inspect(self._probes, wanted, follow_shims=False)
            return without_values(facts, _only_the_jobs(variables))
        except CannotExamine as error:
            raise CannotExamine(hide_values(str(error), _only_the_jobs(variables))) from None
        finally:
            crew.variables, crew.cpus, crew.deadline = os.environ, None, deadline
            crew.dismiss()


def _only_the_jobs(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables that redaction cannot know later, since mldoctor does not have them."""
    shown = recorded(variables)
    return {n: v for n, v in variables.items() if os.environ.get(n) != v and n not in shown}
