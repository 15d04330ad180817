"""Follows the GPUs while a job runs. NVML can hang, so it is asked in a worker."""

import contextlib
import statistics
import threading
from collections.abc import Collection, Mapping
from typing import Any

import psutil

from ...errors import WorkerError
from ...gather.devices import NVML_TIMEOUT_S
from ...machine.accelerators import may_have_nvml, visible_indexes
from ...model.environment import Environment
from ...process.pool import WorkerPool

INTERVAL_S = 0.5


class GpuWatch:
    def __init__(self) -> None:
        self._gpus: list[dict[str, Any]] = []
        self.on_gpu: bool | None = None

    def run(self, pool: WorkerPool, stop: threading.Event) -> None:
        if may_have_nvml():
            with (
                contextlib.suppress(WorkerError),
                contextlib.closing(pool.start(Environment.current())) as worker,
            ):
                while not stop.is_set():
                    self._gpus = pool.call(worker, "devices.py", "usage", timeout_s=NVML_TIMEOUT_S)
                    stop.wait(INTERVAL_S)
            self._gpus = []

    def shares(
        self, pids: Collection[int], variables: Mapping[str, str], has_driver: bool
    ) -> dict[str, float]:
        """How busy the job's GPUs are, in all and with others' work, as far as that is known.

        `has_driver` is whether the job has loaded CUDA's library.
        """
        visible = visible_indexes(self._gpus, variables)
        gpus = [gpu for gpu in self._gpus if gpu["index"] in visible]
        if not gpus:
            return {}
        ours = [gpu for gpu in self._gpus if set(gpu["pids"] or ()) & set(pids)]
        maybe = [gpu for gpu in gpus if has_driver and _has_hidden_user(gpu)]
        self.on_gpu = bool(self.on_gpu or ours or maybe)
        if any(gpu["busy"] is None for gpu in ours or maybe or gpus):  # as it always is under MIG
            return {}
        if not ours:
            return {"gpu": max((gpu["busy"] for gpu in maybe), default=0)}
        shares = {"gpu": statistics.mean(gpu["busy"] for gpu in ours)}
        if told := [gpu["by_pid"] for gpu in ours if gpu["by_pid"] is not None]:
            # The job waits for its slowest GPU.
            shares["gpu_others"] = max(
                min(sum(share for pid, share in by_pid if pid not in pids), 1) for by_pid in told
            )
        return shares


def _has_hidden_user(gpu: dict[str, Any]) -> bool:
    """In a container, NVML gives the host's pids or none at all."""
    if not gpu["pids"]:
        return gpu["pids"] is None or gpu["busy"] is None or gpu["busy"] >= 0.1
    return not all(map(psutil.pid_exists, gpu["pids"]))
