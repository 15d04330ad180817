"""The interpreter: whether it is the one that the user runs, and how it was built."""

import datetime
from collections.abc import Iterator

from mldoctor import Facts, Finding, Remedy, Skip, Unknown, check, known

from ..common import BOUND_BY_PYTHON, listed

# From devguide.python.org/versions. Later releases get five years, to the end of an October.
END_OF_LIFE = {
    6: datetime.date(2021, 12, 23),
    7: datetime.date(2023, 6, 27),
    8: datetime.date(2024, 10, 7),
}


@check("python.mismatch", scope="shell")
def mismatch(facts: Facts) -> Iterator[Finding]:
    """Finds that `python`, `pip` or the active environment is not the examined Python.

    Packages then go to one Python while code runs in another, and this report may be
    about the wrong one. It is a warning when an environment is active and mldoctor was not told to
    examine another; otherwise it is a note. A project of uv, Poetry or pixi runs its own Python, so
    there only another active environment counts. A project's own `.venv` that was not examined is a note.
    """
    python = facts.python
    if project := python.of_project:
        yield Finding(
            "note",
            "This project has its own Python environment, which was not examined.",
            remedy=Remedy(
                "If your code runs there, examine that one.",
                commands=(facts.command("mldoctor", "--python", project.path),),
            ),
        )
    in_shell = [command for command in python.commands if command.name != "project"]
    others = [command for command in in_shell if command.is_target is False]
    if python.installer.project and not any(other.name.isupper() for other in others):
        return
    if not others:
        for command in () if project else in_shell:
            if isinstance(command.is_target, Unknown):
                raise Skip(f"{command.name}: {command.is_target.reason}")
        return
    active = next((other for other in others if other.name.isupper()), None)
    names = listed("the active environment" if c is active else f"`{c.name}`" for c in others)
    if python.named or [command.name for command in others] == ["pip"]:
        remedy = Remedy(f"Install packages with `{facts.pip()}`, so that they reach this Python.")
    else:
        meant = facts.command("mldoctor", "--python", (active or others[0]).path)
        remedy = Remedy("If your code runs there, examine that one.", commands=(meant,))
    yield Finding(
        "warning" if active and not python.named else "note",
        f"In this shell, {names} {'belong' if others[1:] else 'belongs'} to another Python "
        "than the one examined.",
        tuple(f"{command.name}: {command.path}" for command in others),
        remedy,
        background=python.named,
    )


@check("python.end-of-life", scope="interpreter")
def end_of_life(facts: Facts) -> Iterator[Finding]:
    """Finds a Python that is past its end of life.

    Frameworks stop publishing builds for a Python past its end of life, so their speed-ups stop
    arriving too. That costs no time by itself, so it is a note.
    """
    minor = int(facts.python.version.split(".")[1])
    end = END_OF_LIFE.get(minor) or datetime.date(2016 + minor, 10, 31)
    if facts.date > end:
        yield Finding(
            "note",
            f"Python 3.{minor} reached its end of life in {end:%B %Y}.",
            remedy=Remedy("Move to a supported Python when your packages allow it."),
        )


@check("python.debug-build", slows="cpu", scope="interpreter")
def debug_build(facts: Facts) -> Iterator[Finding]:
    """Finds a debug build of Python.

    A build made `--with-pydebug` checks every reference count and allocation, and runs Python code
    at half the speed or less.
    """
    if facts.python.debug:
        yield Finding(
            "warning",
            "This is a debug build of Python, which runs Python code at half the speed or less.",
            ("sys.gettotalrefcount exists, as it does only in builds made --with-pydebug.",),
            Remedy("Make the environment again from an ordinary build of Python."),
            explains=("python.", *BOUND_BY_PYTHON),
        )


@check("python.unoptimised", scope="interpreter")
def unoptimised(facts: Facts) -> Iterator[Finding]:
    """Finds a Python that was built without profile-guided optimisation.

    pyenv leaves it out by default. Python code then takes 1.1 to 1.5 times as long, and work
    inside NumPy or a framework is not affected, so it is a note.
    """
    if not facts.python.debug and not known(facts.python.optimised):
        yield Finding(
            "note",
            "Python was built without --enable-optimizations, which slows pure Python code a little.",
            remedy=Remedy(
                "Use an optimised build (python.org, conda-forge, uv), or rebuild with "
                "PYTHON_CONFIGURE_OPTS='--enable-optimizations --with-lto'."
            ),
            background=True,
        )
