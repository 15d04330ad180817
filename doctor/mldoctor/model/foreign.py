"""Tells mldoctor's own words from foreign text, so that redaction can treat each in its own way.

A record's field says what kind of text it holds. A plain `str` is a foreign name or path. Foreign
text inside a sentence stands between typographic quotes, which stay with it in a saved report.
"""

import enum
import re
from typing import Annotated

OPEN, CLOSE = "“", "”"
MARKED = re.compile(f"({OPEN}[^{CLOSE}]*{CLOSE}?)")


class Kind(enum.Enum):
    OWN = enum.auto()  # mldoctor's sentences and ids, and names that identify no one, like a GPU's
    NAME = enum.auto()  # a foreign name or path
    MESSAGE = enum.auto()  # what another program said, which can hold anything that it knew
    VERSION = enum.auto()  # foreign, and four numbers with dots are no address here
    SETTING = enum.auto()  # the value of an environment variable


Own = Annotated[str, Kind.OWN]
Message = Annotated[str, Kind.MESSAGE]
Version = Annotated[str, Kind.VERSION]
Variables = Annotated[dict[str, str], Kind.SETTING]


def foreign(text: object) -> str:
    """The text between marks. Call it where foreign text enters one of mldoctor's sentences."""
    encodable = str(text).encode("utf-8", "backslashreplace").decode()
    return OPEN + re.sub(f"[{OPEN}{CLOSE}]", '"', encodable) + CLOSE


def foreign_error(error: BaseException) -> str:
    """An exception's type and message, between marks."""
    return foreign(f"{type(error).__name__}: {error}")


def shortened(text: str, limit: int = 300) -> str:
    """Cuts between words, since redaction would not know half of a secret."""
    return text if len(text) <= limit else text[:limit].rpartition(" ")[0] + " …"
