"""Runs trials with the same setting on both sides, and counts the verdicts.

As in a real run, one side is the long-lived worker and the other is new for each trial.
"""

import argparse
import collections
import itertools
import sys

from mldoctor.commands.diagnose import examine_python
from mldoctor.commands.session import open_session
from mldoctor.model.environment import SetVariable
from mldoctor.model.options import Options, silent
from mldoctor.registry import Registry


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python")
    parser.add_argument("--trials", type=int, default=100)
    options = parser.parse_args()
    with open_session(Options(budget_s=3600), Registry.installed(), silent) as session:
        report, target = examine_python(session, options.python)
        measured = (m.id for m in report.facts.benchmarks if not m.id.startswith("cpu."))
        benchmarks, nothing = itertools.cycle(measured), (SetVariable("MLDOCTOR_PLACEBO", "1"),)
        trials = [target.apply(next(benchmarks), nothing) for _ in range(options.trials)]
    verdicts = collections.Counter(trial.verdict for trial in trials)
    ratios = sorted((trial.speedup, trial.benchmark) for trial in trials if trial.speedup)
    print(dict(verdicts), "lowest and highest:", ratios[0], ratios[-1])
    return int(verdicts["confirmed"] > len(trials) / 100)


if __name__ == "__main__":
    sys.exit(main())
