"""Marks text that mldoctor did not write, such as a library's error message.

The marks are typographic quotes. They show the reader whose words these are, and they stay with
the text in any sentence and in a saved report, where redaction finds them.
"""

import re

from .record import printable

OPEN, CLOSE = "“", "”"
MARKED = re.compile(f"{OPEN}[^{CLOSE}]*{CLOSE}?")


def foreign(text: object) -> str:
    """The text between marks. Call it where foreign text enters one of mldoctor's sentences."""
    return OPEN + re.sub(f"[{OPEN}{CLOSE}]", '"', printable(str(text))) + CLOSE


def foreign_error(error: BaseException) -> str:
    """An exception's type and message, between marks."""
    return foreign(f"{type(error).__name__}: {error}")
