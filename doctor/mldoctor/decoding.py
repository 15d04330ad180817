"""Files as people save them."""

import math
import os
import sys
from typing import Any, BinaryIO

from .errors import UsageError
from .model.foreign import foreign

# Latin-1 reads any bytes, so there is always a match. UTF-16 without its mark is left out, because
# short files in the other encodings are too often taken for it.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]

files_read: set[str] = set()  # by `read_text`, so that no output replaces one of them


def read_text(path: str | os.PathLike[str], most_bytes: int) -> str:
    """A file, or stdin for `-`, with \\n for every line ending. Errors do not name the file."""

    def bounded(file: BinaryIO) -> bytes:
        if len(data := file.read(most_bytes + 1)) > most_bytes:
            raise UsageError(f"it is larger than the limit of {most_bytes >> 20} MiB")
        return data

    try:
        if path == "-":
            return decode(bounded(sys.stdin.buffer) if sys.stdin else b"")
        with open(os.path.expanduser(path), "rb") as file:
            files_read.add(file.name)
            return decode(bounded(file))
    except (OSError, ValueError) as error:
        if isinstance(error, UsageError):
            raise
        raise UsageError(
            f"it cannot be read: {getattr(error, 'strerror', None) or error}"
        ) from None


def decode(data: bytes) -> str:
    """The text, with \\n for every line ending, and without a mark, NULs or DOS's end of file."""
    from charset_normalizer import from_bytes

    # Code and data do not look like prose, so only one character is judged and nothing is refused
    # for its looks. The whole file must still be valid in the encoding that is chosen.
    match = from_bytes(
        data,
        cp_isolation=ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    # UTF-16 without its mark has a NUL beside each Latin-1 character.
    text = str(match).replace("\0", "").lstrip("\ufeff").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"it is not valid TOML: {foreign(error)}") from None


def table_in(data: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}
