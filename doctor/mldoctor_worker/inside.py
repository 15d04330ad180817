"""What `watch --deep` runs inside a job's Pythons, as their sitecustomize.

A thread looks at the running frames up to ten times a second, and writes shapes and options to this
file's folder. It imports no module from a file, since the job could have its own of that name.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

FOLDER = os.path.dirname(os.path.abspath(__file__))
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
# With these, a function can hold the dictionary that `f_locals` fills before Python 3.13.
READS_LOCALS = frozenset(("locals", "vars", "exec", "eval", "f_locals"))
HAS_OWN_LOCALS = 0x1  # CO_OPTIMIZED
# From 3.12, Python warns of a fork if the system lists a second thread. Some releases of these two
# versions count the threads only after the fork's hooks have run.
COUNTS_THREADS_LATE = sys.version_info[:2] in ((3, 13), (3, 14))


def _is_users(frame: "FrameType") -> bool:
    file = frame.f_code.co_filename
    return not ("-packages" in file or file.startswith(("<", os.path.dirname(os.__file__))))


def _variables(frame: "FrameType") -> "Dict[str, Any]":
    """A copy of a frame's variables, which leaves no reference to them in the frame."""
    code = frame.f_code
    if not code.co_flags & HAS_OWN_LOCALS or sys.version_info >= (3, 13):
        return dict(frame.f_locals)
    if frame.f_trace or READS_LOCALS.intersection(code.co_names):
        return {}
    snapshot = frame.f_locals
    variables = snapshot.copy()
    snapshot.clear()
    return variables


class Stack:
    """One thread's frames, as a library's inside.py gets them. docs/rules.md describes it."""

    def __init__(self, innermost: "FrameType", read_line: "Callable[[str, int], str]") -> None:
        self._frames: List[Tuple[FrameType, str]] = []  # the outermost first
        frame: Optional[FrameType] = innermost
        while frame:
            self._frames.insert(0, (frame, frame.f_code.co_filename.replace("\\", "/")))
            frame = frame.f_back
        self._user = next((f for f, _ in reversed(self._frames) if _is_users(f)), None)
        self.place = (self._user.f_code.co_filename, self._user.f_lineno) if self._user else ("", 0)
        self.line = read_line(*self.place)
        self.is_traced = any(frame.f_trace for frame, _ in self._frames)

    def passes(self, *parts_of_paths: str) -> bool:
        return any(part in file for _, file in self._frames for part in parts_of_paths)

    def every(self, part_of_path: str, function: str) -> "Iterator[Dict[str, Any]]":
        for frame, file in self._frames:
            if frame.f_code.co_name == function and part_of_path in file:
                yield _variables(frame)

    def variables_of(self, part_of_path: str, function: str) -> "Dict[str, Any]":
        return next(self.every(part_of_path, function), {})

    def users_values(self) -> "List[Any]":
        return list(_variables(self._user).values()) if self._user else []

    def operands(self) -> "List[Any]":
        if self._user is None:
            return []
        variables, values = _variables(self._user), []
        words = "".join(c if c.isalnum() or c in "_." else " " for c in self.line).split()
        for word in words:
            name, _, attribute = word.partition(".")
            value = variables.get(name, self._user.f_globals.get(name))
            if name == "self":  # not getattr, which could run the job's own code
                own = object.__getattribute__(value, "__dict__")
                value = own.get(attribute.partition(".")[0])
            values.append(value)
        return values


