"""The worker's loop: one JSON request a line in, one JSON reply a line out."""

import contextlib
import faulthandler
import functools
import gc
import importlib
import importlib.util
import json
import os
import sys
import time
from types import ModuleType
from typing import IO, Any, Callable, Dict, Iterator, List

from . import native, scripts, timing, traces

# Start-up code can print before the channel is ours, so replies carry a mark.
MARK = "\x1emldoctor "
MAX_ERROR = 300  # characters
OPENBLAS_SPIN = "OPENBLAS_THREAD_TIMEOUT"  # idle threads spin for 2 to this power of cycles
HERE = os.path.dirname(os.path.abspath(__file__))
OUR_FOLDERS = (HERE, os.path.join(os.path.dirname(HERE), "mldoctor_checks"))

_packages: Dict[str, str] = {os.path.realpath(HERE): "mldoctor_worker"}  # by folder


def load(path: str) -> ModuleType:
    """A file, as a module that can import the other files of its folder with `from . import`."""
    folder, filename = os.path.split(os.path.realpath(path))
    if folder not in _packages:
        package = ModuleType(f"_mldoctor_folder{len(_packages)}")
        package.__path__ = [folder]  # its own __init__.py may need mldoctor, and is not run
        sys.modules[package.__name__], _packages[folder] = package, package.__name__
    name = f"{_packages[folder]}.{os.path.splitext(filename)[0]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if spec is None or spec.loader is None:
            raise ImportError(f"{path} is not a Python file")
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def call(path: str, function: str, arguments: List[Any]) -> Any:
    return getattr(load(path), function)(*arguments)


def configure(scratch: str, cores: int, gpu: bool, variables: Dict[str, Any]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    traces.leave_none(scratch)
    scripts.guard_children()
    native.USABLE_CORES, native.MAY_USE_GPU = cores, gpu


@functools.lru_cache(maxsize=None)  # it may have been imported ahead
def import_library(module: str, without: str = "", idle_blas: bool = False) -> Dict[str, Any]:
    """Import a library. `without` names, between spaces, the modules that it is not to find.

    `idle_blas` says that this worker will not time the BLAS.
    """
    before = dict(os.environ)
    start = time.perf_counter()
    with _without_spinning() if idle_blas else contextlib.ExitStack():
        imported = _import_quickly(module, [n for n in without.split() if n not in sys.modules])
    return {
        "import_s": time.perf_counter() - start,
        "version": str(getattr(imported, "__version__", "")) or None,
        "variables": {key: value for key, value in os.environ.items() if before.get(key) != value},
    }


@contextlib.contextmanager
def _without_spinning() -> Iterator[None]:
    """Let the threads of an OpenBLAS that loads now sleep at once, and not spin for 0.1 s."""
    is_set = OPENBLAS_SPIN in os.environ
    os.environ.setdefault(OPENBLAS_SPIN, "4")  # the least that it takes
    try:
        yield
    finally:
        if not is_set:
            os.environ.pop(OPENBLAS_SPIN, None)


def _import_quickly(module: str, hidden: List[str]) -> ModuleType:
    """An import makes many objects and little garbage, so the collector rests during it."""
    modules: Dict[str, Any] = sys.modules
    modules.update(dict.fromkeys(hidden))
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return importlib.import_module(module)
    finally:
        for name in hidden:
            modules.pop(name, None)
        if hasattr(gc, "freeze"):  # or a benchmark would pay for the first collection
            gc.freeze()
        if was_collecting:
            gc.enable()


@functools.lru_cache(maxsize=None)
def probe(path: str) -> Dict[str, Any]:
    """The file's own answer, and what any import can change in a process."""
    answer = load(path).probe()
    pools = native.pools()  # this starts OpenMP, as a program does before it forks
    if isinstance(answer, dict) and any(pool["kind"] == "openmp" for pool in pools):
        from . import forks

        answer["forked_child"] = forks.child_after_openmp()
    return {
        "answer": answer,
        "pools": pools,
        "libraries": native.notable_libraries(),
        "affinity": native.affinity(),
        "has_gil": getattr(sys, "_is_gil_enabled", lambda: True)(),
    }


def prepare(
    slot: int, path: str, function: str, sizes: List[int], enough_s: float
) -> Dict[str, Any]:
    return timing.prepare(slot, getattr(load(path), function), sizes, enough_s)


REQUESTS: Dict[str, Callable[..., Any]] = {
    "call": call,
    "configure": configure,
    "import": import_library,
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
    last, root = (brief(f"{type(raised).__name__}: {raised}") for raised in (error, first))
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "importlib" not in f.filename]
    outside = frames and not frames[-1].filename.startswith(OUR_FOLDERS)
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if outside else ""
    return last + place + ("" if first is error else f", after {root}")


def brief(message: object) -> str:
    """Cuts between words, since redaction would not know half of a secret."""
    text = " ".join(str(message).split())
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
