"""Names a process without its title, which can hold arguments and passwords."""

import contextlib
import os
import re

import psutil

from ..model.record import printable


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
