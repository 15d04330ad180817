"""Memory, and the limits on it."""

import re
import shutil
import sys
from pathlib import Path

import psutil

from ..model.machine import Memory
from ..model.record import Unknown, known_or
from .cgroup import Cgroups
from .files import read


def describe_memory(cgroups: Cgroups, root: Path = Path("/")) -> Memory:
    limit = cgroups.memory() if psutil.LINUX else None
    huge = re.search(r"\[(\w+)\]", read(root / "sys/kernel/mm/transparent_hugepage/enabled") or "")
    # A parent can refuse them, with prctl.
    refused = "THP_enabled:\t0" in (read(root / "proc/self/status") or "")
    total: int | Unknown
    available: int | Unknown
    shared: int | Unknown
    try:
        whole = psutil.virtual_memory()
        total, available = whole.total, whole.available
    except (OSError, LookupError, ValueError):  # a container can mask the file with an empty one
        total = available = Unknown("the memory size cannot be read")
    if isinstance(limit, tuple):
        available = min(known_or(available, limit[1]), limit[1])
    try:
        shared = shutil.disk_usage(root / "dev/shm").total
    except OSError:
        shared = Unknown("there is no /dev/shm")
    return Memory(
        total_bytes=total,
        available_bytes=available,
        limit_bytes=limit[0] if isinstance(limit, tuple) else limit,
        shared_bytes=shared,
        huge_pages=("never" if refused else huge.group(1))
        if huge
        else Unknown("this system has no transparent huge pages"),
        address_space_bytes=_address_space_limit(),
    )


def _address_space_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def available_bytes() -> int:
    """What may be allocated now. A cautious guess if that cannot be read."""
    return known_or(describe_memory(Cgroups()).available_bytes, 1 << 30)


def memory_is_short() -> bool:
    memory = describe_memory(Cgroups())
    whole = known_or(memory.limit_bytes, None) or known_or(memory.total_bytes, 0)
    return known_or(memory.available_bytes, whole) < 0.2 * whole
