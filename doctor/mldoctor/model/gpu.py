"""Facts about GPUs and other accelerators."""

from typing import Literal

from .foreign import Message, Own, Version
from .record import NOT_GATHERED, Record, Unknown, known_or

Driver = Literal["working", "absent", "not-loaded", "mismatch", "forbidden", "lost", "unknown"]

IN_USE_SHARE = 0.3  # a desktop alone stays below this


class Card(Record, frozen=True):
    """A display or compute device on the PCI bus, whether or not it has a driver."""

    vendor: Literal["nvidia", "amd", "intel"]
    driver: str | None = None


class GpuLoad(Record, frozen=True, tag=True):
    """A GPU while it worked. An idle one lowers its clock and link, which means nothing."""

    samples: int
    # The share of samples with each reason: power-cap, thermal, power-brake, hardware, clock-setting.
    slowdowns: dict[str, float] | None = None
    clock_share: float | Unknown = NOT_GATHERED  # of the top clock
    temperature_c: int | Unknown = NOT_GATHERED
    link_generation: int | Unknown = NOT_GATHERED
    link_width: int | Unknown = NOT_GATHERED


class Gpu(Record, frozen=True):
    """An NVIDIA GPU, as NVML shows it before any framework starts."""

    name: Own
    index: int = 0  # NVML's, which also counts the GPUs that this process may not open
    visible: bool = True  # under CUDA_VISIBLE_DEVICES
    driver: Version | Unknown = NOT_GATHERED
    driver_cuda: Version | Unknown = NOT_GATHERED  # the newest CUDA that the driver runs
    capability: tuple[int, int] | Unknown = NOT_GATHERED
    memory_bytes: int | Unknown = NOT_GATHERED
    used_bytes: int | Unknown = NOT_GATHERED
    busy_share: float | Unknown = NOT_GATHERED  # of a GPU in use, from a longer look afterwards
    processes: int | Unknown = NOT_GATHERED  # others that hold memory for computing
    power_limit_w: float | Unknown = NOT_GATHERED
    default_power_limit_w: float | Unknown = NOT_GATHERED
    # The best PCIe link of the card in its slot, and then of the card alone.
    max_link_generation: int | Unknown = NOT_GATHERED
    max_link_width: int | Unknown = NOT_GATHERED
    card_link_generation: int | Unknown = NOT_GATHERED
    card_link_width: int | Unknown = NOT_GATHERED
    mig: bool | Unknown = NOT_GATHERED
    under_load: GpuLoad | Unknown = Unknown("the GPU was idle, and nothing here could load it")

    @property
    def used_share(self) -> float:
        return known_or(self.used_bytes, 0) / (known_or(self.memory_bytes, 0) or float("inf"))

    @property
    def in_use(self) -> bool:
        """By someone else. A container hides their processes, and not their load or memory."""
        busy = known_or(self.busy_share, 0) >= IN_USE_SHARE
        return busy or known_or(self.processes, 0) > 0 or self.used_share > 0.5


class Sdk(Record, frozen=True):
    name: Own
    version: Version | Unknown


class Accelerators(Record, frozen=True):
    """What lies between a card and NVML, and the accelerators that NVML does not know."""

    cards: tuple[Card, ...] | Unknown = NOT_GATHERED
    nvidia_driver: Driver = "absent"
    container: bool = False
    qualcomm: Sdk | None = None


class GpuSupport(Record, frozen=True):
    """One framework's view of the accelerators."""

    build: Literal["cpu", "cuda", "rocm", "mps", "xpu", "directml"]
    visible: int | Unknown
    runtime: Version | None = None  # the CUDA or ROCm version that it was built for
    message: Message | None = None  # what it said when it looked
    architectures: tuple[Own, ...] = ()  # sm_86 is a binary; compute_86 is PTX
    # Real small operations on the device: True, the error, or None if not tried.
    operation: bool | Message | None = None
    convolution: bool | Message | None = None
    first_operation_s: float | None = None
    culprits: tuple[Own, ...] = ()  # variables without which a failure goes away

    @property
    def works(self) -> bool:
        return self.operation is True

    @property
    def said(self) -> tuple[str, ...]:
        """The framework's own messages and errors."""
        answers = (self.message, self.operation, self.convolution)
        return tuple(answer for answer in answers if isinstance(answer, str))

    @property
    def fails(self) -> bool:
        """Where there is a GPU to use."""
        errors = any(isinstance(answer, str) for answer in (self.operation, self.convolution))
        return self.build != "cpu" and (errors or self.visible == 0)
