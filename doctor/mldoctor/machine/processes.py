"""Names a process without its title, which can hold passwords, and finds a launcher's ranks."""

import contextlib
import os
import re
from collections.abc import Iterable

import psutil

from ..model.record import printable
from .files import read

# The innermost launcher's comes first.
RANKS = (
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "SLURM_PROCID",
    "JOB_COMPLETION_INDEX",
)


def program_name(pid: int) -> str:
    """The name of the file that a process runs.

    Only its owner may see that file. Others get the first word of the name that the system lists.
    """
    with contextlib.suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        with contextlib.suppress(psutil.AccessDenied):
            if program := process.exe():
                return printable(os.path.basename(program))
        if first_word := re.match(r"[\w./-]+", process.name()):
            return printable(first_word.group())
    return "unknown"


def only_ancestors_may_read() -> bool:
    """Whether Linux's Yama keeps a process from reading the memory of any but its descendants."""
    return read("/proc/sys/kernel/yama/ptrace_scope") == "1"


def other_ranks(pid: int, candidates: Iterable[int]) -> set[int]:
    """Those of the candidates that the launcher of this process has started with another rank."""
    launcher, rank = _launch(pid)
    launches = {other: _launch(other) for other in candidates} if launcher else {}
    return {other for other, (by, own) in launches.items() if by == launcher and own != rank}


def _launch(pid: int) -> tuple[int | None, dict[str, str]]:
    """Find a process's launcher, which is its nearest ancestor with no rank, and its own rank."""
    with contextlib.suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        if rank := _rank(process):
            return next((above.pid for above in process.parents() if not _rank(above)), None), rank
    return None, {}


def _rank(process: psutil.Process) -> dict[str, str]:
    with contextlib.suppress(psutil.Error, OSError):
        return {name: value for name, value in process.environ().items() if name in RANKS}
    return {}
