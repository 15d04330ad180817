"""ToyKit's own check, and the functions that its rows name."""

from mldoctor import Finding, check


def obeys_debug(facts):
    return facts.probe("toykit").values["debug"]


def has_old_splitter(facts):
    return facts.probe("toykit").values["splitter"] == "old"


@check("released.splitter", probes=["toykit"])
def splitter(facts):
    """Finds ToyKit's old splitter."""
    if has_old_splitter(facts):
        yield Finding("note", "ToyKit has its old splitter.")
