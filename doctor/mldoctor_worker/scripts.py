"""Keeps `import` from running a script of the user's that has the name of a module.

The working directory and the folders of PYTHONPATH and .pth files can hold both libraries and
scripts. A library is what package metadata lists, or any package or compiled module outside the
working directory. The rest are scripts, and `import` passes over them.

It runs before anything else is safe to import, in the workers and in mldoctor's own process.
"""

# importlib.machinery has the same names, but importing it searches the path.
import _frozen_importlib_external as machinery  # type: ignore[import-not-found, unused-ignore]
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any, Dict, List, Optional, Set


def _real(entry: str) -> str:
    try:
        return os.path.realpath(entry)
    except OSError:  # the working directory is gone
        return entry


WORKING = _real(os.curdir)
LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)
STANDARD = os.path.dirname(_real(os.__file__))
START_UP_HOOKS = ("sitecustomize", "usercustomize")  # they are meant to run in every Python
GIVEN_PATH = os.environ.get("PYTHONPATH", "")

folders: "Dict[str, Folder]" = {}  # the user's, by real path
passed_over: "Dict[str, str]" = {}  # the script that each import did not run
asked_for: "Set[str]" = set()  # modules that the user named, on the command line
_looking_elsewhere: "Set[str]" = set()
_is_starting = False


class Folder(machinery.FileFinder):  # type: ignore[misc, unused-ignore]
    """Finds the libraries in one of the user's folders, and not the scripts."""

    def __init__(self, path: str) -> None:
        super().__init__(path, *LOADERS)
        self.is_working = path == WORKING
        self._unlisted: Set[str] = set()  # its libraries that have no metadata here

    def find_spec(self, name: str, target: "Any" = None) -> "Optional[ModuleSpec]":
        spec: Optional[ModuleSpec] = super().find_spec(name, target)
        if spec is None or "." in name:
            return spec
        if name in _looking_elsewhere:
            return None
        if self._is_library(name, spec):
            return spec
        if spec.loader:  # and not a plain folder
            passed_over[name] = str(spec.origin)
        return None

    def script(self, name: str) -> "Optional[str]":
        """The script here that `import name` would have run."""
        spec = super().find_spec(name)
        if not (spec and spec.loader) or self._is_library(name, spec):
            return None
        return str(spec.origin)

    def names(self) -> "List[str]":
        stems = {name.partition(".")[0] for name in _listed(self.path)}
        return sorted(stem for stem in stems if stem.isidentifier())

    def _is_library(self, name: str, spec: "ModuleSpec") -> bool:
        if name in START_UP_HOOKS:
            return True
        is_package = spec.submodule_search_locations is not None
        is_compiled = isinstance(spec.loader, machinery.ExtensionFileLoader)
        here = _metadata_in(self.path)
        if any(_is_named(metadata, name) for metadata in here):
            return True
        if (is_package or is_compiled or name in asked_for) and not self.is_working:
            if spec.loader and not any(m.endswith(".dist-info") for m in here):
                self._unlisted.add(name)
            return True
        if any(_lists(metadata, name) for metadata in here):
            return True
        if _is_found_elsewhere(name):
            return False
        if _is_starting:
            return True
        if _is_installed_in_place(name):
            self._unlisted.add(name)
            return True
        # Where no metadata lists a library's files, a single file may be one that it needs.
        return not self._unlisted.isdisjoint(sys.modules) or (
            not self.is_working and any(map(_lacks_file_list, here))
        )


def guard() -> None:
    """From now on, import no script from the working directory or the user's folders on the path."""
    for path in [WORKING, *map(_real, sys.path)]:
        if os.path.isabs(path) and os.path.isdir(path) and not _is_pythons_own(path):
            folders.setdefault(path, Folder(path))
    if _finder_for not in sys.path_hooks:
        sys.path_hooks.insert(0, _finder_for)
    for entry in list(sys.path_importer_cache):
        if _real(entry) in folders:
            del sys.path_importer_cache[entry]


