"""OpenCV's pool and vector code."""

from typing import Any, Dict

import cv2

from mldoctor_worker import native
from mldoctor_worker.arrays import random
from mldoctor_worker.timing import Workload


def probe() -> Dict[str, Any]:
    answer: Dict[str, Any] = {
        "pool": native.pool("opencv", max(cv2.getNumThreads(), 1)),
        "unoptimised": not cv2.useOptimized(),
    }
    if hasattr(cv2, "getCPUFeaturesLine"):  # which ends a feature that is not in use with "?"
        features = cv2.getCPUFeaturesLine().split()
        answer["dispatch_off"] = [name.strip("*?") for name in features if name.endswith("?")]
    return answer


def blur(size: int) -> Workload:
    image = (random(size, size, 3) * 127 + 128).astype("uint8")
    return lambda: cv2.GaussianBlur(image, (11, 11), 2), size * size
