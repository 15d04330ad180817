"""The `mldoctor` command. Each subcommand's module is imported only when it runs.

PYTHONPATH can hide any module from mldoctor, so the top of this file imports only modules that the
interpreter has loaded already.
"""

import gc
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def main(argv: "Sequence[str] | None" = None) -> int:
    started = time.monotonic()
    _protect_own_process()
    from .command import run
    from .streams import release_stdout

    status = run(sys.argv[1:] if argv is None else list(argv), started)
    if argv is not None:  # the calling program goes on; otherwise only plugins can still print
        release_stdout()
    gc.freeze()  # or the interpreter searches every object once more as it exits
    return status


def _protect_own_process() -> None:
    """mldoctor shares the examined environment, and must not share its faults."""
    # These come before the standard library, and can hold a typing.py or another Python's packages.
    folders = [os.curdir, *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    standard = os.path.dirname(os.__file__)
    users = {_resolved(folder) for folder in folders} - {_resolved(standard)}
    sys.path.sort(key=lambda entry: _resolved(entry) in users)
    _guard_against_scripts()
    if sys.stdout is None:  # closed by the caller, which is no more a fault than a closed pipe
        sys.stdout = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    if "PYTHONTRACEMALLOC" in os.environ:
        import tracemalloc

        tracemalloc.stop()


def _guard_against_scripts() -> None:
    """Even last on the path, a script would be run by a package's import of an optional module."""
    import importlib.util

    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    file = os.path.join(root, "mldoctor_worker", "scripts.py")
    spec = importlib.util.spec_from_file_location("mldoctor_scripts", file)
    assert spec and spec.loader
    scripts = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(scripts)
    scripts.guard()


def _resolved(folder: str) -> str:
    try:
        return os.path.realpath(folder)
    except OSError:  # the working directory is gone
        return folder
