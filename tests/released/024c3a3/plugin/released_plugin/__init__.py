"""A plugin written against commit 024c3a3. It uses the arguments that 99155f2 did not have."""

from pathlib import Path

from mldoctor import Benchmark, Experiment, Finding, Probe, Remedy, Skip, check

PROBE = Probe(
    "sums",
    Path(__file__).with_name("in_target.py"),
    benchmarks=(
        Benchmark("add_up", "adding numbers", "M/s", 1e6, (1000,), kind="python", headline=True),
        Benchmark("add_again", "adding numbers again", kind="memory", trials_only=True),
    ),
    variables=("SUMS_",),
)


@check("released.checked", probes=["sums"], scope="environment", slows="cpu")
def checked(facts):
    """Sums are not checked twice."""
    if facts.probe("sums").values["checked"]:
        yield Finding(
            "warning",
            "SUMS_CHECKED makes every sum run many times.",
            remedy=Remedy("Remove it.", unset=("SUMS_CHECKED",)),
            experiment=Experiment(("sums.add-up",)),
        )


@check("released.superseded", probes=["sums"], superseded_by=["released.checked"])
def superseded(facts):
    """This warning becomes a note when released.checked has a finding."""
    remedy = Remedy("Upgrade it.", commands=facts.install("toykit>=2"))
    yield Finding("warning", "The sums are old.", remedy=remedy)


@check("released.background", probes=["*"], scope="interpreter", slows="threads")
def background(facts):
    """A note that is true of most environments."""
    yield Finding("note", "Most environments have this note.", background=True)


@check("released.shell", scope="shell")
def shell(facts):
    """A check that never runs for a job."""


@check("released.moment", scope="examination", study="timing")
def moment(facts):
    """Another check that never runs for a job."""


@check("released.job", scope="job")
def job(facts):
    """A check of a watched job."""
    if facts.job is None:
        raise Skip("no job was watched")
    if "toykit" in facts.job.frameworks:
        yield Finding("note", "The job uses ToyKit.", share=0.25, subject="toykit")
