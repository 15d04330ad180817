"""The operating system, and its own tools."""

import os
import platform
import subprocess
import sys
from pathlib import Path

from ..errors import ignoring
from ..model.machine import CLibrary, System
from ..model.record import Unknown
from .files import read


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
