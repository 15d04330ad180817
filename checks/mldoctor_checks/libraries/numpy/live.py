"""What to ask NumPy in the program that called mldoctor.diagnose()."""

from collections.abc import Callable
from typing import Any

import threadpoolctl


def _blas_threads(numpy: Any) -> int:
    pools = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
    own = [pool for pool in pools if "numpy" in pool["filepath"]] or pools
    return int(min(pool["num_threads"] for pool in own))


QUESTIONS: dict[str, Callable[[Any], Any]] = {"threads": _blas_threads}
