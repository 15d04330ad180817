"""What OpenCV's rows in library.toml ask."""

import re

from mldoctor import Facts


def is_limited(facts: Facts) -> bool | None:
    off = facts.probe("opencv").values.get("dispatch_off")
    named = re.split("[,;]", facts.variables.get("OPENCV_CPU_DISABLE", ""))
    return None if off is None else bool(set(named) & set(off))
