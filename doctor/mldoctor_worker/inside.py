"""The observer that `watch --deep` runs inside a job's Pythons. site_hook.py starts it.

A thread looks at the running frames up to ten times a second, and writes shapes and options to this
file's folder. It imports no module that the job could have a file for. It binds the functions that
it calls now, since the job may replace them later, as gevent and unittest.mock do.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import gc
import os
import sys
from _thread import allocate_lock, get_ident, start_new_thread
from builtins import compile, exec
from os import access, close, getpid, lseek, read, replace, write
from os import open as open_descriptor

from .variables import frame_variables, stored_attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Dict, Iterator, List, Optional, Set, Tuple

FOLDER = os.path.dirname(os.path.abspath(__file__))
STANDARD_LIBRARY = os.path.dirname(os.__file__)
INTERVAL_S = 0.1
LOOKS_PER_WRITE = 5
# After this many looks at work, it looks less often, and each look counts for more.
ENOUGH_LOOKS, LATER_WEIGHT = 60, 4
MAX_OBSERVATIONS = 500
MAX_SOURCE_BYTES = 1 << 20
IDLE = (
    "threading.py",
    "selectors.py",
    "queue.py",
    "connection.py",
    "synchronize.py",
    "thread.py",
    "pool.py",
    "queues.py",
    "popen_fork.py",
    "subprocess.py",
)
TO_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
TO_WRITE = os.O_WRONLY | getattr(os, "O_BINARY", 0) | os.O_CREAT | os.O_TRUNC
# From 3.12, Python warns of a fork if the system lists a second thread. Some releases of these two
# versions count the threads only after the fork's hooks have run.
COUNTS_THREADS_LATE = sys.version_info[:2] in ((3, 13), (3, 14))


def _is_users(frame: "FrameType") -> bool:
    file = frame.f_code.co_filename
    return not ("-packages" in file or file.startswith(("<", STANDARD_LIBRARY)))


def _is_imported(name: str) -> bool:
    """Whether a module has run. One from a LazyLoader would run when it is first read."""
    kind: Any = type(sys.modules.get(name))
    return kind.__getattribute__ is type(sys).__getattribute__


def _read(path: str) -> bytes:
    """Read the start of a file. The result is empty for a pipe, whose data is the job's."""
    if not access(path, os.R_OK):
        return b""
    try:
        descriptor = open_descriptor(path, TO_READ)
        try:
            lseek(descriptor, 0, os.SEEK_SET)
            return read(descriptor, MAX_SOURCE_BYTES)
        finally:
            close(descriptor)
    except OSError:
        return b""


def _write(name: str, data: bytes) -> None:
    path = f"{FOLDER}/{name}-{getpid()}"
    descriptor = open_descriptor(path + ".new", TO_WRITE, 0o666)
    try:
        write(descriptor, data)
    finally:
        close(descriptor)
    replace(path + ".new", path)


def _call_without_collecting(function: "Callable[[], Any]") -> "Any":
    """Call a function, and put garbage collection off until it has returned.

    A collection would run the job's finalizers in this thread, which Tk and SQLite forbid. In the
    midst of listing frames, it can also deadlock Python 3.11 (CPython's gh-106883).
    """
    # Reading the threshold could itself start a collection. `disable` is not left in force,
    # since a job that calls it meanwhile would lose its choice.
    was_enabled = gc.isenabled()
    gc.disable()
    threshold = gc.get_threshold()[0]
    gc.set_threshold(0)
    if was_enabled:
        gc.enable()
    try:
        return function()
    finally:
        if gc.get_threshold()[0] == 0:
            gc.set_threshold(threshold)


def _call_unmonitored(function: "Callable[[], None]") -> None:
    """Call a function where no profiler or debugger sees it.

    From Python 3.12 they get the events of all threads, except inside a profile function.
    """

    def on_first_event(*event: object) -> None:
        sys.setprofile(None)
        function()

    if sys.version_info < (3, 12):
        function()
    else:
        sys.setprofile(on_first_event)
        get_ident()  # any call is an event


