"""Accelerators as the system shows them, with no driver's help."""

import glob
import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..model.gpu import Accelerators, Card, Driver, Sdk
from ..model.record import Unknown
from .files import read, read_int

CARDS = {"0x10de": Card("nvidia"), "0x1002": Card("amd"), "0x8086": Card("intel")}
QUALCOMM_ROOTS = {"QAIRT_SDK_ROOT": "QAIRT", "QNN_SDK_ROOT": "QNN", "SNPE_ROOT": "SNPE"}
MOST_LANES = 32  # Linux writes 255 when it does not know
NVML = "libnvidia-ml.so.1"
VERSION = r"(\d+\.\d+(?:\.\d+)*)"


def describe_accelerators(driver: Driver, root: Path = Path("/")) -> Accelerators:
    marks = (root / ".dockerenv", root / "run/.containerenv", root / ".singularity.d")
    return Accelerators(
        cards=_cards(root),
        nvidia_driver=driver,
        container=any(map(os.path.exists, marks)) or "KUBERNETES_SERVICE_HOST" in os.environ,
        qualcomm=qualcomm_sdk(os.environ),
    )


def may_have_nvml() -> bool:
    """Most machines show no trace of NVIDIA's driver, and are spared the worker that asks it."""
    if platform.system() != "Linux":
        return platform.system() != "Darwin"
    folders = [
        *os.environ.get("LD_LIBRARY_PATH", "").split(":"),
        "/usr/lib",
        "/usr/lib64",
        *glob.glob("/usr/lib/*-gnu"),
    ]
    traces = ["/dev/nvidiactl", "/dev/dxg", *(os.path.join(folder, NVML) for folder in folders)]
    return any(map(os.path.exists, traces)) or NVML in (read("/etc/ld.so.cache") or "")


def _cards(root: Path) -> tuple[Card, ...] | Unknown:
    try:
        devices = sorted((root / "sys/bus/pci/devices").iterdir())
    except OSError:
        return Unknown("the PCI bus cannot be listed here")
    cards = []
    for device in devices:
        card, kind = CARDS.get(read(device / "vendor") or ""), read(device / "class") or ""
        # The vendor alone would match a card's audio function. AMD Instinct is class 0x1200.
        if card and (
            kind.startswith("0x03") or (kind.startswith("0x1200") and card.vendor == "amd")
        ):
            bound = device / "driver"
            cards.append(Card(card.vendor, bound.resolve().name if bound.is_symlink() else None))
    return tuple(cards)


def qualcomm_sdk(variables: Mapping[str, str]) -> Sdk | None:
    for variable, name in QUALCOMM_ROOTS.items():
        if folder := variables.get(variable):
            if not os.path.isdir(folder):
                return Sdk(name, Unknown(f"{variable} names a folder that does not exist"))
            listed = re.search(
                rf"(?m)^\W*version\W+{VERSION}", read(Path(folder, "sdk.yaml")) or ""
            )
            found = listed or re.search(VERSION, Path(folder).resolve().name)
            return Sdk(
                name, found.group(1) if found else Unknown("the SDK does not give its version")
            )
    return None


def card_link_width(bus_id: str, root: Path = Path("/")) -> int | Unknown:
    """Read how many PCIe lanes a card has. NVML gives only those that its slot leaves it."""
    address = bus_id.lower()[-len("0000:00:00.0") :]  # NVML writes a longer domain than Linux
    width = read_int(root / "sys/bus/pci/devices" / address / "max_link_width")
    return width if width and width <= MOST_LANES else Unknown("the system does not say")


def visible_indexes(gpus: Sequence[dict[str, Any]], variables: Mapping[str, str]) -> set[int]:
    """List the GPUs that a CUDA process may get, by NVML's index."""
    chosen = _chosen(gpus, variables)
    # A process gets only the first MIG slice, and no whole GPU beside it (NVIDIA's MIG guide).
    sliced = [gpu for gpu in chosen if gpu.get("mig") is True and gpu["slices"]]
    return {gpu["index"] for gpu in sliced[:1] or chosen}


def _chosen(gpus: Sequence[dict[str, Any]], variables: Mapping[str, str]) -> list[dict[str, Any]]:
    """Apply CUDA_VISIBLE_DEVICES. It ends at an entry that names no GPU, and a repeat leaves none."""
    if "CUDA_VISIBLE_DEVICES" not in variables:
        return list(gpus)
    # CUDA numbers the fastest first, which is NVML's order only when they are all alike.
    ordered = (
        len({gpu["name"] for gpu in gpus}) == 1
        or variables.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    )
    chosen: dict[int | str, Sequence[dict[str, Any]]] = {}
    for entry in map(str.strip, variables["CUDA_VISIBLE_DEVICES"].split(",")):
        device: int | str
        if number := re.match(r"\+?([0-9]{1,9})", entry):
            device = int(number.group(1))
            named = gpus[device : device + 1] if ordered or device >= len(gpus) else gpus
        elif entry.startswith("MIG-"):
            device, named = entry, [gpu for gpu in gpus if _may_have_slice(gpu, entry)]
        else:
            named = [gpu for gpu in gpus if _has_uuid(gpu, entry)]
            if len(named) != 1:  # the start of a UUID must fit only one
                break
            device = named[0]["uuid"]
        if not named:
            break
        if device in chosen:
            return []
        chosen[device] = named
    return [gpu for named in chosen.values() for gpu in named]


def _has_uuid(gpu: dict[str, Any], start: str) -> bool:
    return start.startswith("GPU-") and str(gpu["uuid"]).startswith(start)


def _may_have_slice(gpu: dict[str, Any], name: str) -> bool:
    """A slice is named MIG-<its UUID>, or MIG-<its card's UUID>/<instance>/<instance>."""
    if gpu["mig"] is False:
        return False
    if card := re.fullmatch(r"MIG-(GPU-[^/]+)/\d+/\d+", name):
        return _has_uuid(gpu, card.group(1))
    is_listed = isinstance(gpu["slices"], list)
    return not is_listed or any(uuid.startswith(name) for uuid in gpu["slices"])
