"""Asks NVML about the GPUs, at rest and at work, in workers that can be killed."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from ..environments.target import Target
from ..errors import WorkerError
from ..libraries.installed import library_with
from ..machine.accelerators import describe_accelerators, may_have_nvml, visible_indexes
from ..model.environment import Environment
from ..model.facts import Facts
from ..model.gpu import Accelerators, Gpu, GpuLoad
from ..model.record import Unknown, known_or
from ..process.pool import WorkerPool
from ..workloads.benchmark import BenchmarkWorkload

NVML_TIMEOUT_S = 15.0  # a driver that was asleep takes seconds to wake several GPUs
LOAD_S, DEEP_LOAD_S, WATCH_S = 2.0, 15.0, 0.5
IN_USE = "someone else is using the GPU; --busy-gpu measures it anyway"


@functools.lru_cache(maxsize=1)
def ask_nvml(pool: WorkerPool) -> dict[str, Any]:
    """Once for a pool: asked again, NVML would show its workers as someone else's processes."""
    if not may_have_nvml():
        return {"driver": "absent", "error": None, "gpus": []}
    try:
        return dict(
            pool.call_once(Environment.current(), "devices.py", "nvidia", timeout_s=NVML_TIMEOUT_S)
        )
    except WorkerError as error:
        return {"driver": "unknown", "error": str(error), "gpus": []}


def describe_gpus(
    answer: dict[str, Any], variables: Mapping[str, str]
) -> tuple[tuple[Gpu, ...] | Unknown, Accelerators]:
    accelerators = describe_accelerators(answer["driver"])
    if not answer["gpus"] and answer["driver"] not in ("working", "absent"):
        return Unknown(f"NVML: {answer['error']}"), accelerators
    visible = visible_indexes(answer["gpus"], variables)
    # A GPU's UUID identifies it, so it goes no further than this.
    gpus = [{**gpu, "visible": gpu["index"] in visible} for gpu in answer["gpus"]]
    return msgspec.convert(gpus, tuple[Gpu, ...]), accelerators


def in_use(gpus: tuple[Gpu, ...] | Unknown) -> bool:
    return any(gpu.visible and gpu.in_use for gpu in known_or(gpus, ()))


def under_load(target: Target, facts: Facts, deep: bool) -> tuple[Gpu, ...] | Unknown:
    """The GPUs, watched under our own load or under someone else's."""
    gpus = facts.machine.gpus
    if isinstance(gpus, Unknown) or not any(gpu.visible for gpu in gpus):
        return gpus
    ours = not facts.device_untimed
    if not ours and not in_use(gpus):
        return gpus
    seconds = (DEEP_LOAD_S if deep else LOAD_S) if ours else WATCH_S
    try:
        with contextlib.ExitStack() as stack:
            watcher = stack.enter_context(
                contextlib.closing(target.pool.start(Environment.current()))
            )
            if ours:
                probe = library_with("device").probe
                heaviest = next(benchmark for benchmark in probe.benchmarks if benchmark.on_device)
                workers = [target.unchanged(probe).worker]
                load = BenchmarkWorkload(
                    target.pool, facts.machine.limits, workers, probe, heaviest
                )
                stack.enter_context(load.prepare().running(seconds))
            indexes = [gpu.index for gpu in gpus]
            answers = target.pool.call(
                watcher,
                "devices.py",
                "under_load",
                indexes,
                seconds,
                timeout_s=seconds + NVML_TIMEOUT_S,
            )
    except WorkerError as error:
        return tuple(
            replace(gpu, under_load=Unknown(f"watching it failed: {error}")) for gpu in gpus
        )
    seen = msgspec.convert(answers, list[tuple[float | Unknown, GpuLoad | Unknown]])
    return tuple(
        replace(gpu, under_load=load, busy_share=gpu.busy_share if ours else busy)
        for gpu, (busy, load) in zip(gpus, seen, strict=True)
    )
