"""What protobuf's row in library.toml asks."""

from mldoctor import Facts


def is_in_python(facts: Facts) -> bool | None:
    return facts.probe("protobuf").values.get("pure_python")
