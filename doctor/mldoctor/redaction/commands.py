"""Redacts shell lines so that they still work: the shell itself puts the private names back."""

import re
import shlex
from collections.abc import Callable

# What stands for a private name, and what redaction leaves where nothing can stand for it.
REFERENCE = r"\$\{(?:HOME|USER|LOGNAME|USERNAME|COMPUTERNAME)\}|\$\((?:id -un|uname -n)\)"
PLACEHOLDER = re.compile(r"<(?:user|host|path|secret|token|address|value)>")
WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|[^\s'"|&;<>()])+""")
SINGLE_QUOTED = re.compile("'[^']*'")


def with_changed_words(line: str, change: Callable[[str], str], dialect: str) -> str:
    """Change each word of a line for sh or PowerShell, and quote those that changed again."""

    def changed(match: re.Match[str]) -> str:
        text = _unquoted(match[0], dialect)
        if text is None or (new := change(text)) == text:
            return match[0]
        # PowerShell takes a quoted word for a program only after this operator.
        call = "& " if dialect == "powershell" and match.start() == 0 else ""
        word = quoted(new, dialect)
        is_in_home = dialect == "sh" and word.startswith('"$HOME"/')
        return call + (word.replace('"$HOME"', "~", 1) if is_in_home else word)

    return WORD.sub(changed, line)


def quoted(text: str, dialect: str, references: str = REFERENCE) -> str:
    """Quote a text as one word, in which the shell expands only the references."""
    parts = re.split(f"({references})", text)
    if dialect == "powershell":
        parts[::2] = (re.sub('[$`"\u201c-\u201e]', r"`\g<0>", part) for part in parts[::2])
        parts[1::2] = (re.sub(r"^\$\{(?!HOME\})", "${env:", part) for part in parts[1::2])
        return '"' + "".join(parts) + '"'
    parts[::2] = (_for_sh(part) for part in parts[::2])
    parts[1::2] = ('"' + re.sub("[{}]", "", part) + '"' for part in parts[1::2])  # as fish needs
    return "".join(parts)


def _for_sh(text: str) -> str:
    """A first slash stays outside the quotes, or `~` before it would not be expanded."""
    slash, rest = ("/", text[1:]) if text.startswith("/") else ("", text)
    return slash + (shlex.quote(rest) if rest else "")


def _unquoted(word: str, dialect: str) -> str | None:
    """The text of a word. None if the shell would expand something in it."""
    if dialect == "powershell" and word.startswith("'"):
        return re.sub("(['\u2018-\u201b])\\1", r"\1", word[1:-1])
    outside = SINGLE_QUOTED.sub("", word.replace('"\'"', ""))
    if re.search(r"[$`]" if dialect == "powershell" else r"[$`\\*?~]", outside):
        return None
    return word.strip('"') if dialect == "powershell" else "".join(shlex.split(word))
