"""Runs a command once, out of sight, and says how fast it was."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from types import FrameType

from ..errors import CannotExamine, CannotRun, UsageError
from ..model.environment import Changes, Environment
from ..model.record import Record
from ..process import guardian
from ..process.command_line import safe_name
from ..process.pool import WorkerPool
from ..process.supervisor import pin
from . import launcher
from .metric import Metric
from .output import Output, send
from .results import Printed

# The time to clean up. Kubernetes and Slurm give a cancelled job the first, and Docker the second.
INTERRUPTED_GRACE_S = 30.0
GRACE_S = 10.0
SAME_SIGNAL_S = 0.2  # a wrapper such as timeout sends one signal twice
INTERRUPTS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
NO_NUMBER = "printed no number that matches --metric"

Watching = Callable[[int], contextlib.AbstractContextManager[object]]
Notify = Callable[[str], None]


class Run(Record, frozen=True, kw_only=True):
    seconds: float
    rate: float | None = None  # higher is better; None if it failed or was stopped
    failure: str | None = None  # such as "exited with status 1"; never the command's own words
    status: int = 0
    printed: Printed | None = None


class Command:
    def __init__(
        self,
        pool: WorkerPool,
        words: Sequence[str],
        environment: Environment,
        metric: Metric | None,
        notify: Notify,
    ) -> None:
        self._pool = pool
        self._words = words
        self._metric = metric
        self._environment = environment
        self._notify = notify
        self.last_line = ""  # of the last run's output, which no report may hold

    def run(
        self, changes: Changes, limit_s: float, watching: Watching = contextlib.nullcontext
    ) -> Run:
        """When it returns or raises, no process of the run is left."""
        environment = self._environment.with_changes(changes)
        with Output(self._pool, self._metric) as output:
            with self._launcher() as process, _Interrupts(process, self._notify) as interrupts:
                assert process.stdin and process.stderr
                # Once a thread has it, only that thread may close it.
                descriptor = os.dup(process.stderr.fileno())
                reader = threading.Thread(
                    target=output.read,
                    args=(descriptor, lambda: _order(process, "stop", signal.SIGTERM, GRACE_S)),
                    daemon=True,
                )
                reader.start()
                self._request(process, environment, limit_s)
                interrupts.start()
                status, seconds, stopped = self._follow(process, environment, watching, interrupts)
            reader.join()
        self.last_line = output.shown_line
        if output.pattern_hangs:
            raise UsageError(
                "--metric: the pattern takes too long to match the command's output, because it "
                r"backtracks. Remove any repeat inside a repeat, such as (\w+\W*)+"
            )
        rate = self._metric.take() if self._metric else 1 / seconds
        if stopped:
            return Run(seconds=seconds)
        if status:
            how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
            return Run(seconds=seconds, failure=how, status=status)
        return Run(
            seconds=seconds,
            rate=rate,
            failure=None if rate else NO_NUMBER,
            printed=output.printed(),
        )

    @contextlib.contextmanager
    def _launcher(self) -> Iterator[subprocess.Popen[bytes]]:
        flags = ["-I", "-S", "-B", "-X", f"utf8={sys.flags.utf8_mode}"]
        with self._pool.supervisor.helper(
            [sys.executable, *flags, launcher.__file__],
            ends_itself=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process:
            try:
                yield process
            finally:
                assert process.stdin
                process.stdin.close()
                process.wait()

    def _request(
        self, process: subprocess.Popen[bytes], environment: Environment, limit_s: float
    ) -> None:
        assert process.stdin
        pin(process.pid, environment.cpus)  # the command inherits them
        request = {
            "command": list(self._words),
            "variables": dict(environment.variables),
            "limit_s": min(limit_s, self._pool.deadline.remaining_s),
            "grace_s": GRACE_S,
            "leftovers": guardian.leftovers("{pid}"),
        }
        send(process.stdin, request)

    def _follow(
        self,
        process: subprocess.Popen[bytes],
        environment: Environment,
        watching: Watching,
        interrupts: "_Interrupts",
    ) -> tuple[int, float, bool]:
        """The command's status, its seconds, and whether it was stopped."""
        assert process.stdout
        ending = None
        with contextlib.ExitStack() as watch:
            for line in process.stdout:
                match json.loads(line):
                    case ["failed", reason]:
                        raise CannotRun(f"{safe_name(self._words[0])}: cannot run it: {reason}", 2)
                    case ["started", pid]:
                        if sys.platform == "win32":  # a virtual environment adds a process
                            pin(pid, environment.cpus)
                        watch.enter_context(watching(pid))
                    case ["ended", status, seconds, stopped]:
                        ending = status, seconds, stopped
                        watch.close()
                    case ["waiting", grace_s] if not interrupts.received:
                        who = "processes that the command left" if ending else "the stopped command"
                        self._notify(f"waiting up to {grace_s:g} s for {who} to clean up.")
        if ending is None:
            raise CannotExamine("a run of the command could not be followed to its end")
        return ending


class _Interrupts:
    """Passes Ctrl-C, SIGTERM and SIGHUP on to a run. They reach mldoctor after the run has ended."""

    def __init__(self, process: subprocess.Popen[bytes], notify: Notify) -> None:
        self._process = process
        self._notify = notify
        self._started = False
        self._received_at = 0.0
        self.received: int | None = None

    def __enter__(self) -> "_Interrupts":
        numbers = (number for number in INTERRUPTS if signal.getsignal(number) != signal.SIG_IGN)
        self._handlers = {number: signal.signal(number, self._on_signal) for number in numbers}
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self.received:
            signal.raise_signal(self.received)

    def start(self) -> None:
        """The launcher has its request, so orders may follow."""
        self._started = True
        self._pass_on()

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self.received is None:
            self.received, self._received_at = number, time.monotonic()
            self._pass_on()
        elif number == signal.SIGINT and time.monotonic() - self._received_at > SAME_SIGNAL_S:
            _order(self._process, "kill")

    def _pass_on(self) -> None:
        if self._started and self.received:
            _order(self._process, "stop", self.received, INTERRUPTED_GRACE_S)
            self._notify(
                f"stopping the command. It has up to {INTERRUPTED_GRACE_S:g} s to clean up. "
                "Press Ctrl-C to end it at once."
            )


def _order(process: subprocess.Popen[bytes], *order: object) -> None:
    assert process.stdin
    with contextlib.suppress(OSError, ValueError):  # the launcher has ended
        send(process.stdin, order)
