"""A bounded, read-only test of how fast a folder's files can be read."""

import collections
import contextlib
import mmap
import os
import random
import statistics
import sys
import time
from typing import Any, Dict, List, Tuple

from .native import unknown

BLOCK_BYTES = 1 << 20
MAX_FILE_BYTES = 16 << 20
MAX_BYTES = 128 << 20
MAX_ENTRIES = 5000
MAX_IN_FOLDER = 500


def test(folder: str, seconds: float, most_files: int) -> Dict[str, Any]:
    paths = _sample(folder, time.monotonic() + seconds / 2, most_files)
    block = mmap.mmap(-1, BLOCK_BYTES)  # page-aligned, as uncached reads need
    start = time.monotonic()
    opens_s: List[float] = []
    total, streamed, streamed_s, uncached = 0, 0, 0.0, True
    for path in paths:
        if opens_s and (time.monotonic() > start + seconds or total > MAX_BYTES):
            break
        with contextlib.suppress(OSError):
            began = time.monotonic()
            descriptor, direct = _open(path)
            with open(descriptor, "rb", buffering=0) as file:
                first = count = file.readinto(block)
                opened, rest = time.monotonic(), 0
                while count == BLOCK_BYTES and rest < MAX_FILE_BYTES:
                    count = file.readinto(block) if time.monotonic() < start + seconds else 0
                    rest += count
            opens_s.append(opened - began)
            total, uncached = total + first + rest, uncached and direct
            if rest >= BLOCK_BYTES:
                streamed, streamed_s = streamed + rest, streamed_s + time.monotonic() - opened
    if not opens_s:
        return unknown("it holds no file that can be read")
    return {
        "type": "ReadTest",
        "files": len(opens_s),
        "bytes": total,
        "seconds": time.monotonic() - start,
        # Throttling comes in bursts that a median hides. The slowest may have woken the disk.
        "open_s": statistics.mean(sorted(opens_s)[:-1] or opens_s),
        "bytes_per_s": streamed / streamed_s if streamed_s else None,
        "uncached": uncached,
    }


def _sample(top: str, deadline: float, count: int) -> List[str]:
    """Regular files from many folders, in the scattered order of a shuffled data set."""
    files: List[str] = []
    folders, entries = collections.deque([top]), 0
    while folders and entries < MAX_ENTRIES and len(files) < 10 * count:
        with contextlib.suppress(OSError), os.scandir(folders.popleft()) as listing:
            for _, entry in zip(range(MAX_IN_FOLDER), listing):
                entries += 1
                if entry.is_dir():
                    folders.append(entry.path)
                elif entry.is_file():
                    files.append(entry.path)
        if time.monotonic() > deadline + (0 if files else 2):
            break
    return random.Random(0).sample(files, min(count, len(files)))


def _open(path: str) -> Tuple[int, bool]:
    """Past the page cache where possible. Emptying the cache instead would slow the user's job."""
    if sys.platform == "linux":
        for extra in (os.O_DIRECT | os.O_NOATIME, os.O_DIRECT):
            with contextlib.suppress(OSError):
                return os.open(path, os.O_RDONLY | extra), True
    return os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), False
