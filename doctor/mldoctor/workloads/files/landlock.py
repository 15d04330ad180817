"""Limits where a process may write, with Linux's Landlock."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Version 1 forbids all renames between folders. Versions 1 and 2 do not stop truncate().
LEAST_VERSION = 3
NEEDS = "protection needs Landlock from Linux 6.2 or newer"


def why_unavailable(scratch: Path) -> str | None:
    """Try a write that must be refused. Return None if it is."""
    if sys.platform != "linux":
        return NEEDS
    import py_landlock

    try:
        if py_landlock.get_abi_version() < LEAST_VERSION:
            return NEEDS
        with tempfile.NamedTemporaryFile(dir=scratch) as file:
            return (
                None if confined([], lambda: _is_refused(file.name)) else "a test write got through"
            )
    except py_landlock.LandlockError:
        return f"{NEEDS}, and this system lacks it or forbids it"
    except OSError as error:
        return f"protection needs a temporary folder: {error.strerror}"


def confined(writable: Iterable[Path], work: Callable[[], T]) -> T:
    """Do the work in a thread that can write only under these folders.

    Landlock binds one thread and the processes that it starts, so mldoctor itself stays free.
    """

    def restricted() -> T:
        _restrict_this_thread(writable)
        return work()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(restricted).result()


def _restrict_this_thread(writable: Iterable[Path]) -> None:
    import py_landlock
    from py_landlock import AccessFs
    from py_landlock.prctl import set_no_new_privs

    not_writes = AccessFs.EXECUTE | AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.IOCTL_DEV
    writes = sum(right for right in AccessFs if right not in not_writes)
    ruleset = py_landlock.create_ruleset(py_landlock.RulesetAttr(writes))
    try:
        for folder in writable:
            opened = os.open(folder, getattr(os, "O_PATH", os.O_RDONLY))
            py_landlock.add_rule(ruleset, py_landlock.PathBeneathAttr(writes, opened))
            os.close(opened)
        set_no_new_privs()
        py_landlock.restrict_self(ruleset, None)
    finally:
        os.close(ruleset)


def _is_refused(path: str) -> bool:
    try:
        os.truncate(path, 0)
    except PermissionError:
        return True
    return False
