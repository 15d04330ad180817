"""The worker's loop: one JSON request a line in, one JSON reply a line out."""

import faulthandler
import functools
import importlib
import importlib.util
import json
import os
import sys
import time
from types import ModuleType
from typing import IO, Any, Callable, Dict, List, Optional

from . import native, timing, traces

# Start-up code can print before the channel is ours, so replies carry a mark.
MARK = "\x1emldoctor "
MAX_ERROR = 300  # characters
HERE = os.path.dirname(os.path.abspath(__file__))

_plugins: Dict[str, ModuleType] = {}


def load(path: str) -> ModuleType:
    """A built-in module of this package, or a plugin's standalone file."""
    folder, filename = os.path.split(path)
    if os.path.realpath(folder) == os.path.realpath(HERE):
        return importlib.import_module("." + os.path.splitext(filename)[0], __package__)
    if path not in _plugins:
        spec = importlib.util.spec_from_file_location(f"_mldoctor_plugin{len(_plugins)}", path)
        if spec is None or spec.loader is None:
            raise ImportError(f"{path} is not a Python file")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        _plugins[path] = module
    return _plugins[path]


def call(path: str, function: str, arguments: List[Any]) -> Any:
    return getattr(load(path), function)(*arguments)


def configure(
    scratch: str, threadpoolctl: Optional[str], cores: int, gpu: bool, variables: Dict[str, Any]
) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    traces.leave_none(scratch)
    native.THREADPOOLCTL, native.USABLE_CORES, native.MAY_USE_GPU = threadpoolctl, cores, gpu


@functools.lru_cache(maxsize=None)  # it may have been imported ahead
def import_framework(module: str) -> Dict[str, Any]:
    before = dict(os.environ)
    start = time.perf_counter()
    imported = importlib.import_module(module)
    return {
        "import_s": time.perf_counter() - start,
        "version": str(getattr(imported, "__version__", "")) or None,
        "variables": {key: value for key, value in os.environ.items() if before.get(key) != value},
    }


@functools.lru_cache(maxsize=None)
def probe(path: str) -> Dict[str, Any]:
    """The file's own answer, and what any import can change in a process."""
    answer = load(path).probe()
    return {
        "answer": answer,
        "pools": native.pools(),
        "libraries": native.notable_libraries(),
        "affinity": native.affinity(),
    }


def prepare(
    slot: int, path: str, function: str, sizes: List[int], enough_s: float
) -> Dict[str, Any]:
    return timing.prepare(slot, getattr(load(path), function), sizes, enough_s)


REQUESTS: Dict[str, Callable[..., Any]] = {
    "call": call,
    "configure": configure,
    "import": import_framework,
    "probe": probe,
    "prepare": prepare,
    "burst": timing.burst,
    "result": timing.result,
}


def describe(error: BaseException) -> str:
    """The error, and the one that began the chain: NumPy wraps the cause in a page of advice."""
    import traceback

    first, seen = error, {id(error)}
    while True:
        earlier = first.__cause__ or (None if first.__suppress_context__ else first.__context__)
        if earlier is None or id(earlier) in seen:
            break
        seen.add(id(earlier))
        first = earlier
    last, root = (_brief(f"{type(each).__name__}: {each}") for each in (error, first))
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "importlib" not in f.filename]
    outside = frames and not frames[-1].filename.startswith(HERE)
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if outside else ""
    return last + place + ("" if first is error else f", after {root}")


def _brief(text: str) -> str:
    """Cuts between words, since redaction would not know half of a secret."""
    text = " ".join(text.split())
    return text if len(text) <= MAX_ERROR else text[:MAX_ERROR].rpartition(" ")[0] + " ..."


def reply(channel: IO[str], message: Dict[str, Any]) -> None:
    try:
        text = json.dumps(message, allow_nan=False)
    except (TypeError, ValueError) as error:
        text = json.dumps({"error": f"the answer is not JSON: {error}"})
    channel.write("\n" + MARK + text + "\n")
    channel.flush()


def main() -> None:
    # Libraries print to stdout and some read stdin, so the channel moves to private copies.
    requests = os.fdopen(os.dup(0), "r", encoding="ascii")
    replies = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform == "win32":  # a console would have taken any character, and a pipe does not
        sys.stdout = open(1, "w", errors="backslashreplace", closefd=False)  # noqa: SIM115
    faulthandler.enable(sys.__stderr__ or 2, all_threads=False)
    pid = os.getpid()
    hello = {"pid": pid, "variables": dict(os.environ), "affinity": native.affinity()}
    reply(replies, {"value": hello})
    for line in requests:
        request = json.loads(line)
        try:
            message = {"value": REQUESTS[request["name"]](**request["arguments"])}
        except BaseException as error:  # an import can call sys.exit
            message = {"error": describe(error)}
        if os.getpid() != pid:  # an import forked, and this is the copy
            break
        reply(replies, message)
    os._exit(0)
