"""What slows the start of every script."""

import os
from collections.abc import Iterator

from mldoctor import Experiment, Facts, Finding, Remedy, Skip, check

from ..common import LIBRARIES, listed

NO_WRITING = "PYTHONDONTWRITEBYTECODE"
STANDARD_LIBRARY = ""
SHOWN = 4
COSTLY_HOOK_S = 0.5


@check("python.bytecode", scope="interpreter")
def bytecode(facts: Facts) -> Iterator[Finding]:
    """Finds frameworks that Python must compile again at every start.

    uv does not compile what it installs. With PYTHONDONTWRITEBYTECODE, or in a read-only image,
    Python then compiles the same source again at every start. The trial imports one library in new
    processes, as is and with bytecode in a temporary folder.
    """
    values = facts.probe("python").values
    is_forbidden = facts.variables.get(NO_WRITING, "") not in ("", "0")
    stuck = {
        name: state
        for name, state in values.get("without_bytecode", {}).items()
        if is_forbidden or not state["writable"]
    }
    packages = {
        (library.probe.module or " ").partition(".")[0]: library for library in LIBRARIES.values()
    }
    frameworks = [library for name, library in packages.items() if name in stuck]
    frameworks = [library for library in frameworks if library.probe.module in facts.python.modules]
    if not frameworks:
        return
    titles = [library.title for library in frameworks]
    if titles[SHOWN:]:
        titles[SHOWN - 1 :] = [f"{len(titles) - SHOWN + 1} more libraries"]
    names = [name for name in stuck if name in packages or name == STANDARD_LIBRARY]
    folders = sorted({stuck[name]["folder"] for name in names})
    is_read_only = not all(stuck[name]["writable"] for name in names)
    why = "their folder is read-only" if is_read_only else f"{NO_WRITING} is set"
    text = "Compile the packages once" + (
        ", where the image or environment is built." if is_read_only else "."
    )
    if facts.python.installer.wheels == "uv":
        text += " With UV_COMPILE_BYTECODE=1, uv does that on each install."
    command = facts.command(facts.python.executable, "-m", "compileall", "-qq", "-j0", *folders)
    can_try = values.get("import_to_try") in stuck
    yield Finding(
        "warning",
        f"Python compiles {listed(titles)} again at every start, which makes imports slow.",
        (f"They have no bytecode, and Python cannot save any because {why}.",),
        Remedy(text, commands=(command,)),
        Experiment(("python.start", "python.start-compiled"), method="rewrite")
        if can_try
        else None,
    )


@check("python.start-up-hooks", scope="interpreter")
def hooks(facts: Facts) -> Iterator[Finding]:
    """Finds a .pth file, sitecustomize or usercustomize that delays the start of Python.

    Each is timed in a new process. They run before every script, and again in every worker that is
    started by spawn. Half a second is a warning, and a tenth of a second is a note.
    """
    slow = facts.probe("python").values.get("slow_hooks", {})
    if slow.get("type") == "unknown":
        raise Skip(slow["reason"])
    for path, seconds in sorted(slow.items(), key=lambda pair: -pair[1]):
        name = os.path.basename(path)
        yield Finding(
            "warning" if seconds >= COSTLY_HOOK_S else "note",
            f"{name} adds {seconds:.1f} s to every start of this Python.",
            (f"It is {path}.",),
            Remedy("Uninstall the package that added it, or move its slow work out of start-up."),
            subject=name,
        )
