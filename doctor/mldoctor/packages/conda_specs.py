"""Conda's requirements, such as `numpy=1.26` or `libblas=*=*mkl`, and its order of versions."""

import fnmatch
import math
import re
from itertools import zip_longest
from urllib.parse import unquote

from ..errors import UsageError
from ..model.record import Record

MAX_LENGTH = 500
NAME_AND_REST = re.compile(r"(\w[\w.+-]*?)((?:[\s=<>!~\[*].*)?)")
CLAUSE = re.compile(r"(==|!=|<=|>=|~=|<|>|=)?((?:\d+!)?\w[\w.+*]*|\*)")
IN_BRACKETS = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^,\s\]]+))""")
PACKAGE_FILE = re.compile(r"([\w.+-]+)-([^-/]+)-([^-/]+)\.(?:conda|tar\.bz2)(?:#\S*)?")
PYTHON_BUILD = re.compile(r"py(\d|h|_)")  # as in py311h1a2b_0, pyhd8ed1ab_0 and cpu_py3.12_0
VersionPart = tuple[int, float | str]  # letters sort before numbers
ZERO: VersionPart = (1, 0)


class MatchSpec(Record, frozen=True, kw_only=True):
    """It has no channel, whose URL may hold a token."""

    name: str
    version: str = "*"
    build: str = "*"

    def __str__(self) -> str:
        if self.build != "*":
            return f"{self.name} {self.version} {self.build}"
        gap = "" if self.version[0] in "=<>!~" else " "
        return self.name if self.version == "*" else self.name + gap + self.version

    @property
    def exact_version(self) -> str | None:
        """The version of an export's line. Without a build, that is written as NAME=1.2.3."""
        version = self.version.lstrip("=")
        return version if re.fullmatch(r"\w[\w.+!]*", version) else None

    def fits_version(self, version: str) -> bool:
        choices = (choice.split(",") for choice in self.version.split("|"))
        return any(all(_holds(clause, version) for clause in clauses) for clauses in choices)

    def fits_build(self, build: str) -> bool:
        return fnmatch.fnmatchcase(build, self.build)


def parse_match_spec(text: str) -> MatchSpec:
    """Read a requirement, or the URL of a package's file. An error never repeats the text."""
    invalid = UsageError("it is not a conda requirement such as numpy=1.26 or numpy>=1.26,<2")
    if file := PACKAGE_FILE.fullmatch(unquote(text.strip().rpartition("/")[2])[:MAX_LENGTH]):
        text = " ".join(file.groups())
    match = len(text) <= MAX_LENGTH and NAME_AND_REST.fullmatch(text.rpartition("::")[2].strip())
    if not match:
        raise invalid
    rest, _, brackets = match[2].partition("[")
    rest = re.sub(r"(?<=[=<>,|])\s+|\s+(?=[,|])", "", rest.strip())
    version, *build = re.split(r"\s+|(?<![=<>!~,|])(?<=.)=(?!=)", rest)
    # One = means "starts with", except before an exact build, where it only separates.
    is_exact = build and "*" not in build[0] and re.fullmatch("=[^=,|]+", version)
    if is_exact or version == "=*":
        version = version[1:]
    keys = {key: "".join(values) for key, *values in IN_BRACKETS.findall(brackets)}
    version = keys.get("version", version).replace(" ", "") or "*"
    build = [keys["build"]] if "build" in keys else build or ["*"]
    is_valid = all(CLAUSE.fullmatch(clause) for clause in re.split("[,|]", version))
    if not is_valid or build[1:] or not re.fullmatch(r"[\w.*+]+", build[0]):
        raise invalid
    return MatchSpec(name=match[1].lower(), version=version, build=build[0])


def _holds(clause: str, version: str) -> bool:
    match = CLAUSE.fullmatch(clause)
    assert match
    operator, wanted = match[1] or "==", match[2].rstrip(".*")
    is_prefix = operator == "=" or clause.endswith("*")
    if not wanted:
        return operator != "!="
    if "*" in wanted:
        return fnmatch.fnmatchcase(version, match[2]) == (operator != "!=")
    if is_prefix and operator in ("=", "==", "!="):
        return _starts_with(version, wanted) == (operator != "!=")
    order = _compare(_components(version), _components(wanted))
    if operator == "~=":
        return order >= 0 and _starts_with(version, wanted.rpartition(".")[0] or wanted)
    holds = {"==": order == 0, "!=": order != 0, "<": order < 0, ">": order > 0}
    return holds.get(operator, order == 0 or holds.get(operator[0], False))


def _components(version: str) -> list[list[VersionPart]]:
    """The epoch, then the runs of digits and of letters between each two dots."""
    epoch, _, public = version.lower().partition("+")[0].rpartition("!")
    components = []
    for text in [epoch or "0", *re.split("[._]", public)]:
        runs = re.findall(r"\d+|\D+", text if text[:1].isdigit() else f"0{text}")
        components.append([_part(run) for run in runs])
    return components


def _part(run: str) -> VersionPart:
    special: dict[str, VersionPart] = {"post": (1, math.inf), "dev": (0, "")}
    return (1, int(run)) if run.isdecimal() else special.get(run, (0, run))


def _compare(ours: list[list[VersionPart]], theirs: list[list[VersionPart]]) -> int:
    for left, right in zip_longest(ours, theirs, fillvalue=[ZERO]):
        for a, b in zip_longest(left, right, fillvalue=ZERO):
            if a != b:
                return -1 if a < b else 1
    return 0


def _starts_with(version: str, prefix: str) -> bool:
    ours, theirs = _components(version), _components(prefix)
    head = ours[: len(theirs)]
    if len(head) == len(theirs):  # 1.2 is a prefix of 1.2rc1
        head[-1] = head[-1][: len(theirs[-1])]
    return _compare(head, theirs) == 0
