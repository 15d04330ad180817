"""Reads files that may be missing or forbidden, such as those of /proc and /sys."""

from pathlib import Path


def read(path: str | Path) -> str | None:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return None


def read_bytes(path: str | Path, most: int = -1) -> bytes:
    """Read the start of a file. It is empty if the file cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read(most)
    except OSError:
        return b""


def read_int(path: str | Path) -> int | None:
    text = read(path)
    return int(text) if text and text.removeprefix("-").isdecimal() else None


def read_table(path: str | Path) -> dict[str, int]:
    """A file of `name number` lines."""
    rows = (line.split() for line in (read(path) or "").splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) == 2 and row[1].isdecimal()}


def read_cpus(path: str | Path) -> tuple[int, ...]:
    """A list such as 0-3,8. Empty if the file is, or cannot be read."""
    cpus: list[int] = []
    for part in (read(path) or "").split(","):
        first, _, last = part.partition("-")
        if first.isdecimal() and (last or first).isdecimal():
            cpus += range(int(first), int(last or first) + 1)
    return tuple(cpus)
