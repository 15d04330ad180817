"""What a --require may have meant, when it names a package that is not installed."""

from packaging.utils import canonicalize_name

from ..libraries.installed import installed_libraries
from ..model.facts import Facts
from ..packages.need import Need
from .outcome import Extra
from .specs import COUNTS, EXAMPLES, SYNONYMS, VERSIONS

PROGRAMS = ("ffmpeg", "ffprobe", "gcc", "git", "git-lfs", "mpirun", "nvcc", "nvidia-smi")


def is_missing_package(need: Need, facts: Facts) -> bool:
    """Whether the user typed the name of a package that is not installed."""
    is_typed = need.kind == "package" and bool(need.name)
    return is_typed and facts.version(canonicalize_name(need.name)) is None


def suggestion(need: Need, facts: Facts, extra: Extra) -> str | None:
    if not (need.package and is_missing_package(need, facts)):
        return None
    wanted = need.package.requirement
    if keyword := SYNONYMS.get(need.name):
        takes_it = wanted.specifier and keyword in (*COUNTS, *VERSIONS)
        return f"{keyword}{wanted.specifier}" if takes_it else EXAMPLES[keyword]
    if need.name in PROGRAMS:
        return f"program={need.name}"
    for library in installed_libraries().values():
        probe = library.probe
        names = (library.name, probe.title, (probe.module or "").partition(".")[0])
        is_named = need.name in {canonicalize_name(name) for name in names}
        installed = [name for name in probe.distributions if facts.version(name)]
        if is_named and probe.distributions and need.name not in probe.distributions:
            return f"{(installed or probe.distributions)[0]}{wanted.specifier}"
    return f"import={wanted.name}" if wanted.name in extra.modules else None
