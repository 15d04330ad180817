"""The switch that keeps tokenizers on one thread."""

from collections.abc import Iterator

from mldoctor import Experiment, Facts, Finding, Remedy, check

from ...common import OBSERVED, settings
from ...system.pools import launch

SWITCH = "TOKENIZERS_PARALLELISM"
OFF = ("", "off", "false", "f", "no", "n", "0")  # from tokenizers/src/utils/parallelism.rs


@check("threads.tokenizers", probes=["tokenizers"], superseded_by=OBSERVED)
def threads(facts: Facts) -> Iterator[Finding]:
    """Finds the variable that limits tokenizers to one thread.

    TOKENIZERS_PARALLELISM=false is often set to silence a warning about fork. It is right where
    several processes tokenize at once, so this stays a note. tokenizers 1.0 ignores the variable.
    """
    if not facts.probe("tokenizers").values["reads_variables"]:
        return
    cores = facts.machine.limits.usable_cores
    if facts.variables.get(SWITCH, "on").lower() in OFF and cores > 1 and not launch(facts):
        yield Finding(
            "note",
            f"{settings(facts, [SWITCH])} limits tokenizers to 1 thread, and {cores} cores are usable.",
            remedy=Remedy(
                "Remove it, unless you tokenize in several processes, such as DataLoader workers.",
                unset=(SWITCH,),
            ),
            experiment=Experiment(("tokenizers.encode",), "note"),
        )
