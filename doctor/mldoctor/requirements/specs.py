"""The language of --require."""

import difflib
import re
from collections.abc import Iterable

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ..errors import UsageError, ignoring
from ..packages import install
from ..packages.files import distinct, read_files
from ..packages.need import OPERATORS, Need
from ..packages.pip_targets import from_requirement

SIZES = ("gpu-memory", "memory", "shm", "disk")
COUNTS = ("gpus", "cpus")
CHOICES = {
    "blas": ("optimized", "openblas", "mkl", "accelerate", "blis"),
    "dtype": ("float64", "float32", "tf32", "float16", "bfloat16", "int8"),
}
SPELLINGS = {
    "optimised": "optimized",
    "bf16": "bfloat16",
    "fp16": "float16",
    "avx512": "avx512f",
    "neon": "asimd",
}
EXAMPLES = {
    "python": "python>=3.10",
    "gpu": "gpu, or gpus>=2",
    "cuda": "cuda, or cuda>=12",
    "gpus": "gpus>=2",
    "gpu-memory": "gpu-memory>=24GB",
    "cpus": "cpus>=8",
    "memory": "memory>=16GB",
    "shm": "shm>=2GB",
    "disk": "disk>=50GB",
    "blas": "blas=optimized",
    "cpu": "cpu=avx2",
    "dtype": "dtype=bfloat16",
    "import": "import=torch",
    "bench": "bench.numpy.matmul-float32>=100",
}
NAMES = {
    "import": r"[^\W\d]\w*(\.[^\W\d]\w*)*",
    "cpu": r"(s?sse|avx|amx|fma|f16c|asimd|sve|sme|bf16|i8mm|vsx)\w*",
    **{kind: "|".join(choices) for kind, choices in CHOICES.items()},
}
NUMBER = r"([0-9]+(?:\.[0-9]+)?|\.[0-9]+|[0-9]+E[0-9])"
# Where a URL, a path, a marker or an option may start. An error repeats nothing from there on.
FREE_TEXT = re.compile(r"[^\w\s.,<>=!~*+\[\]-]|\s-")
MAX_SHOWN = 80


def parse_all(
    specs: Iterable[str],
    files: Iterable[str] = (),
    extras: Iterable[str] = (),
    groups: Iterable[str] = (),
) -> list[Need]:
    return distinct([*map(parse, specs), *read_files(list(files), extras, groups)])


def parse(spec: str) -> Need:
    text = spec.strip()
    word, operation, value = re.findall(r"(?s)([\w.-]*)\s*([<>=!~]*)\s*(.*)", text)[0]
    kind = word.lower().replace("_", "-")
    kind, _, benchmark = kind.partition(".") if kind.startswith("bench.") else (kind, "", "")
    if kind not in EXAMPLES:
        return _package(text, kind, operation, value)
    need = _keyword(Need(text=text, kind=kind, name=benchmark), operation, value)
    if need is None:
        choices = f" (one of {', '.join(CHOICES[kind])})" if kind in CHOICES else ""
        raise UsageError(
            f"requirement {_shown(text)} is malformed; write it like {EXAMPLES[kind]}{choices}"
        )
    return need


def _keyword(need: Need, operation: str, value: str) -> Need | None:
    if need.kind in ("gpu", "cuda") and not operation and not value:
        return need
    if need.kind in ("python", "cuda"):
        try:
            return replace(need, versions=SpecifierSet(operation + value)) if operation else None
        except InvalidSpecifier:
            return None
    if need.kind in NAMES:
        return _named(need, value) if operation in ("=", "==") else None
    has_amount = need.kind in (*SIZES, *COUNTS) or need.name
    return _amount(need, operation, value) if has_amount and operation in OPERATORS else None


def _named(need: Need, name: str) -> Need | None:
    if need.kind != "import":
        name = re.sub(r"[.-]", "_", name.lower()).replace("avx_512", "avx512")
        name = SPELLINGS.get(name, name)
    return replace(need, name=name) if re.fullmatch(NAMES[need.kind], name) else None


def _amount(need: Need, operation: str, value: str) -> Need | None:
    unit = r"\s*([KMGT])(I?B|I)?" if need.kind in SIZES else ""
    if not (match := re.fullmatch(NUMBER + unit, value.upper())):
        return None
    amount = float(match[1])
    if unit:
        amount *= (1024 if "I" in (match[3] or "") else 1000) ** ("KMGT".index(match[2]) + 1)
    return replace(need, operator=operation, amount=amount)


def _package(text: str, name: str, operation: str, value: str) -> Need:
    with ignoring(ValueError, SyntaxError, RecursionError):
        target = from_requirement(Requirement(text))
        shown = target.text if target.linked else text
        return Need(
            text=shown, kind="package", package=target, how_to_install=install.for_argument(target)
        )
    close = difflib.get_close_matches(
        {"ram": "memory", "mem": "memory", "vram": "gpu-memory"}.get(name, name), EXAMPLES, 1, 0.75
    )
    mended = {"=": "==", "=>": ">=", "=<": "<=", "": "=="}.get(operation)
    hint = "write it like 'torch>=2.1', in quotes, or like memory>=16GB"
    if close:
        hint = f"did you mean {EXAMPLES[close[0]]}?"
    elif mended and name and re.fullmatch(r"[0-9][\w.+]*", value):
        hint = f"did you mean {name}{mended}{value}?"
    raise UsageError(f"requirement {_shown(text)} is malformed; {hint}")


def _shown(text: str) -> str:
    """The start of a malformed requirement, which is enough to tell which one it is."""
    start = FREE_TEXT.split(text[:MAX_SHOWN], maxsplit=1)[0]
    return repr(text if start == text else f"{start.rstrip()}...")