def run_start_up_code() -> None:
    """Under `python -S`, do the work of the site module, whose .pth files import modules too.

    That code may import any file of the user's, except in place of another module.
    """
    global _is_starting
    _is_starting = True
    guard()
    import site

    if site.ENABLE_USER_SITE is None:  # an old virtualenv's site module starts by itself
        site.main()
    passed_over.clear()
    _is_starting = False


def guard_children() -> None:
    """A Python that this one starts has no guard, so it gets no folder that holds a script."""

    def is_safe(entry: str) -> bool:
        folder = folders.get(_real(entry))
        return folder is None or not any(map(folder.script, folder.names()))

    if os.environ.get("PYTHONPATH"):
        entries = filter(is_safe, os.environ["PYTHONPATH"].split(os.pathsep))
        os.environ["PYTHONPATH"] = os.pathsep.join(map(_real, entries))
    os.environ["PYTHONSAFEPATH"] = "1"  # or `python -c` adds the working directory


def ask_for(module: str) -> None:
    """Let a module that the user named be imported, unless it is in the working directory."""
    asked_for.add(module.partition(".")[0])


def is_standard(name: str) -> bool:
    spec = machinery.PathFinder.find_spec(name, [STANDARD, os.path.join(STANDARD, "lib-dynload")])
    return bool(spec and spec.loader)


def _finder_for(entry: str) -> Folder:
    if _real(entry) not in folders:
        raise ImportError("not one of the user's folders")
    return folders[_real(entry)]


def _is_pythons_own(path: str) -> bool:
    is_for_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))
    in_standard = (path + os.sep).startswith(STANDARD + os.sep)
    return is_for_packages or in_standard or path.endswith((".egg", "lib-dynload", "DLLs"))


def _is_found_elsewhere(name: str) -> bool:
    _looking_elsewhere.add(name)
    try:
        finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
        specs = (finder.find_spec(name, None) for finder in finders)
        return any(spec and spec.loader for spec in specs)
    finally:
        _looking_elsewhere.discard(name)


def _is_installed_in_place(name: str) -> bool:
    """Whether it is a module of an editable install, whose metadata is in another folder."""
    everywhere = (metadata for entry in sys.path for metadata in _metadata_in(entry))
    editable = (m for m in everywhere if '"editable": true' in _text(m, "direct_url.json"))
    return any(_is_named(metadata, name) or _lists(metadata, name) for metadata in editable)


def _metadata_in(folder: str) -> "List[str]":
    names = (name for name in _listed(folder) if name.endswith((".dist-info", ".egg-info")))
    return [os.path.join(folder, name) for name in names]


def _is_named(metadata: str, name: str) -> bool:
    distribution = os.path.splitext(os.path.basename(metadata))[0].partition("-")[0]
    return distribution.lower() == name.lower()


def _lists(metadata: str, name: str) -> bool:
    if name in _text(metadata, "top_level.txt").split():
        return True
    entry_points = _text(metadata, "entry_points.txt")
    if "[mldoctor." in entry_points:
        values = (line.partition("=")[2].strip() for line in entry_points.splitlines())
        if name in (value.replace(":", ".").partition(".")[0] for value in values):
            return True
    files = "\n" + _text(metadata, "RECORD")
    return "\n" + name + "/" in files or "\n" + name + "." in files


def _lacks_file_list(metadata: str) -> bool:
    return metadata.endswith(".dist-info") and not os.path.exists(os.path.join(metadata, "RECORD"))


_texts: "Dict[str, str]" = {}


def _text(folder: str, name: str) -> str:
    path = os.path.join(folder, name)
    if path not in _texts:
        try:
            with open(path, "rb") as file:
                _texts[path] = file.read().decode("utf-8", "replace")
        except OSError:
            _texts[path] = ""
    return _texts[path]


def _listed(folder: str) -> "List[str]":
    try:
        return os.listdir(folder or os.curdir)
    except OSError:
        return []
