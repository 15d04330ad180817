"""Gives each run the standard input that mldoctor was given."""

import contextlib
import os
import stat
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

CHUNK_BYTES = 1 << 16


class GivenInput:
    """A file is rewound. A pipe is recorded as the runs read it, since it may never end."""

    def __init__(self, scratch: Path) -> None:
        mode = os.fstat(0).st_mode if sys.__stdin__ else 0
        self._start = os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(mode) else None
        self._is_pipe = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
        self._record = scratch / "input"
        self._reading = threading.Lock()
        if self._is_pipe:
            self._record.touch()

    @contextlib.contextmanager
    def opened(self) -> Iterator[int]:
        """Yield a file descriptor that starts at the beginning. A keyboard gives nothing."""
        if self._start is not None:
            os.lseek(0, self._start, os.SEEK_SET)
            yield 0
        elif self._is_pipe:
            reader, writer = os.pipe()
            threading.Thread(target=self._feed, args=(writer,), daemon=True).start()
            with open(reader, "rb"):
                yield reader
        else:
            yield subprocess.DEVNULL

    def _feed(self, pipe: int) -> None:
        with (
            contextlib.suppress(OSError),  # the run has ended
            open(pipe, "wb") as run,
            self._record.open("rb", buffering=0) as record,
        ):
            while chunk := record.read(CHUNK_BYTES) or self._more(record):
                run.write(chunk)
                run.flush()

    def _more(self, record: BinaryIO) -> bytes:
        with self._reading:
            if chunk := record.read(CHUNK_BYTES):  # an earlier run's thread has just recorded it
                return chunk
            with self._record.open("ab") as file:
                file.write(os.read(0, CHUNK_BYTES))
            return record.read(CHUNK_BYTES)
