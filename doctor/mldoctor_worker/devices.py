"""Questions about the hardware that can hang, asked in a worker of the doctor's own Python."""

import functools
import statistics
import time
from typing import Any, Callable, Dict, List

from .native import unknown

# NVML's error codes, and what each says of the driver.
DRIVER_STATES = {4: "forbidden", 9: "not-loaded", 12: "absent", 15: "lost", 18: "mismatch"}
NOT_SUPPORTED, NOT_FOUND = 3, 6
SLOWDOWN_BITS = {
    "power-cap": 0x4,
    "hardware": 0x8,
    "thermal": 0x20 | 0x40,
    "power-brake": 0x80,
    "clock-setting": 0x2,
}
SM_CLOCK = 1
PCI_BUSES = (1, 2)  # NVML_BUS_TYPE_PCI and NVML_BUS_TYPE_PCIE
WORKING_PERCENT = 60


def cpu() -> Dict[str, Any]:
    import cpuinfo

    return dict(cpuinfo.get_cpu_info())


def _ask(question: Callable[[], Any]) -> Any:
    """Any one field may be unsupported, and not every error that pynvml raises is an NVMLError."""
    try:
        return question()
    except Exception as error:
        return unknown("NVML: " + " ".join(str(error).split())[:100])


def _is_known(answer: Any) -> bool:
    return not isinstance(answer, dict)


def nvidia() -> Dict[str, Any]:
    """The driver's state, its last error, and the GPUs that could be opened."""
    import pynvml

    gpus, failure = [], None
    try:
        pynvml.nvmlInit()
        for index in range(pynvml.nvmlDeviceGetCount()):
            try:  # the count includes GPUs that this process may not open
                gpus.append(_describe(pynvml, index))
            except pynvml.NVMLError as error:
                failure = error
    except pynvml.NVMLError as error:
        failure = error
    state = "working" if failure is None else DRIVER_STATES.get(failure.value, "unknown")
    return {
        "driver": "working" if gpus and state != "lost" else state,
        "error": None if failure is None else str(failure),
        "gpus": gpus,
    }


def _describe(nvml: Any, index: int) -> Dict[str, Any]:
    device = nvml.nvmlDeviceGetHandleByIndex(index)

    def get(name: str, convert: Callable[[Any], Any] = lambda value: value) -> Any:
        return _ask(lambda: convert(getattr(nvml, "nvmlDeviceGet" + name)(device)))

    def cuda() -> str:
        major, minor = divmod(nvml.nvmlSystemGetCudaDriverVersion(), 1000)
        return f"{major}.{minor // 10}"

    def mig() -> bool:
        try:
            return bool(nvml.nvmlDeviceGetMigMode(device)[0])
        except nvml.NVMLError as error:
            if error.value == NOT_SUPPORTED:
                return False
            raise

    name = get("Name")  # driver 555 under WSL gives bytes that are not text
    is_split = _ask(mig)
    link = _is_on_pcie(nvml, device)
    no_link = unknown("this GPU is not attached through PCIe")
    return {
        "name": name if _is_known(name) else "NVIDIA GPU",
        "index": index,
        "uuid": get("UUID"),
        "driver": _ask(nvml.nvmlSystemGetDriverVersion),
        "driver_cuda": _ask(cuda),
        "capability": get("CudaComputeCapability"),
        "memory_bytes": get("MemoryInfo", lambda memory: memory.total),
        "used_bytes": get("MemoryInfo", lambda memory: memory.used),
        "busy_share": get("UtilizationRates", lambda rates: rates.gpu / 100),
        # Windows lists its desktop programs here too, with no figure for their memory.
        "processes": get(
            "ComputeRunningProcesses", lambda found: sum(bool(p.usedGpuMemory) for p in found)
        ),
        "power_limit_w": get("EnforcedPowerLimit", lambda milliwatts: milliwatts / 1000),
        "default_power_limit_w": get(
            "PowerManagementDefaultLimit", lambda milliwatts: milliwatts / 1000
        ),
        "max_link_generation": get("MaxPcieLinkGeneration") if link else no_link,
        "max_link_width": get("MaxPcieLinkWidth") if link else no_link,
        "card_link_generation": get("GpuMaxPcieLinkGeneration") if link else no_link,
        "bus_id": get("PciInfo", lambda pci: pci.busId),
        "mig": is_split,
        "slices": _ask(lambda: _slices(nvml, device)) if is_split else [],
    }


def _slices(nvml: Any, device: Any) -> List[str]:
    """List the UUIDs of a card's MIG slices."""
    uuids = []
    for index in range(nvml.nvmlDeviceGetMaxMigDeviceCount(device)):
        try:
            handle = nvml.nvmlDeviceGetMigDeviceHandleByIndex(device, index)
            uuids.append(nvml.nvmlDeviceGetUUID(handle))
        except nvml.NVMLError as error:
            if error.value != NOT_FOUND:
                raise
    return uuids


