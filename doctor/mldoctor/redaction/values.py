"""The values that a program could repeat in its messages: its variables and its arguments."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

from .patterns import SECRET_NAME

SECRET_VARIABLE = re.compile(
    r"TOKEN(?!IZER)|SECRET|PASSW|CREDENTIAL|(_|API)KEY(_ID)?\b|AUTH(?!OR)|_(PAT|PASS|PWD)\b"
)
SHORTEST_VALUE = 6  # shorter ones, such as "true", are in too many messages by chance
SHORTEST_PART = 8
SWITCHES = ("", "0", "1", "true", "false", "yes", "no", "on", "off", "none")
PATH_OR_VERSION = re.compile(r"(~|\.{0,2}|[A-Za-z]:)[/\\].*|v?\d+(\.\d+)+", re.DOTALL)
URL_PASSWORD = re.compile(r"://[^:/\s]*:([^\s]{1,200})@")
# In a list of flags: one whose name says that it takes a path, or whose value looks like one.
FLAG_WITH_PATH = r"""(?x)
    (?P<name>(?<![\w.-])(?:[\w.-]*(?:_to|dir|directory|folder|path|file|root|prefix)=
                          | [\w.-]+=(?=["'][^"']*[/\\] | [^\s,]*[/\\])))
    (?!(?i:true|false)\b)
    (?P<path>"[^"]*" | '[^']*' | \S.*?(?=\s+--|[\s,]+[\w.-]+=|\s*$))
"""


def paths_in(flags: str) -> list[tuple[str, str]]:
    """The paths in a value such as that of XLA_FLAGS, each after the `name=` that it follows."""
    return [(found["name"], found["path"]) for found in re.finditer(FLAG_WITH_PATH, flags)]


def secrets_of(variables: Mapping[str, str]) -> dict[str, str]:
    """What to replace for the variables whose names say that they are secret."""
    values = (value for name, value in variables.items() if SECRET_VARIABLE.search(name.upper()))
    return {form: "<secret>" for value in values for form in _forms(value)}


def values_of(variables: Mapping[str, str]) -> dict[str, str]:
    """Any variable can hold a secret. Its name takes the value's place, and paths stay."""
    secrets = [value for name, value in variables.items() if SECRET_VARIABLE.search(name.upper())]
    passwords = [found for value in variables.values() for found in URL_PASSWORD.findall(value)]
    return _short_secrets([*secrets, *passwords]) | {
        form: f"${{{name}}}"
        for name, value in variables.items()
        if not PATH_OR_VERSION.fullmatch(value)
        for form in _forms(value)
    }


def arguments_of(command: Iterable[str]) -> dict[str, str]:
    """What to replace for a command's arguments. One of them can be a whole shell line."""
    command = list(command)
    words = [word for argument in command for word in re.split(r"""[\s=;,"'()]+""", argument)]
    values = (word for word in (*command, *words) if not word.startswith("--"))
    pairs = itertools.pairwise(filter(None, words))
    secrets = [word for name, word in pairs if re.search(f"(?i){SECRET_NAME}$", name)]
    passwords = [found for argument in command for found in URL_PASSWORD.findall(argument)]
    return _short_secrets([*secrets, *passwords]) | {
        form: "<argument>" for value in values for form in _forms(value)
    }


def _short_secrets(secrets: Iterable[str]) -> dict[str, str]:
    """What to replace for those that `_forms` leaves out. A switch is no secret."""
    short = (secret.strip() for secret in secrets if len(secret.strip()) < SHORTEST_VALUE)
    return {secret: "<secret>" for secret in short if secret.lower() not in SWITCHES}


def _forms(value: str) -> Iterator[str]:
    """A value as messages show it: whole, escaped, or only the part that is a password."""
    passwords = URL_PASSWORD.findall(value)
    whole = (
        value.strip(),
        " ".join(value.split()),
        repr(value)[1:-1],
        quote(value, safe="", errors="replace"),
        *passwords,
        *map(unquote, passwords),
    )
    if len(value) >= SHORTEST_VALUE:
        yield from (form for form in whole if len(form) >= SHORTEST_VALUE)
    for part in re.findall(r"[A-Za-z0-9]+", "" if PATH_OR_VERSION.fullmatch(value) else value):
        if len(part) >= SHORTEST_PART and not (part.isalpha() or part.isdecimal()):
            yield part


def replaced(text: str, replacements: Mapping[str, str]) -> str:
    """Replaces in one pass, the longest match first. A short value must be a whole word."""
    present = sorted((value for value in replacements if value in text), key=len, reverse=True)
    if not present:
        return text
    choices = (
        re.escape(value)
        if len(value) >= SHORTEST_VALUE
        else rf"(?<![\w.<]){re.escape(value)}(?![\w>]|\.\w)"
        for value in present
    )
    return re.sub("|".join(choices), lambda found: replacements[found[0]], text)
