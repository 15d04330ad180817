"""Redacts one piece of text, by its kind. docs/reports.md says what goes and what stays."""

import getpass
import os
import re
import socket
import sys
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from ..errors import ignoring
from ..model.foreign import MARKED
from . import patterns, values

# Accounts and hosts that identify no one. They go only where they are plainly a name.
GENERIC = {"root", "test", "user", "admin", "ubuntu", "debian", "runner", "guest", "localhost"}
SHORTEST_NAME = 4  # a shorter one is part of too many other words
PATH = re.compile(r"""(?<![^\s'"=(])(?:~|\.{0,2}|[A-Za-z]:|[\w.-]+(?=[/\\]\S*[/\\.]))[/\\]\S*""")


class Private(NamedTuple):
    """What is known to identify someone, or to be secret."""

    users: frozenset[str] = frozenset()
    hosts: frozenset[str] = frozenset()
    homes: frozenset[str] = frozenset()
    variables: Mapping[str, str] = MappingProxyType({})
    arguments: tuple[str, ...] = ()  # of the user's command
    references: Mapping[str, str] = MappingProxyType({})  # how the user's shell gets each name

    @classmethod
    def here(cls) -> "Private":
        variables, host = dict(os.environ), socket.gethostname()
        users = {variables.get(name, "") for name in ("USER", "LOGNAME", "USERNAME", "SUDO_USER")}
        with ignoring(OSError, KeyError, ImportError):
            users.add(getpass.getuser())
        hosts = {host, *(variables.get(name, "") for name in ("HOSTNAME", "COMPUTERNAME"))}
        hosts |= {host.partition(".")[0] for host in hosts}
        home = os.path.expanduser("~").rstrip("/\\")
        homes = {home, os.path.realpath(home)} if len(home) > 3 and os.path.isabs(home) else set()
        return cls(
            users=frozenset(users - {""}),
            hosts=frozenset(hosts - {""}),
            homes=frozenset(homes),
            variables=variables,
            references=_references(variables, host) | dict.fromkeys(homes, "${HOME}"),
        )


def _references(variables: Mapping[str, str], host: str) -> dict[str, str]:
    """For the user's and the host's name, an expression that a shell expands to it."""
    found: dict[str, str]
    if sys.platform == "win32":
        found, names = {}, ("COMPUTERNAME", "USERNAME")
    else:
        import pwd

        found, names = {host: "$(uname -n)"}, ("LOGNAME", "USER")
        with ignoring(KeyError):
            found[pwd.getpwuid(os.geteuid()).pw_name] = "$(id -un)"
    found |= {variables.get(name, ""): f"${{{name}}}" for name in names}
    return {name: reference for name, reference in found.items() if name}


class Redactor:
    def __init__(
        self, private: Private, *, versions: Iterable[str] = (), words: Iterable[str] = ()
    ) -> None:
        """`versions` look like addresses and are not. `words` are public, like package names."""
        self._private = private
        self._versions = set(versions)
        self._words = {word.lower() for word in words}
        self._secrets = values.secrets_of(private.variables)
        # A secret that is a plain word could be one of mldoctor's own words, too.
        self._odd_secrets = {k: v for k, v in self._secrets.items() if not k.isalpha()}
        names = {*private.users, *private.hosts}
        echoes = values.values_of(private.variables) | values.arguments_of(private.arguments)
        self._echoes = {
            value: mark
            for value, mark in echoes.items()
            if value not in names and value.lower() not in self._words
        } | self._secrets
        self._homes: list[patterns.Replacement] = [
            (re.compile(rf"(?<![\w.-]){re.escape(home)}(?![\w-]|\.\w)"), "~")
            for home in sorted(private.homes, key=len, reverse=True)
        ]
        self._names: list[patterns.Replacement] = [
            (self._name_pattern(name), "<host>" if name in private.hosts else "<user>")
            for name in sorted(names, key=len, reverse=True)
        ]

    def own(self, text: str) -> str:
        """Redacts the marked text and the paths in a sentence, and leaves its words alone."""
        parts = MARKED.split(text)
        parts[::2] = map(self._unmarked, parts[::2])
        parts[1::2] = map(self.message, parts[1::2])
        return "".join(parts)

    def message(self, text: str) -> str:
        """Redacts what another program said."""
        text = self.name(values.replaced(text, self._echoes))
        return patterns.applied(patterns.IN_MESSAGES, text)

    def name(self, text: str) -> str:
        """Redacts a foreign name or path."""
        return patterns.without_addresses(self.version(text), self._versions)

    def version(self, text: str) -> str:
        """Redacts a foreign version, such as 9.1.0.70, which is no address."""
        text = self._known_forms(values.replaced(text, self._secrets))
        return patterns.applied([*patterns.IN_FOREIGN_TEXT, *self._names], text)

    def with_references(self, text: str) -> str:
        """Replaces the home folder and the user's and host's names by what a shell expands to them."""
        references = self._private.references
        text = values.replaced(text, self._secrets)  # one may hold such a name
        for name in sorted(references, key=len, reverse=True):
            word = re.escape(name)
            if name in self._private.homes:
                text = re.sub(rf"(?<![\w./\\-]){word}(?![^/\\:;])", references[name], text)
                continue
            for pattern in (self._name_pattern(name), rf"(?<=/home/){word}(?![^/])"):
                # Only the exact name: the pattern may ignore case, and the shell does not.
                text = re.sub(pattern, lambda found: references.get(found[0], found[0]), text)
        return text

    def _unmarked(self, text: str) -> str:
        text = self._known_forms(values.replaced(text, self._odd_secrets))
        text = PATH.sub(lambda path: self.name(path.group()), text)
        return patterns.without_addresses(text, self._versions)

    def _known_forms(self, text: str) -> str:
        return patterns.applied([*patterns.URLS, *self._homes, *patterns.ANYWHERE], text)

    def _name_pattern(self, name: str) -> re.Pattern[str]:
        """A distinctive name goes everywhere. Any other goes only where it is used as a name."""
        word = re.escape(name)
        as_name = rf"(?<![\w<]){word}(?=@)|(?:(?<=[@~])|(?<=user[ =])|(?<=host[ =])){word}(?![\w-])"
        if name.lower() in GENERIC or not any(map(str.isalpha, name)):
            return re.compile(as_name)
        if len(name) < SHORTEST_NAME or name.lower() in self._words:
            as_folder = rf"(?:(?<=[/\\])(?<!-packages.)|(?<=%2[Ff])){word}(?![\w.-])"
            return re.compile(f"{as_name}|{as_folder}")
        return re.compile(rf"(?i)(?:(?<![a-z0-9<])|(?<=%[0-9a-f]{{2}})){word}(?![a-z>])")
