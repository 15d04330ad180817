"""A plugin written against commit 99155f2. It uses every argument of the plugin API."""

from pathlib import Path

from mldoctor import (
    Benchmark,
    Experiment,
    Facts,
    Finding,
    Probe,
    ProbeResult,
    Remedy,
    Skip,
    Unknown,
    check,
    known,
    known_or,
)

TARGET = Path(__file__).with_name("released_target.py")

BY_POSITION = Benchmark(
    "work", "toy work", "k/s", 1e3, (1, 2), "{0} items", False, True, False, 1e-3, 1,
    lambda size: size, None, None, False, TARGET,
)  # fmt: skip
BY_KEYWORD = Benchmark(
    function="better_work",
    title="toy work, rewritten",
    unit="k/s",
    per=1e3,
    sizes=(1, 2),
    shape="{0} items",
    threaded=False,
    routine=False,
    on_device=False,
    tolerance=1e-3,
    version=2,
    memory_bytes=None,
    per_cycle=None,
    peak_share=None,
    sweep=False,
    path=None,
)
PROBE = Probe(
    "released", TARGET, "json", "Released", (BY_POSITION, BY_KEYWORD), 60.0, ("toy",), ("RELEASED_",)
)  # fmt: skip
ABSENT = Probe(
    name="released-absent",
    path=str(TARGET),
    module="no_such_module",
    title="Absent",
    benchmarks=(),
    timeout_s=5.0,
    distributions=(),
    variables=(),
)


@check("released.slow", probes=["released"])
def slow(facts: Facts):
    """RELEASED_SLOW is not set.

    It makes the toy work four times slower.
    """
    probe: ProbeResult = facts.probe("released")
    if probe.values["slow"]:
        yield Finding(
            "note",
            f"RELEASED_SLOW={facts.variables['RELEASED_SLOW']} slows {probe.title}.",
            ("The probe saw it.",),
            Remedy("Remove it.", {"RELEASED_FAST": "1"}, ("RELEASED_SLOW",), (facts.pip("list"),), None),
            Experiment(("released.work",), "warning", "apply", 1.15, 1),
            ("released.",),
            None,
        )  # fmt: skip


@check(id="released.rewrite", probes=("released",))
def rewrite(facts):
    """There is no better way to write the toy work."""
    experiment = Experiment(
        benchmarks=("released.work", "released.better-work"),
        if_confirmed="note",
        method="rewrite",
        at_least=1.5,
        copies=1,
    )
    remedy = Remedy(text="Rewrite it.", set={}, unset=(), commands=(), cpus=None)
    return [
        Finding(
            severity="note",
            summary="The toy work has a faster form.",
            evidence=(),
            remedy=remedy,
            experiment=experiment,
            explains=(),
            symptom_of=None,
        )
    ]


@check("released.absent", probes=["released-absent"])
def absent(facts):
    """A library that is not installed skips its check."""
    facts.probe("released-absent")


@check("released.unknown")
def unknown(facts):
    """An unknown fact skips its check."""
    known(Unknown("nobody knows"))


@check("released.skipped")
def skipped(facts):
    """A check can skip itself."""
    raise Skip("it does not apply")


@check("released.passed")
def passed(facts):
    """A check that finds nothing has passed."""
    assert known_or(Unknown("nobody knows"), 3) == 3 and known(4) == known_or(4, 5) == 4
    assert isinstance(facts.measurement("no.such"), Unknown)
    assert facts.version("no-such-package") is None
    assert facts.command("a", "b") == "a b" and facts.markers["python_version"]