class Stack:
    """One thread's frames, as a library's inside.py gets them. docs/rules.md describes it."""

    attribute = staticmethod(stored_attribute)

    def __init__(self, innermost: "FrameType", read_line: "Callable[[str, int], str]") -> None:
        self._frames: List[Tuple[FrameType, str]] = []  # the outermost first
        frame: Optional[FrameType] = innermost
        while frame:
            self._frames.insert(0, (frame, frame.f_code.co_filename.replace("\\", "/")))
            frame = frame.f_back
        self._user = next((f for f, _ in reversed(self._frames) if _is_users(f)), None)
        self.place = (self._user.f_code.co_filename, self._user.f_lineno) if self._user else ("", 0)
        self.line = read_line(*self.place)
        self.is_traced = any(frame.f_trace is not None for frame, _ in self._frames)

    def passes(self, *parts_of_paths: str) -> bool:
        return any(part in file for _, file in self._frames for part in parts_of_paths)

    def every(self, part_of_path: str, function: str) -> "Iterator[Dict[str, Any]]":
        for frame, file in self._frames:
            if frame.f_code.co_name == function and part_of_path in file:
                yield frame_variables(frame)

    def variables_of(self, part_of_path: str, function: str) -> "Dict[str, Any]":
        return next(self.every(part_of_path, function), {})

    def users_values(self) -> "List[Any]":
        return list(frame_variables(self._user).values()) if self._user else []

    def operands(self) -> "List[Any]":
        if self._user is None:
            return []
        variables, values = frame_variables(self._user), []
        words = "".join(c if c.isalnum() or c in "_." else " " for c in self.line).split()
        for word in words:
            name, _, attribute = word.partition(".")
            value = variables.get(name, dict.get(self._user.f_globals, name))
            if name == "self":
                value = stored_attribute(value, attribute.partition(".")[0])
            values.append(value)
        return values


