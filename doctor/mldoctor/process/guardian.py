"""A process that outlives the doctor by a moment, to kill its workers and delete their files.

It reads `+PID` and `-PID` lines until the pipe closes, which happens however the doctor ends.
It runs as a script, with the standard library only.
"""

import contextlib
import os
import signal
import sys


def leftovers(pid: int | str) -> list[str]:
    """The files that the LLVM and Intel OpenMP runtimes delete only on a normal exit."""
    if sys.platform == "win32":
        return []
    marker = f"/dev/shm/__KMP_REGISTERED_LIB_{pid}"
    return [marker, f"{marker}_{os.getuid()}"]


def kill(pid: int) -> None:
    """End a worker and all that it started. SIGKILL ends a suspended process too."""
    if sys.platform != "win32":  # there, a job object does it
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        for path in leftovers(pid):
            with contextlib.suppress(OSError):
                os.unlink(path)


def remove_tree(top: str) -> None:
    """Remove a folder, even if a job has made parts of it read-only. No link is followed."""
    import shutil

    shutil.rmtree(top, ignore_errors=True)
    if os.path.exists(top):
        with contextlib.suppress(OSError):
            os.chmod(top, 0o700)
            for entry in os.scandir(top):
                if entry.is_dir(follow_symlinks=False):
                    remove_tree(entry.path)
        shutil.rmtree(top, ignore_errors=True)


def main(scratch: str) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    living: set[int] = set()
    for line in sys.stdin:
        (living.add if line[0] == "+" else living.discard)(int(line[1:]))
    for pid in living:
        kill(pid)
    try:
        for name in os.listdir(scratch):  # it seldom has a folder, and shutil is slow to import
            os.unlink(os.path.join(scratch, name))
        os.rmdir(scratch)
    except OSError:
        remove_tree(scratch)


if __name__ == "__main__":
    main(sys.argv[1])
    os._exit(0)  # mldoctor waits for this, and a normal exit is slow
