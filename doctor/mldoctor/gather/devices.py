"""Asks NVML about the GPUs, in a worker that can be killed."""

import functools
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from ..errors import WorkerError
from ..machine.accelerators import (
    card_link_width,
    describe_accelerators,
    may_have_nvml,
    visible_indexes,
)
from ..model.environment import Environment
from ..model.gpu import Accelerators, Gpu
from ..model.record import Unknown, known_or
from ..process.pool import WorkerPool

NVML_TIMEOUT_S = 15.0  # a driver that was asleep takes seconds to wake several GPUs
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
    widths = [card_link_width(str(gpu["bus_id"])) for gpu in gpus]
    described = zip(msgspec.convert(gpus, list[Gpu]), widths, strict=True)
    return tuple(replace(gpu, card_link_width=width) for gpu, width in described), accelerators


def in_use(gpus: tuple[Gpu, ...] | Unknown) -> bool:
    return any(gpu.visible and gpu.in_use for gpu in known_or(gpus, ()))
