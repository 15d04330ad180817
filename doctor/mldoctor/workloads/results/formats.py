"""Opens a written file as texts and arrays, so that its values can be compared.

Nothing in a file is run: a pickle is only listed, and never loaded.
"""

import gzip
import hashlib
import io
import json
import pickletools
import re
import zipfile
import zlib
from collections.abc import Iterator

from ...errors import ignoring
from .arrays import BFLOAT16, Floats
from .store import LARGEST_KEPT_BYTES

FilePart = str | Floats | bytes  # bytes are whole numbers, or a format that is not known

# By the names that .npy files, checkpoints and safetensors files give them.
FLOAT_TYPES = {
    **dict.fromkeys(("<f8", "<c16", "DoubleStorage", "F64"), "d"),
    **dict.fromkeys(("<f4", "<c8", "FloatStorage", "F32"), "f"),
    **dict.fromkeys(("<f2", "HalfStorage", "F16"), "e"),
    **dict.fromkeys(("BFloat16Storage", "BF16"), BFLOAT16),
}
NPY_HEADER = re.compile(rb"(?s)\x93NUMPY\x01\0..(\{'descr': '([^']*)'.*?\}) *\n")
CHECKSUM = "serialization_id"  # of a checkpoint's other members, so rounding changes it
DAMAGED = (
    ValueError,
    OSError,
    EOFError,
    LookupError,
    TypeError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


def parts_of(data: bytes) -> dict[str, FilePart]:
    """Split a file into its parts, by name."""
    with ignoring(*DAMAGED):
        if data.startswith(b"PK\3\4"):
            return dict(_archive(data))
        if data.startswith(b"\x1f\x8b"):
            with gzip.open(io.BytesIO(data)) as file:
                if len(unpacked := file.read(LARGEST_KEPT_BYTES + 1)) <= LARGEST_KEPT_BYTES:
                    return parts_of(unpacked)
        if header := NPY_HEADER.match(data):
            return {"": header[1], "values": _array(data[header.end() :], header[2].decode())}
        if data.startswith(b"\x80") and data.endswith(b"."):
            return {"": _listed_pickle(data)}
        if data[5:9] == b"\0\0\0{":
            return dict(_safetensors(data))
        if b"\0" not in data:
            return {"": data.decode(errors="surrogateescape")}
    return {"": data}


def _archive(data: bytes) -> Iterator[tuple[str, FilePart]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_KEPT_BYTES:
            raise ValueError("it is too large to unpack")
        members = {n: archive.read(n) for n in archive.namelist() if not n.endswith(CHECKSUM)}
    types: dict[str, str] = {}
    for name in (name for name in members if name.endswith("/data.pkl")):
        folder = name.removesuffix(".pkl")
        types |= {f"{folder}/{key}": kind for key, kind in _storage_types(members[name])}
    for name, contents in members.items():
        if name in types:
            yield name, _array(contents, types[name])
        else:
            yield from ((name + inner, part) for inner, part in parts_of(contents).items())


def _storage_types(pickled: bytes) -> Iterator[tuple[str, str]]:
    """In a checkpoint's index, the name of each array's member follows the name of its type."""
    remembered: dict[object, str] = {}
    kind = None
    for operation, argument, _ in pickletools.genops(pickled):
        if operation.name == "GLOBAL" and str(argument).endswith("Storage"):
            kind = str(argument).split()[-1]
        elif operation.name.endswith("PUT") and kind:
            remembered[argument] = kind
        elif operation.name.endswith("GET") and not kind:
            kind = remembered.get(argument)
        elif kind:
            yield str(argument), kind
            kind = None


def _safetensors(data: bytes) -> Iterator[tuple[str, FilePart]]:
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    yield "", json.dumps(header, sort_keys=True, indent=0)
    for name in header.keys() - {"__metadata__"}:
        first, last = header[name]["data_offsets"]
        yield name, _array(data[start + first : start + last], header[name]["dtype"])


def _array(data: bytes, kind: str) -> FilePart:
    code = FLOAT_TYPES.get(kind)
    is_whole = code and len(data) % {"d": 8, "f": 4}.get(code, 2) == 0  # a stopped write may cut it
    return Floats(data, code) if code and is_whole else data


def _listed_pickle(data: bytes) -> str:
    """Write a pickle as text, in which each string starts a line and so labels the numbers after it."""
    words, end = [], None
    for operation, argument, end in pickletools.genops(data):  # noqa: B007
        if isinstance(argument, bytes | bytearray):
            words.append(f"bytes_{hashlib.sha256(argument).hexdigest()}")
        elif isinstance(argument, str):
            words.append(f"\n{argument}")
        elif operation.name in ("NEWTRUE", "NEWFALSE", "NONE"):
            words.append(operation.name)
        elif argument is not None and not operation.name.endswith(("PUT", "FRAME")):
            words.append(f"{argument!r}" if "GET" not in operation.name else f"\nagain_{argument}")
    if end != len(data) - 1:
        raise ValueError("more follows the pickle")
    return " ".join(words)
