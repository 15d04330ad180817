"""What the probes of every framework share when they try a device."""

import time
from typing import Any, Callable, Dict, Optional, Union

from . import native
from .serve import brief


def attempt(operation: Callable[[], float], expected: float) -> Union[bool, str]:
    try:
        result = float(operation())
    except Exception as error:
        return brief(f"{type(error).__name__}: {error}")
    return True if result == expected else f"it gave {result} in place of {expected}"


def tried(
    support: Dict[str, Any],
    product: Callable[[], float],
    convolution: Optional[Callable[[], float]] = None,
) -> Dict[str, Any]:
    """Run the operations, unless no device is in sight or someone else is using one.

    Each returns a sum: of the square of an 8×8 matrix of ones, and of a 3×3 kernel of ones over it.
    """
    if support["visible"] and native.MAY_USE_GPU:
        start = time.perf_counter()
        support["operation"] = attempt(product, 512)
        support["first_operation_s"] = time.perf_counter() - start
        if convolution is not None and support["operation"] is True:
            support["convolution"] = attempt(convolution, 324)
    return support
