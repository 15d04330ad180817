"""What to ask OpenCV in the program that called mldoctor.diagnose()."""

from collections.abc import Callable
from typing import Any

QUESTIONS: dict[str, Callable[[Any], Any]] = {
    "threads": lambda cv2: cv2.getNumThreads(),
    "unoptimised": lambda cv2: not cv2.useOptimized(),
}