def _is_on_pcie(nvml: Any, device: Any) -> bool:
    """For a GPU that shares the CPU's memory, as in a DGX Spark, NVML makes up a PCIe 1 x1 link."""
    try:
        nvml.nvmlDeviceGetMemoryInfo(device)
    except nvml.NVMLError as error:
        if error.value == NOT_SUPPORTED:  # it has no memory of its own
            return False
    bus = _ask(lambda: nvml.nvmlDeviceGetBusType(device))
    return not _is_known(bus) or bus in PCI_BUSES


def usage() -> List[Dict[str, Any]]:
    """How busy each GPU is now, and with which processes. None is what it does not say."""
    import pynvml

    def ask(question: Callable[[], Any]) -> Any:
        answer = _ask(question)
        return answer if _is_known(answer) else None

    def by_pid(device: Any) -> List[Any]:
        since_us = int((time.time() - 1) * 1e6)
        samples = pynvml.nvmlDeviceGetProcessUtilization(device, since_us)
        return list({sample.pid: sample.smUtil / 100 for sample in samples}.items())

    def one(index: int) -> Dict[str, Any]:
        device = pynvml.nvmlDeviceGetHandleByIndex(index)
        return {
            "busy": ask(lambda: pynvml.nvmlDeviceGetUtilizationRates(device).gpu / 100),
            "pids": ask(
                lambda: [p.pid for p in pynvml.nvmlDeviceGetComputeRunningProcesses(device)]
            ),
            "by_pid": ask(lambda: by_pid(device)),
        }

    return [{**gpu, **one(gpu["index"])} for gpu in _gpus()]


@functools.lru_cache(maxsize=None)
def _gpus() -> Any:
    return nvidia()["gpus"]


def under_load(indexes: List[int], seconds: float) -> List[Any]:
    """For each GPU, how busy it was, and a summary of those samples in which it was working."""
    import pynvml

    pynvml.nvmlInit()
    devices = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in indexes]
    samples: List[List[Dict[str, Any]]] = [[] for _ in devices]
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for device, taken in zip(devices, samples):
            taken.append(_sample(pynvml, device))
        time.sleep(0.05)
    return [(_busy_share(taken), _summary(taken)) for taken in samples]


def _busy_share(samples: List[Dict[str, Any]]) -> Any:
    known = [sample["busy"] for sample in samples if _is_known(sample["busy"])]
    return round(statistics.mean(known) / 100, 2) if known else samples[0]["busy"]


def _sample(nvml: Any, device: Any) -> Dict[str, Any]:
    def clock_share() -> Any:
        top = nvml.nvmlDeviceGetMaxClockInfo(device, SM_CLOCK)
        return nvml.nvmlDeviceGetClockInfo(device, SM_CLOCK) / top

    reasons = _ask(lambda: nvml.nvmlDeviceGetCurrentClocksEventReasons(device))
    if not _is_known(reasons):
        reasons = _ask(lambda: nvml.nvmlDeviceGetCurrentClocksThrottleReasons(device))
    return {
        "busy": _ask(lambda: nvml.nvmlDeviceGetUtilizationRates(device).gpu),
        "reasons": reasons,
        "clock_share": _ask(clock_share),
        "temperature_c": _ask(lambda: nvml.nvmlDeviceGetTemperature(device, 0)),
        "link_generation": _ask(lambda: nvml.nvmlDeviceGetCurrPcieLinkGeneration(device)),
        "link_width": _ask(lambda: nvml.nvmlDeviceGetCurrPcieLinkWidth(device)),
    }


def _summary(samples: List[Dict[str, Any]]) -> Dict[str, Any]:
    working = [
        sample
        for sample in samples
        if _is_known(sample["busy"]) and sample["busy"] >= WORKING_PERCENT
    ]
    if len(working) < 3:
        return unknown("the GPU was not seen working")

    def of(key: str, pick: Callable[[List[Any]], Any]) -> Any:
        values = [sample[key] for sample in working if _is_known(sample[key])]
        return pick(values) if values else working[0][key]

    def shares(masks: List[int]) -> Dict[str, float]:
        return {
            name: sum(bool(m & bits) for m in masks) / len(masks)
            for name, bits in SLOWDOWN_BITS.items()
        }

    return {
        "type": "GpuLoad",
        "samples": len(working),
        "slowdowns": of("reasons", shares) if _is_known(working[0]["reasons"]) else None,
        "clock_share": of("clock_share", statistics.median),
        "temperature_c": of("temperature_c", max),
        # A link takes a moment to wake, so the best that it reached is what it can do.
        "link_generation": of("link_generation", max),
        "link_width": of("link_width", max),
    }