class Observer:
    def __init__(self) -> None:
        self._libraries = [name[:-3] for name in os.listdir(os.path.join(FOLDER, "libraries"))]
        self._looks_by_module: Dict[str, Callable[[Stack], Dict[str, Any]]] = {}
        self._sources: Dict[str, List[bytes]] = {}
        self._seen: Dict[Any, int] = {}
        self._looks = 0  # a forked worker goes on with its parent's count
        self._has_ended = False
        self._task = ""  # where Linux lists the thread
        self._stop = self._running = _thread.allocate_lock()

    def start(self) -> None:
        if self._has_ended or self._running.locked():
            return
        self._stop, self._running = _thread.allocate_lock(), _thread.allocate_lock()
        self._stop.acquire()
        self._running.acquire()
        # The thread inherits this mask, so the job's own threads get all its signals.
        mask = getattr(_signal, "pthread_sigmask", lambda how, signals: ())
        before = mask(getattr(_signal, "SIG_BLOCK", 0), _SIGNALS)
        try:
            _thread.start_new_thread(self.mldoctor_look_inside, (self._stop, self._running))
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
        sleeper = _thread.allocate_lock()
        sleeper.acquire()
        for _ in range(5000 if was_running else 0):
            sleeper.acquire(timeout=0.0001 if self._task else 0.001)
            if not os.path.exists(self._task):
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
        self._seen, self._running = {}, _thread.allocate_lock()
        self.start()

    def end(self) -> None:
        self._has_ended = True
        self.pause()

    def mldoctor_look_inside(self, stop: "Any", running: "Any") -> None:
        try:
            unwritten = 0
            if hasattr(_thread, "get_native_id"):
                self._task = f"/proc/self/task/{_thread.get_native_id()}"
            while not stop.acquire(timeout=INTERVAL_S * self._weight()):
                unwritten += self._weight()
                self._look()
                if unwritten >= LOOKS_PER_WRITE:
                    unwritten = 0
                    self._write()
        except BaseException:  # as when mldoctor has gone, and its folder with it
            self._has_ended = True
        finally:
            running.release()

    def _weight(self) -> int:
        return 1 if self._looks < ENOUGH_LOOKS else LATER_WEIGHT

    def _look(self) -> None:
        frames = sys._current_frames()
        del frames[_thread.get_ident()]
        busy = [f for f in frames.values() if not f.f_code.co_filename.endswith(IDLE)]
        for frame in busy[:4]:
            stack = Stack(frame, self._line)
            if not stack.passes("<frozen importlib"):
                key = (*stack.place, tuple(self._values(stack)))
                if len(self._seen) >= MAX_OBSERVATIONS and key not in self._seen:
                    key = ("", 0, ())
                self._seen[key] = self._seen.get(key, 0) + self._weight()
                self._looks += 1

    def _values(self, stack: Stack) -> "Iterator[Tuple[str, str]]":
        for entry in self._libraries:
            library, _, module = entry.partition("@")
            if module in sys.modules:
                try:
                    seen = self._look_of(entry)(stack)
                except Exception:  # the frame has moved on, or the library is another version
                    continue
                yield from ((f"{library}.{name}", repr(value)) for name, value in seen.items())

    def _look_of(self, entry: str) -> "Callable[[Stack], Dict[str, Any]]":
        if entry not in self._looks_by_module:
            path, scope = os.path.join(FOLDER, "libraries", f"{entry}.py"), {}  # type: str, Any
            with open(path, "rb") as file:
                exec(compile(file.read(), path, "exec"), scope)
            self._looks_by_module[entry] = scope["look"]
        return self._looks_by_module[entry]

    def _line(self, path: str, number: int) -> str:
        if path not in self._sources:
            self._sources[path] = []
            if os.path.isfile(path) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    self._sources[path] = file.read(MAX_SOURCE_BYTES).splitlines()
        line = b"".join(self._sources[path][(number or 0) - 1 : number or 0])
        return line.decode("utf-8", "replace").partition("#")[0]

    def _write(self) -> None:
        if self._seen:
            path = os.path.join(FOLDER, f"seen-{os.getpid()}")
            with open(path + ".new", "wb") as file:
                file.write(ascii(self._seen).encode())
            os.replace(path + ".new", path)


_SIGNALS = getattr(_signal, "valid_signals", lambda: range(1, 32))()


def _observe() -> None:
    observer = Observer()
    atexit.register(observer.end)  # the first to register is the last to run
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=observer.mldoctor_before_fork,
            after_in_parent=observer.mldoctor_after_fork,
            after_in_child=observer.start_in_child,
        )
    observer.start()


def _run_the_jobs_own() -> None:
    """Import the sitecustomize that this one hides."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)  # the import that is under way needs one


if __name__ == "sitecustomize":
    try:
        _observe()
    except OSError:
        pass
    _run_the_jobs_own()
