"""Times a separate script as is and with a finding's remedy."""

import contextlib
import signal
import statistics
import subprocess
from pathlib import Path

from environments import build

from . import workloads

PAIRS = 15
SECONDS = 0.2


def pasted(patient, lines, shell="sh"):
    """A remedy that sets what these lines leave in a shell's environment."""
    script = "\n".join([*lines, "env -0"])
    done = subprocess.run(
        patient.command([shell, "-c", script]),
        env=patient.variables,
        capture_output=True,
        text=True,
        check=True,
    )
    after = dict(entry.split("=", 1) for entry in done.stdout.split("\0") if entry)
    return {"set": after, "unset": patient.variables.keys() - after.keys(), "cpus": None}


def measured_gain(patient, finding, others):
    """The script's gain, or None where the remedy cannot be applied from outside the script."""
    trial, remedy, case = finding["trial"], _applied(patient, finding["remedy"]), patient.case
    name = trial["benchmark"].replace(".", "_").replace("-", "_")
    given = [
        _applied(patient, other["remedy"]) for other in others if other["id"] in trial["given"]
    ]
    before, after = (patient.python, name, given), (patient.python, name, [*given, remedy])
    if finding["experiment"]["method"] == "rewrite":
        after = (patient.python, f"{name}_rewritten", given)
    elif trial["verdict"] != "confirmed":
        if "cured" not in case:
            return None
        after = (build(case["cured"]) / "bin/python", name, given)
    if not hasattr(workloads, after[1]):
        return None
    return gain(patient, before, after, trial["size"], finding["experiment"]["copies"])


def _applied(patient, remedy):
    return pasted(patient, remedy["commands"]) if remedy and remedy["preload"] else remedy


def gain(patient, before, after, size, copies=1):
    """The median gain of alternating bursts. A side is a Python, a workload and its remedies."""
    with contextlib.ExitStack() as stack:
        sides = [
            [_start(stack, patient, size, *side) for _ in range(copies)] for side in (before, after)
        ]
        for script in sides[0] + sides[1]:
            _rate(script)
        ratios = []
        for pair in range(PAIRS):
            rates = {side: _burst(sides[side]) for side in (pair % 2, 1 - pair % 2)}
            ratios.append(rates[1] / rates[0])
    return statistics.median(ratios)


def _start(stack, patient, size, python, name, remedies):
    # Theano would otherwise compile into the home folder.
    variables, cpus = {**patient.variables, "HOME": str(patient.scratch)}, None
    for remedy in remedies:
        variables = {k: v for k, v in variables.items() if k not in remedy["unset"]} | remedy["set"]
        cpus = remedy["cpus"] or cpus
    script = subprocess.Popen(
        patient.command([python, Path(workloads.__file__), name, size], cpus),
        env=variables,
        cwd=patient.scratch,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    stack.enter_context(script)
    stack.callback(script.kill)
    return script


def _burst(scripts):
    for script in scripts:
        script.send_signal(signal.SIGCONT)
        print(SECONDS, file=script.stdin, flush=True)
    return sum(map(_rate, scripts))


def _rate(script):
    rate = next(float(line[5:]) for line in script.stdout if line.startswith("rate "))
    script.send_signal(signal.SIGSTOP)  # so that its idle threads cannot spin
    return rate
