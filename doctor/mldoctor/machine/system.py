"""The operating system, and its own tools."""

import platform
import subprocess
import sys

from ..errors import ignoring
from ..model.machine import System


def describe_system() -> System:
    distribution = None
    if sys.platform == "darwin":
        distribution = f"macOS {platform.mac_ver()[0]}"
    with ignoring(OSError, ValueError):
        distribution = platform.freedesktop_os_release().get("PRETTY_NAME")
    return System(platform.system(), platform.release(), platform.machine(), distribution)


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
