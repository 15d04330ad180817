"""Whether a worker's instructions are being translated, as seen from outside it."""

import os
import re

import psutil

from ..errors import ignoring
from ..model.machine import Cpu
from ..model.record import known_or

EMULATORS = {
    r"qemu-\w+(-static)?|\w+-binfmt-P": "QEMU",
    r"rosetta": "Rosetta",
    r"box(64|86)": "Box64",
    r"FEX\w*": "FEX",
    r"(memcheck|callgrind|cachegrind|none)-\w+-linux": "Valgrind",
}


def emulator(pid: int, machine: str, cpu: Cpu) -> str | None:
    """`machine` is the architecture that the worker believes it has."""
    with ignoring(psutil.Error, OSError):
        program = os.path.basename(psutil.Process(pid).exe())
        for pattern, name in EMULATORS.items():
            if re.fullmatch(pattern, program):
                return name
    if cpu.vendor == "VirtualApple":
        return "Rosetta"
    if "QEMU TCG" in known_or(cpu.model, ""):
        return "QEMU"
    on_arm = "asimd" in known_or(cpu.instructions, ())
    return "an emulator" if on_arm and machine.lower() in ("x86_64", "amd64") else None
