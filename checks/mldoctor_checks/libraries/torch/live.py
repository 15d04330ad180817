"""What to ask PyTorch in the program that called mldoctor.diagnose()."""

from collections.abc import Callable
from typing import Any

QUESTIONS: dict[str, Callable[[Any], Any]] = {
    "threads": lambda torch: torch.get_num_threads(),
    "anomaly_detection": lambda torch: torch.is_anomaly_enabled(),
    "mkldnn_disabled": lambda torch: not torch.backends.mkldnn.enabled,
}
