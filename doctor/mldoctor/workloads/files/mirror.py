"""A throw-away working folder that looks like the real one.

Small files and folders are copies. Large ones are symbolic links, through which Landlock refuses
a write. Hard links would not do: a write to one changes the original. The folders above are
mirrored too, as links, so that a path such as ../data still leads to the data.
"""

import contextlib
import itertools
import os
import shutil
import stat
from collections.abc import Collection
from pathlib import Path

from ...errors import ignoring
from ...process.guardian import remove_tree

LARGEST_FILE_BYTES = 64 << 20
LARGEST_FOLDER = 500  # entries; a larger one usually holds data
MOST_BYTES = 256 << 20
MOST_ENTRIES = 3000

Stamp = tuple[int, ...] | None  # it changes when the entry does


class Mirror:
    def __init__(self, real: Path, root: Path, linked: Collection[Path]) -> None:
        """The mirror of /a/b is `root`/a/b. What is in `linked` is never copied."""
        self.root, self.folder = root, Path(f"{root}{real}")
        self._linked = set(map(str, linked))
        # All paths here are those of the real files.
        self._opened = {str(folder) for folder in (real, *real.parents)}
        self._copied: set[str] = set()
        self._stamps: dict[str, dict[str, Stamp]] = {}  # by folder and name
        self._changes: list[str] | None = None  # of the last run, once they have been looked for
        self._way = {str(step.parent): step.name for step in (real, *real.parents) if step.name}
        self._plan(str(real))
        self._place("/")

    def changes(self) -> list[str]:
        """List each entry that a run added, changed or removed, without those inside it."""
        if self._changes is None:
            self._changes = []
            for folder in sorted(self._stamps):  # each comes after the one that holds it
                if not any(
                    f"{folder}/".startswith(f"{path}/")
                    for path in self._changes
                    if path in self._stamps
                ):
                    changed = {
                        name
                        for name, _ in self._stamps[folder].items()
                        ^ self._stamps_in(folder).items()
                    }
                    self._changes += [os.path.join(folder, name) for name in sorted(changed)]
        return self._changes

    def restore_all(self) -> None:
        for path in self.changes():
            self._restore(path)
        self._changes = None

    def _restore(self, path: str) -> None:
        """Make one entry like the real one again."""
        folder, name = os.path.split(path)
        remove(self.of(path))
        for inside in [p for p in self._stamps if f"{p}/".startswith(f"{path}/")]:
            del self._stamps[inside]
        if name in self._stamps[folder]:
            self._place(path)
            self._stamps[folder][name] = _stamp(self.of(path))

    def take_in(self, path: str) -> bool:
        """Replace the link that leads to a real file by copies, so that a run can write there.

        Returns whether there was such a link, and room for the copies.
        """
        steps = [str(step) for step in (*reversed(Path(path).parents), path)]
        links = [s for s in steps if s not in self._opened | self._copied and os.path.exists(s)]
        if not links or self._linked & set(links) or any(map(is_environment, links)):
            return False
        for link in links:
            if os.path.isdir(link):
                self._opened.add(link)
                self._plan(link)
            elif os.path.isfile(link) and os.path.getsize(link) < self.room_bytes():
                self._copied.add(link)
        self._restore(links[0])
        return links[0] in self._opened | self._copied

    def large_files(self) -> list[str]:
        """List the files under the working folder that are links, the newest first."""
        folders = [f for f in self._stamps if Path(self.of(f)).is_relative_to(self.folder)]
        paths = (os.path.join(folder, name) for folder in folders for name in self._stamps[folder])
        linked = [path for path in paths if path not in self._copied and os.path.isfile(path)]
        return sorted(linked, key=os.path.getmtime, reverse=True)

    def room_bytes(self) -> int:
        return shutil.disk_usage(self.root).free // 4

    def of(self, path: str) -> str:
        return f"{self.root}{path}"

    def _plan(self, top: str) -> None:
        """Choose what to copy under a folder, nearest first, until a limit is reached."""
        entries_left, bytes_left, waiting = MOST_ENTRIES, MOST_BYTES, [top]
        for folder in waiting:  # the list grows
            entries = _entries(folder, LARGEST_FOLDER + 1 if folder != top else None)
            if folder != top and len(entries) > min(LARGEST_FOLDER, entries_left):
                continue
            self._opened.add(folder)
            if len(entries) > LARGEST_FOLDER:  # among much data, the outputs are the newest files
                entries = sorted(entries, key=_changed_at)[-LARGEST_FOLDER:]
            entries_left -= len(entries)
            for entry in entries:
                if entry.path in self._linked or entry.is_symlink():
                    continue
                if entry.is_dir() and not (entry.name == ".git" or is_environment(entry.path)):
                    waiting += [] if os.path.ismount(entry.path) else [entry.path]
                elif entry.is_file():
                    with ignoring(OSError):
                        if (size := entry.stat().st_size) <= min(LARGEST_FILE_BYTES, bytes_left):
                            self._copied.add(entry.path)
                            bytes_left -= size

    def _place(self, path: str) -> None:
        mirrored = self.of(path)
        if path in self._opened:
            os.mkdir(mirrored)
            # The way down to the working folder must exist, even where a folder cannot be listed.
            for name in {entry.name for entry in _entries(path)} | {self._way.get(path, "")} - {""}:
                self._place(os.path.join(path, name))
            self._stamps[path] = self._stamps_in(path)
            return
        if path in self._copied:
            try:
                shutil.copy2(path, mirrored)
                return
            except OSError:  # it cannot be read, or the disk is full
                Path(mirrored).unlink(missing_ok=True)
        os.symlink(self._link_for(path), mirrored)

    def _link_for(self, path: str) -> str:
        """A link of the user's keeps leading to the same place in the mirror."""
        try:
            target = os.readlink(path)
        except OSError:
            return path
        return self.of(target) if os.path.isabs(target) else target

    def _stamps_in(self, folder: str) -> dict[str, Stamp]:
        entries = _entries(self.of(folder))
        is_large = len(entries) > MOST_ENTRIES  # too large to look at each link in it
        return {e.name: None if is_large and e.is_symlink() else _stamp(e.path) for e in entries}


def is_environment(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))


def _entries(folder: str, most: int | None = None) -> list[os.DirEntry[str]]:
    with ignoring(OSError), os.scandir(folder) as entries:
        return list(itertools.islice(entries, most))
    return []


def remove(path: str) -> None:
    """Remove a file or a whole folder. No link is followed."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(path).st_mode):
            remove_tree(path)
        else:
            os.unlink(path)


def _changed_at(entry: os.DirEntry[str]) -> float:
    with contextlib.suppress(OSError):
        return entry.stat(follow_symlinks=False).st_mtime
    return 0


def _stamp(path: str) -> Stamp:
    status = os.lstat(path)
    if stat.S_ISDIR(status.st_mode):  # its entries have stamps of their own
        return (status.st_mode,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
