"""Reads Linux's small files about a process, at the least cost: a sample reads many of them."""

import mmap
import os
import sys

PROC = sys.platform == "linux"
TICK_S = 0.01
if sys.platform != "win32":
    TICK_S = 1 / os.sysconf("SC_CLK_TCK")


def read(path: str) -> str:
    """Empty if the process has gone, or may not be read."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            data = chunk = os.read(descriptor, mmap.PAGESIZE)
            while len(chunk) > mmap.PAGESIZE // 2:  # a long list comes nearly a page at a time
                chunk = os.read(descriptor, mmap.PAGESIZE)
                data += chunk
        finally:
            os.close(descriptor)
    except OSError:
        return ""
    return data.decode(errors="replace")


def stat(folder: str) -> list[str]:
    """The fields of proc_pid_stat(5), at their own numbers. Number 2 is a title: never show it."""
    head, _, rest = read(f"{folder}/stat").rpartition(")")
    return ["", "", head.partition("(")[2], *rest.split()]


def cpu_seconds(fields: list[str]) -> float:
    return (int(fields[14]) + int(fields[15])) * TICK_S


def numbers(path: str, *names: str) -> dict[str, int]:
    """Some rows of a file of `name: number` lines."""
    rows = (line.partition(":") for line in read(path).splitlines())
    return {name: int(value.split()[0]) for name, _, value in rows if name in names}
