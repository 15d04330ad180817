"""Everything that checks may look at."""

import contextlib
import datetime
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from .foreign import Own, Variables
from .installer import InstallCommands
from .job import Job
from .machine import Machine
from .record import Record, Skip, Unknown
from .studies import Precision, Timing
from .target import Live, ProbeFailure, ProbeResult, Python

if TYPE_CHECKING:
    from packaging.requirements import Requirement

FOR_AN_EXTRA = re.compile(r"""(;| and) *extra *== *["'][^"']+["']$""")


class Measurement(Record, frozen=True):
    """One benchmark's result. A higher rate is always better."""

    id: Own
    title: Own
    version: int
    size: int
    unit: Own
    rate: float
    low: float
    high: float
    threads: int | None = None
    expected: float | None = None  # what this CPU should reach
    basis: Literal["measured peak", "estimate"] | None = None
    first_call_s: float | None = None
    call_s: float | None = None
    throttled_share: float | None = None  # of scheduler periods, under a CPU quota
    ladder: dict[int, float] = {}  # rough rates at the smaller sizes that calibration passed
    scaling: dict[int, float] = {}  # rate by thread count


class Facts(Record, frozen=True):
    date: datetime.date
    machine: Machine
    python: Python
    variables: Variables = {}  # those that matter, as the target sees them after start-up
    shell_variables: Variables = {}  # the same, as mldoctor was given them
    kept: tuple[Own, ...] = ()
    probes: dict[str, ProbeResult] = {}
    failures: dict[str, ProbeFailure] = {}
    benchmarks: tuple[Measurement, ...] = ()
    precision: tuple[Precision, ...] = ()
    timings: tuple[Timing, ...] = ()
    live: Live | None = None
    job: Job | None = None
    thorough: bool = False  # --deep, or checks asked for by name: slow extras are wanted
    untimed: Own | None = None  # why no timing may be relied on
    device_untimed: Own | None = "the GPU was not examined"  # why nothing is measured on a GPU

    def probe(self, name: str) -> ProbeResult:
        """A probe's result. If there is none, the calling check is skipped with the reason."""
        if name in self.probes:
            return self.probes[name]
        if failure := self.failures.get(name):
            raise Skip(f"{failure.title}: {failure.reason}")
        if self.job:
            seen = name in self.job.frameworks
            raise Skip(f"{name} was not examined" if seen else f"{name} was not seen in the job")
        is_installed = name in self.python.modules or self.version(name)
        raise Skip(f"{name} was not examined" if is_installed else f"{name} is not installed")

    def measurement(self, benchmark: str) -> Measurement | Unknown:
        """A benchmark's result, if it ran and the machine was quiet enough to trust it."""
        found = next((measured for measured in self.benchmarks if measured.id == benchmark), None)
        if self.untimed or found is None:
            return Unknown(self.untimed or f"{benchmark} was not measured")
        return found

    def version(self, distribution: str) -> str | None:
        """The installed version of a distribution, named in lower case with hyphens."""
        return next((p.version for p in self.python.packages if p.name == distribution), None)

    @property
    def markers(self) -> dict[str, str]:
        """The values of PEP 508's environment markers for the target, which the doctor's may not be."""
        python, system = self.python, self.machine.system
        return {
            "python_version": ".".join(python.version.split(".")[:2]),
            "python_full_version": python.version.rstrip("+"),
            "implementation_version": python.version.rstrip("+"),
            "implementation_name": python.implementation.lower(),
            "platform_python_implementation": python.implementation,
            "platform_machine": python.machine,
            "platform_system": system.name,
            "platform_release": system.release,
            "sys_platform": "win32" if system.name == "Windows" else system.name.lower(),
            "os_name": "nt" if system.name == "Windows" else "posix",
        }

    def requirements(self) -> Iterator[tuple[str, "Requirement"]]:
        """Each framework's distribution, with each of its requirements that applies to the target."""
        from packaging.requirements import Requirement  # slow to import

        markers = {**self.markers, "extra": ""}
        for package in self.python.packages:
            # Most are for extras, and parsing them all would take longer than any check.
            for text in (text for text in package.requires if not FOR_AN_EXTRA.search(text)):
                with contextlib.suppress(ValueError, KeyError):
                    needed = Requirement(text)
                    if not needed.marker or needed.marker.evaluate(markers):
                        yield package.name, needed

    def command(self, *words: str) -> str:
        """A command line, quoted for sh, or on Windows for PowerShell."""
        if self.machine.system.name != "Windows":
            return shlex.join(words)
        line = " ".join(map(_for_powershell, words))
        return f"& {line}" if line[0] in "'\"" else line

    def pip(self, *words: str) -> str:
        """The command line that runs pip on the target, or `uv pip` where uv takes its place."""
        return self.command(*self._install_commands.pip(*words))

    def install(
        self,
        *specs: str,
        remove: Sequence[str] = (),
        again: bool = False,
        using: Literal["conda", "pip"] | None = None,
    ) -> tuple[str, ...]:
        """The command lines that install these requirements, with the tool that made the target.

        `remove` names distributions to uninstall first. `again` replaces what is there, even if it
        fits. With `using`, `specs` are that tool's own arguments; conda has none outside its
        environments.
        """
        commands = self._install_commands
        if using == "conda":
            lines = commands.conda(specs, again)
        elif using == "pip":
            lines = commands.with_pip("install", *specs)
        else:
            lines = commands.change(specs, remove, again)
        return tuple(self.command(*words) for words in lines)

    @property
    def _install_commands(self) -> InstallCommands:
        return InstallCommands(
            installer=self.python.installer,
            python=self.python.executable,
            prefix=self.python.prefix,
            on_windows=self.machine.system.name == "Windows",
        )


def _for_powershell(word: str) -> str:
    """In double quotes where they are safe, since cmd reads those too."""
    if re.fullmatch(r"[\w.:/\\=+-]+", word):
        return word
    if not re.search('[$`"\u201c-\u201e]', word):
        return f'"{word}"'
    return "'" + re.sub("(['\u2018-\u201b])", r"\1\1", word) + "'"
