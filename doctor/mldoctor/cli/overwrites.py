"""Refuses an output that would replace an input of the command, or another output."""

import argparse
import contextlib
import glob
import os
import re
import shlex
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from .. import decoding
from ..errors import UsageError, ignoring
from . import streams

# What can stand beside a file's name in one argument: --data=a.json, or a line for a shell.
SEPARATORS = re.compile(r"""[\s=,:;@<>|&()'"]+""")
HEAD_BYTES = 1024  # every format of report names mldoctor this early

Identity = tuple[int, int] | str


def refuse_overwrites(arguments: argparse.Namespace, outputs: Iterable[tuple[str, str]]) -> None:
    """`outputs` are pairs of an option and its path. Raises UsageError for the first that clashes."""
    uses = {_identity(file): use for file, use in _files_in_use(arguments)}
    for option, path in outputs:
        if (identity := _identity(path)) is None:
            continue
        if use := uses.get(identity) or _use_as_data(path, getattr(arguments, "data", ())):
            raise UsageError(f"{option} {path}: this file is {use}; choose another name")
        uses[identity] = f"already the output of {option}"


def _identity(file: str | int) -> Identity | None:
    """The same value for every name of a file, links included. None for a pipe or a device."""
    path = os.path.expanduser(file) if isinstance(file, str) else file
    try:
        status = os.stat(path)
    except FileNotFoundError:
        with contextlib.suppress(OSError):  # the working directory may be gone
            return os.path.normcase(os.path.realpath(str(path)))
    except (OSError, ValueError):
        return None
    else:
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _files_in_use(arguments: argparse.Namespace) -> Iterator[tuple[str | int, str]]:
    """Each path or file descriptor, with what it is used for."""
    given = vars(arguments)
    for stream, use in (
        (sys.stderr, "where stderr goes"),
        (streams.result(), "where stdout goes"),
        (sys.stdin, "where stdin comes from"),
    ):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # it is closed
            yield stream.fileno(), use
    for name in _names_in(given.get("words", ())):
        yield name, "named in your command"
    if given.get("pid"):
        yield from ((name, "used by the watched process") for name in _files_of(arguments.pid))
    inputs = [*decoding.files_read, given.get("report"), *given.get("requirement", ())]
    for source in map(os.path.expanduser, given.get("sources", ())):
        in_folder = glob.glob(os.path.join(glob.escape(source), "*.json"))
        inputs += [source, *glob.glob(source), *in_folder]
    yield from ((path, "an input of this command") for path in inputs if path)


def _names_in(words: Iterable[str]) -> Iterator[str]:
    """Every part of a command line that could be a file's name."""
    for word in words:
        parts = [word]
        with contextlib.suppress(ValueError):
            parts += shlex.split(word)
        for part in parts:
            yield from filter(None, (part, part.partition("=")[2], *SEPARATORS.split(part)))


def _files_of(pid: int) -> Iterator[str]:
    with ignoring(psutil.Error, ValueError, OverflowError):
        process = psutil.Process(pid)
        words, folder = process.cmdline(), process.cwd()
        yield from (os.path.join(folder, name) for name in _names_in(words))
        yield from (file.path for file in process.open_files())


def _use_as_data(path: str, folders: Iterable[str]) -> str | None:
    """Every file under a --data folder is an input, except what mldoctor wrote there before."""
    with contextlib.suppress(OSError):
        file = Path(os.path.realpath(os.path.expanduser(path)))
        if any(file.is_relative_to(os.path.realpath(folder)) for folder in folders):
            with file.open("rb") as opened:
                head = opened.read(HEAD_BYTES)
            return "part of the --data folder" if head and b"mldoctor" not in head else None
    return None
