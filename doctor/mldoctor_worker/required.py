"""Looks up what a requirement of `preflight` asks about."""

import contextlib
import importlib
import importlib.util
import os
import sys
from importlib.machinery import FrozenImporter
from typing import Dict, Iterable, List, Union

from . import scripts


def free_bytes(folder: str) -> Union[int, str]:
    """How much a program can write in a folder, or why it cannot write there."""
    import shutil
    import tempfile

    folder = os.path.expanduser(folder)
    try:
        free = shutil.disk_usage(folder).free
        # Permissions, a read-only mount and a used-up quota show only in a write.
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(b"\0")
    except OSError as error:
        return str(error.strerror)
    return free


def modules_among(names: List[str]) -> List[str]:
    """The names that `import` would find. Nothing is imported."""
    specs = (importlib.util.find_spec(name) for name in names)
    return [spec.name for spec in specs if spec and spec.loader and spec.origin]


def scripts_hiding_loaded() -> Dict[str, str]:
    """The user's scripts that have the name of a module that this worker has loaded."""
    return _scripts_hiding(list(sys.modules))


def scripts_hiding_imports_of(module: str) -> Dict[str, str]:
    """The user's scripts that `import module` would run in a new Python. It spoils this worker."""
    loaded = list(sys.modules)
    started = max(loaded.index(name) for name in ("__main__", "os", "site")) + 1
    for name in loaded[started:]:  # the worker's own imports would hide those of the module
        if name not in sys.builtin_module_names and not name.startswith(str(__package__)):
            del sys.modules[name]
    before = set(sys.modules)
    with contextlib.suppress(Exception):  # some modules refuse a second import
        importlib.import_module(module)
    return _scripts_hiding([name for name in list(sys.modules) if name not in before])


def _scripts_hiding(loaded: Iterable[str]) -> Dict[str, str]:
    working, found = scripts.folders.get(scripts.WORKING), {}
    for name in loaded:
        # Python looks for a built-in or frozen module before it looks in any folder.
        if "." in name or name in sys.builtin_module_names or FrozenImporter.find_spec(name):
            continue
        script = (working and working.script(name)) or scripts.passed_over.get(name)
        if script and name != "__main__":
            found[name] = script
    return found
