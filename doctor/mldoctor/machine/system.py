"""The operating system, and its own tools."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from ..errors import ignoring
from ..model.machine import CLibrary, System
from ..model.record import Unknown
from .files import read
from .toolchain import find_tools

# Words in the names of a guest's clocks or firmware. Xen and KVM can imitate the later ones.
HYPERVISORS = {
    "xen": "Xen",
    "kvm": "KVM",
    "hyperv": "Hyper-V",
    "vmware": "VMware",
    "virtualbox": "VirtualBox",
    "parallels": "Parallels",
    "qemu": "QEMU",
}


def describe_system(root: Path = Path("/")) -> System:
    distribution = None
    if sys.platform == "darwin":
        distribution = f"macOS {platform.mac_ver()[0]}"
    with ignoring(OSError, ValueError):
        distribution = platform.freedesktop_os_release().get("PRETTY_NAME")
    return System(
        name=platform.system(),
        release=platform.release(),
        architecture=platform.machine(),
        distribution=distribution,
        libc=_libc(root),
        hypervisor=_hypervisor(root),
        tools=find_tools(os.environ, root),
    )


def _libc(root: Path) -> CLibrary | Unknown | None:
    if sys.platform != "linux":
        return None
    with ignoring(OSError, ValueError):
        if glibc := os.confstr("CS_GNU_LIBC_VERSION"):
            return CLibrary("glibc", glibc.removeprefix("glibc "))
    if "/ld-musl-" in (read(root / "proc/self/maps") or ""):
        return CLibrary("musl")
    return Unknown("the C library is neither glibc nor musl")


def _hypervisor(root: Path) -> str | Unknown | None:
    if "microsoft" in (read(root / "proc/sys/kernel/osrelease") or "").lower():
        return "WSL"
    marks = (
        "sys/devices/system/clocksource/clocksource0/available_clocksource",
        "sys/class/dmi/id/sys_vendor",
        "sys/class/dmi/id/product_name",
    )
    words = re.findall("[a-z]+", " ".join(read(root / mark) or "" for mark in marks).lower())
    if named := next((name for word, name in HYPERVISORS.items() if word in words), None):
        return named
    # Only x86 has a flag for it. The whole file is slow to read with many CPUs.
    with ignoring(OSError), open(root / "proc/cpuinfo", "rb") as lines:
        if flags := next((line for line in lines if line.startswith(b"flags")), None):
            return "unknown hypervisor" if b"hypervisor" in flags.split() else None
    return Unknown("the system does not say")


def output(*command: str) -> str | None:
    """What a quick, read-only system tool prints. None if it is missing, fails or hangs."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=2, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()


def sysctl(name: str) -> str | None:
    return output("/usr/sbin/sysctl", "-n", name) if sys.platform == "darwin" else None
