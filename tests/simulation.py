"""A made-up command, with the clock and the machine that it runs on."""

import contextlib
import math
import random

from mldoctor.errors import CannotMix
from mldoctor.experiments.command_trials import CommandTrials
from mldoctor.model.machine import Load
from mldoctor.model.options import silent
from mldoctor.process.deadline import Deadline
from mldoctor.workloads.memory import MemoryUse
from mldoctor.workloads.runner import Run


class Simulation(Deadline):
    """Stands for the runner, the clock and the load meter of real `CommandTrials`.

    `seconds` gives the time of a run of a side, or None if it fails.
    """

    metric = protection = None

    def __init__(self, seconds, *, noise=0, seed=0, budget_s=1e6, busy_from=math.inf):
        self.seconds, self.noise, self.busy_from = seconds, noise, busy_from
        self.clock, self.random = 0, random.Random(seed)
        super().__init__(budget_s)
        self.trials = CommandTrials(self, self, self, silent)

    def warm_up(self, side):
        return self.trials.warm_up(side, contextlib.nullcontext)

    def memory(self, side):
        return MemoryUse()

    def now(self):
        return self.clock

    def read(self):
        return None

    def since(self, start):
        return Load(0, 0, spoilers=("processes",) if self.trials.count >= self.busy_from else ())

    lasting = since

    def run(self, side, limit_s, watching):
        try:
            seconds = self.seconds(side)
        except CannotMix:
            seconds = None
        if seconds is None:
            self.clock += 0.1
            return Run(seconds=0.1, failure="exited with status 1", status=1)
        seconds *= math.exp(self.random.gauss(0, self.noise))
        if seconds > self.remaining_s:  # a real run is stopped there too
            self.clock += (seconds := self.remaining_s)
            return Run(seconds=seconds)
        self.clock += seconds
        return Run(seconds=seconds, rate=1 / seconds, memory=self.memory(side))
