"""Finds a --metric pattern in lines of output, in a process of its own.

A pattern can backtrack for hours, and while it does, no other thread of its process can run.
This is a script, with the standard library only. It reads and writes JSON.
"""

import json
import re
import sys

COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")

Match = tuple[str, list[tuple[int, int]]]  # a line without colours, and where its numbers may be


def matches(pattern: str, lines: list[str]) -> list[Match]:
    """The number is in the first group, or else anywhere in the match."""
    compiled, found = re.compile(pattern), []
    for coloured in lines:
        line = COLOURS.sub("", coloured)
        if spans := [match.span(1 if compiled.groups else 0) for match in compiled.finditer(line)]:
            found.append((line, spans))
    return found


if __name__ == "__main__":
    json.dump(matches(*json.load(sys.stdin)), sys.stdout)
