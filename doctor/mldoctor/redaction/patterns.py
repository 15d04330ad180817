"""The forms of secrets and addresses. Each pattern takes time in proportion to the text's length."""

import ipaddress
import re
from collections.abc import Callable, Collection

Replacement = tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]

PUBLIC_SITES = re.compile(
    r"(?i)([\w-]+\.)*(github\.com|(python|pytorch|numpy|scipy|tensorflow|scikit-learn)\.org|nvidia\.com)"
)
# The end of the name of an option or a field whose value is a secret.
SECRET_NAME = (
    r"(?:token|secret|pass(?:word|wd|phrase)?|pwd|pw|key|auth|credentials?|signature|sig|cookie)"
)
SECRET_VALUE = r"""(?:"[^"]{0,500}"|'[^']{0,500}'|\{[^}]{0,500}\}|["']?[^\s"'“”]+)"""
SLASH = r"(?:[/\\]{1,4}|%2F|%5C)"
FOLDER = r"""[^/\\\s'"“”<>:%]+"""
# Many sites group homes, as in /home/staff/NAME. These folders are known not to be such a name.
NOT_A_PERSON = r"(?:\.|\w{0,8}(?:conda|forge|mamba|envs?)\d?\b|(?:lib|bin|AppData|Library)\b)"


def _url(match: re.Match[str]) -> str:
    """Keeps a public site's host and path. A private one's path can be a token."""
    scheme, rest = match.groups()
    _, at, rest = rest.rpartition("@")  # a password may hold any character
    host, slash, path = re.split("[?#]", rest)[0].partition("/")
    if host and not PUBLIC_SITES.fullmatch(host):
        host, path = "<host>", "<path>" if path else ""
    return f"{scheme}{'<secret>@' if at else ''}{host}{slash}{path}"


def _rules(*rules: tuple[str, str | Callable[[re.Match[str]], str]]) -> list[Replacement]:
    return [(re.compile(pattern), replacement) for pattern, replacement in rules]


URLS = _rules((r"""\b([A-Za-z][\w+.-]{0,20}://)([^\s'"“”<>]*)""", _url))
# None of mldoctor's own sentences has these forms, so they go from any text.
ANYWHERE = _rules(
    (
        r"\b(hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[a-z]-|pypi-|AKIA|ASIA|AIza)[\w-]{16,}",
        "<token>",
    ),
    (r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*", "<token>"),
    (r"(?i)\b(bearer\s{1,4}|authorization:\s{0,4}\w{1,20}\s{1,4})[\w.~+/=-]{8,}", r"\1<token>"),
    (r"(/t/)[\w-]{8,}(?=/)", r"\1<token>"),  # in the address of a conda channel
    (rf"""(?i)({SECRET_NAME}["']?\s?=(?!=)\s?){SECRET_VALUE}""", r"\1<secret>"),
    (rf"(?i)((?<![\w-])--?[\w-]{{0,30}}{SECRET_NAME}\s{{1,4}}){SECRET_VALUE}", r"\1<secret>"),
    (r"\b(GPU|MIG)-[0-9a-f]{4}[0-9a-f-]*", r"\1-<id>"),
    (r"(?i)(?<![\w:])([0-9a-f]{2}:){5}[0-9a-f]{2}(?![\w:])", "<address>"),
    (r"(?<![\w.+>-])[\w.+-]{1,64}@[A-Za-z][\w-]*(\.[\w-]+)*\.[A-Za-z]{2,}\b", "<address>"),
    (r"(?<![\w\\:])\\\\[\w.$-]+(?=\\)", r"\\\\<host>"),
    # On Windows a user's name may hold spaces.
    (r"""(?i)(?<=:)([/\\]{1,4}Users[/\\]{1,4})(?!\$[{(])[^/\\'"<>:]{1,40}(?=[/\\])""", r"\1<user>"),
    (
        rf"(?i)({SLASH}(?:homes?\d?|Users){SLASH})(?!\$[{{(])"
        rf"{FOLDER}(?:{SLASH}(?!{NOT_A_PERSON}){FOLDER})?",
        r"\1<user>",
    ),
)
IN_FOREIGN_TEXT = _rules(
    (rf"""(?i)({SECRET_NAME}["']?\s?:(?!:)\s?){SECRET_VALUE}""", r"\1<secret>"),
    (r"""(?<![\w.+<-])[\w.+-]{1,64}:[^\s:@/'"]{1,200}@(?=\w)""", "<secret>@"),  # user:password@host
)
# A long run of letters and digits. A C++ symbol, which import errors often name, starts with _.
IN_MESSAGES = _rules((r"(?<![\w+])(?=[A-Za-z+]*\d)[A-Za-z0-9+]{24,}={0,2}", "<token>"))

ADDRESS = re.compile(
    r"(?<![\w.])\d{1,3}(\.\d{1,3}){3}(?!\w|\.\d)|(?<![\w:])[0-9a-fA-F:]{2,39}:[0-9a-fA-F]{1,4}(?![\w:])"
)
BEFORE_A_VERSION = re.compile(r"(?i)([<>=~!]=|[<>]|version |\.so\.)$")


def applied(rules: list[Replacement], text: str) -> str:
    for pattern, replacement in rules:
        text = pattern.sub(replacement, text)
    return text


def without_addresses(text: str, versions: Collection[str]) -> str:
    """Removes IP addresses. `versions` look like them, and stay."""

    def replacement(match: re.Match[str]) -> str:
        found, before = match.group(), text[max(match.start() - 9, 0) : match.start()]
        try:
            ipaddress.ip_address(found)
        except ValueError:
            return found
        is_version = found in versions or BEFORE_A_VERSION.search(before)
        return found if is_version or not re.search(r"\d", found) else "<address>"

    return ADDRESS.sub(replacement, text)