class Observer:
    def __init__(self) -> None:
        self._libraries = {
            name[:-3]: _read(f"{FOLDER}/libraries/{name}")
            for name in os.listdir(f"{FOLDER}/libraries")
        }
        self._looks_by_library: Dict[str, Callable[[Stack], Dict[str, Any]]] = {}
        self._sources: Dict[str, bytes] = {"": b""}
        self._lines: Dict[str, List[bytes]] = {}
        self._unread_sources: Set[str] = set()
        self._seen: Dict[Any, int] = {}
        self._looks = 0  # a forked worker goes on with its parent's count
        self._has_ended = False
        self._task = ""  # where Linux lists the thread
        self._stop = self._running = allocate_lock()
        # A function's first call can make containers, so these are first called here.
        _call_without_collecting(self._weight)
        _write("started", b"")

    def start(self) -> None:
        if self._has_ended or self._running.locked():
            return
        self._stop, self._running = allocate_lock(), allocate_lock()
        self._stop.acquire()
        self._running.acquire()
        started = allocate_lock()
        started.acquire()
        # The thread inherits this mask, so the job's own threads get all its signals.
        mask = getattr(_signal, "pthread_sigmask", lambda how, signals: ())
        before = mask(getattr(_signal, "SIG_BLOCK", 0), _SIGNALS)
        try:
            start_new_thread(self.mldoctor_look_inside, (started, self._stop, self._running))
            started.acquire(timeout=2)  # until then, a profiler of the job would see the thread
        except RuntimeError:  # no thread is free, or the interpreter is ending
            self._running.release()
        finally:
            mask(getattr(_signal, "SIG_SETMASK", 0), before)

    def pause(self) -> None:
        """A thread that is in a library during a fork or the interpreter's end can break the job."""
        stop, running = self._stop, self._running
        try:
            stop.release()
        except RuntimeError:  # another thread is pausing it too
            pass
        if running.acquire(timeout=2):
            running.release()

    def mldoctor_before_fork(self) -> None:
        """The system still lists a thread for a moment after its function has returned."""
        was_running = self._running.locked()
        self.pause()
        sleeper = allocate_lock()
        sleeper.acquire()
        for _ in range(5000 if was_running else 0):
            sleeper.acquire(timeout=0.0001 if self._task else 0.001)
            if not access(self._task, os.F_OK):
                break

    def mldoctor_after_fork(self) -> None:
        if not COUNTS_THREADS_LATE:
            self.start()
        elif sys.getprofile() is None:
            forking = sys._getframe(1)
            fork_call = forking.f_lasti

            def start_once_fork_has_returned(*event: object) -> None:
                if forking.f_lasti != fork_call:
                    sys.setprofile(None)
                    self.start()

            sys.setprofile(start_once_fork_has_returned)

    def start_in_child(self) -> None:
        self._seen, self._running = {}, allocate_lock()
        self.start()

    def end(self) -> None:
        self._has_ended = True
        self.pause()

    def mldoctor_look_inside(self, started: "Any", stop: "Any", running: "Any") -> None:
        try:
            _call_unmonitored(lambda: self._look_until(started, stop))
        except BaseException:  # as when mldoctor has gone, and its folder with it
            self._has_ended = True
        finally:
            running.release()

    def _look_until(self, started: "Any", stop: "Any") -> None:
        """Look now and then, and use files in between.

        Using a file lets the job run, which it should not while a look keeps its objects alive.
        Between looks nothing makes a container, since that could start a garbage collection.
        """
        if hasattr(_thread, "get_native_id"):
            self._task = f"/proc/self/task/{_thread.get_native_id()}"
        timeouts = {weight: (True, INTERVAL_S * weight) for weight in (1, LATER_WEIGHT)}
        wait, weight, look, encode = stop.acquire, self._weight, self._look, self._encode
        started.release()
        unwritten = 0
        while not wait(*timeouts[weight()]):
            unwritten += weight()
            _call_without_collecting(look)
            if self._unread_sources:
                while self._unread_sources:
                    path = self._unread_sources.pop()
                    self._sources[path] = _read(path)
                _call_without_collecting(look)
            if unwritten >= LOOKS_PER_WRITE and self._seen:
                unwritten = 0
                _write("seen", _call_without_collecting(encode))

    def _weight(self) -> int:
        return 1 if self._looks < ENOUGH_LOOKS else LATER_WEIGHT

    def _look(self) -> None:
        self._load_looks()
        frames = sys._current_frames()
        del frames[get_ident()]
        busy = [f for f in frames.values() if not f.f_code.co_filename.endswith(IDLE)]
        stacks = [Stack(frame, self._line) for frame in busy[:4]]
        if self._unread_sources:
            return
        for stack in stacks:
            if not stack.passes("<frozen importlib"):
                key = (*stack.place, tuple(self._values(stack)))
                if len(self._seen) >= MAX_OBSERVATIONS and key not in self._seen:
                    key = ("", 0, ())
                self._seen[key] = self._seen.get(key, 0) + self._weight()
                self._looks += 1

    def _values(self, stack: Stack) -> "Iterator[Tuple[str, str]]":
        for library, look in self._looks_by_library.items():
            try:
                seen = look(stack)
            except Exception:  # the frame has moved on, or the library is another version
                continue
            yield from ((f"{library}.{name}", repr(value)) for name, value in seen.items())

    def _load_looks(self) -> None:
        """Run the inside.py of each library that the job has imported by now."""
        for entry, source in self._libraries.items():
            library, _, module = entry.partition("@")
            if library not in self._looks_by_library and _is_imported(module):
                scope: Dict[str, Any] = {}
                try:
                    exec(compile(source, f"{FOLDER}/libraries/{entry}.py", "exec"), scope)
                    self._looks_by_library[library] = scope["look"]
                except Exception:  # it may work once the library's import has finished
                    continue

    def _line(self, path: str, number: int) -> str:
        if path not in self._sources:
            self._unread_sources.add(path)
            return ""
        if path not in self._lines:
            self._lines[path] = self._sources[path].splitlines()
        line = b"".join(self._lines[path][(number or 0) - 1 : number or 0])
        return line.decode("utf-8", "replace").partition("#")[0]

    def _encode(self) -> bytes:
        return ascii(self._seen).encode()


_SIGNALS = getattr(_signal, "valid_signals", lambda: range(1, 32))()


def observe() -> None:
    observer = Observer()
    atexit.register(observer.end)  # the first to register is the last to run
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=observer.mldoctor_before_fork,
            after_in_parent=observer.mldoctor_after_fork,
            after_in_child=observer.start_in_child,
        )
    observer.start()
