"""What made an environment, and the commands that change its packages."""

import re
from collections.abc import Sequence
from typing import Literal

from .foreign import Own, Version
from .record import Record

Words = tuple[str, ...]
NEW_ENVIRONMENT = "ml-env"  # for a Python that belongs to the system
SPEC = re.compile(r"([\w.-]+)(\[[^\]]*\])?\s*(.*)", re.DOTALL)


def name_in(spec: str) -> str:
    """The normalised name in a requirement such as `Pillow>=10`."""
    match = SPEC.match(spec)
    return re.sub(r"[-_.]+", "-", match[1]).lower() if match else spec


class CondaPackage(Record, frozen=True, omit_defaults=True):
    name: str
    version: Version
    build: Version
    holds: tuple[str, ...] = ()  # Python distributions, whose names may differ from its own
    channel: Own = ""  # read for native packages and frameworks; never a private one's name


class Project(Record, frozen=True, omit_defaults=True):
    """A folder whose manager owns the environment, and undoes changes that are made by hand."""

    manager: Literal["uv", "poetry", "pixi"]
    path: str  # its folder; for pixi, its manifest
    environment: str = "default"  # pixi's
    # Each direct dependency, with the manager's options that select its group, extra or feature.
    declared: dict[str, tuple[str, ...]] = {}


class Installer(Record, frozen=True, omit_defaults=True):
    # What installs a wheel. ensurepip: pip, which is not there yet. system: nothing may.
    wheels: Literal["pip", "uv", "ensurepip", "system"] = "pip"
    conda: Literal["conda", "mamba", "micromamba"] | None = None
    conda_forge: bool = False  # its Python came from that channel
    conda_packages: tuple[CondaPackage, ...] = ()
    project: Project | None = None

    def conda_package(self, name: str) -> CondaPackage | None:
        return next((package for package in self.conda_packages if package.name == name), None)

    def holder(self, distribution: str) -> CondaPackage | None:
        """The conda package that installed a Python distribution."""
        return next(
            (package for package in self.conda_packages if distribution in package.holds), None
        )


class InstallCommands(Record, frozen=True, kw_only=True):
    """Each package is changed by the tool that put it there."""

    installer: Installer
    python: str
    prefix: str
    on_windows: bool

    def pip(self, *words: str) -> Words:
        if self.installer.wheels != "uv":
            return self.python, "-m", "pip", *words
        if not words:
            return "uv", "pip", "install", "--python", self.python
        return "uv", "pip", words[0], "--python", self.python, *(w for w in words[1:] if w != "-y")

    def with_pip(self, *words: str) -> list[Words]:
        """Runs pip, after whatever this Python needs to have a pip that may be used."""
        if self.installer.wheels == "system":
            folder = (
                f"{NEW_ENVIRONMENT}\\Scripts\\" if self.on_windows else f"{NEW_ENVIRONMENT}/bin/"
            )
            return [
                (self.python, "-m", "venv", "--system-site-packages", NEW_ENVIRONMENT),
                (f".\\{folder}activate",) if self.on_windows else (".", f"{folder}activate"),
                (f"{folder}python", "-m", "pip", *words),
            ]
        first = [(self.python, "-m", "ensurepip")] if self.installer.wheels == "ensurepip" else []
        return [*first, self.pip(*words)]

    def change(self, specs: Sequence[str], remove: Sequence[str], again: bool) -> list[Words]:
        for_conda = [found for spec in specs if (found := self._for_conda(spec, remove))]
        wheels = [spec for spec in specs if not self._for_conda(spec, remove)]
        commands = self._remove(remove)
        if for_conda:
            commands += self._install_with_conda(for_conda, again)
        if wheels:
            commands += self._install_wheels(wheels, again)
        return self._then_installed(list(dict.fromkeys(commands)))

    def _then_installed(self, commands: list[Words]) -> list[Words]:
        """pixi changes the manifest for every environment, and installs only the default one."""
        project = self.installer.project
        if not (commands and project and project.environment != "default"):
            return commands
        where = ("--manifest-path", project.path, "-e", project.environment)
        return [*commands, ("pixi", "install", *where)]

    def conda(self, specs: Sequence[str], again: bool) -> list[Words]:
        return self._then_installed(self._install_with_conda(specs, again))

    def _install_with_conda(self, specs: Sequence[str], again: bool) -> list[Words]:
        if self._manager == "pixi":
            return self._in_project("add", specs)
        if not self.installer.conda:
            return []
        channel = ("-c", "conda-forge") if self.installer.conda_forge else ()
        force = ("--force-reinstall",) if again else ()
        return [(self.installer.conda, "install", "-p", self.prefix, *channel, *force, *specs)]

    @property
    def _manager(self) -> str | None:
        return self.installer.project.manager if self.installer.project else None

    def _for_conda(self, spec: str, remove: Sequence[str]) -> str | None:
        """The same in conda's words, if conda has installed it. Conda knows no extras."""
        match, holder = SPEC.match(spec), self.installer.holder(name_in(spec))
        if not match or not holder or match[2] or name_in(spec) in remove:
            return None
        return holder.name + match[3]

    def _remove(self, names: Sequence[str]) -> list[Words]:
        installer = self.installer
        held = {name: holder.name for name in names if (holder := installer.holder(name))}
        declared = installer.project.declared if installer.project else {}
        commands, by_conda, by_pip = [], [], []
        for name in names:
            # `poetry remove` cannot take a package out of an extra.
            if held.get(name, name) in declared and not self._poetry_extras([name]):
                commands += self._in_project("remove", [held.get(name, name)], name not in held)
            elif name in held:
                by_conda.append(held[name])
            else:
                by_pip.append(name)
        if by_conda and installer.conda:
            commands.append((installer.conda, "remove", "-p", self.prefix, *by_conda))
        if by_pip and installer.wheels != "system":
            commands += self.with_pip("uninstall", "-y", *by_pip)
        return commands

    def _install_wheels(self, specs: Sequence[str], again: bool) -> list[Words]:
        names = [name_in(spec) for spec in specs] if again else []
        fresh = [f"--{action}-package={n}" for n in names for action in ("upgrade", "reinstall")]
        only_wheels = [f"--only-binary={name}" for name in names]
        if self._manager == "uv":
            built = [f"--no-build-package={name}" for name in names]
            return self._in_project("add", specs, options=(*fresh, *built))
        if self._manager:
            # These install nothing that the lock file already has, unless its files are gone.
            gone = self.with_pip("uninstall", "-y", *names) if names else []
            commands = [*gone, *self._in_project("add", specs, is_wheel=True)]
            project, extras = self.installer.project, self._poetry_extras(specs)
            # `poetry add` installs no extra, and skips a package that the project already lists.
            if project and project.manager == "poetry" and (gone or extras):
                commands.append(("poetry", "-C", project.path, "install", *extras))
            return commands
        if again and self.installer.wheels != "uv":
            fresh = ["--upgrade", "--force-reinstall"]
        return self.with_pip("install", *fresh, *only_wheels, *specs)

    def _poetry_extras(self, specs: Sequence[str]) -> list[str]:
        """The options of `poetry install` for the extras that declare these packages."""
        project = self.installer.project
        declared = project.declared if project and project.manager == "poetry" else {}
        words = {word for spec in specs for word in declared.get(name_in(spec), ())}
        return sorted(w.replace("--optional=", "--extras=") for w in words if "--optional=" in w)

    def _in_project(
        self, action: str, specs: Sequence[str], is_wheel: bool = False, options: Words = ()
    ) -> list[Words]:
        project = self.installer.project
        assert project
        start = {
            "uv": ("uv", action, "--project", project.path),
            "poetry": ("poetry", "-C", project.path, action),
            "pixi": ("pixi", action, "--manifest-path", project.path),
        }[project.manager]
        is_pixi = project.manager == "pixi"
        groups: dict[Words, list[str]] = {}
        for spec in specs:
            groups.setdefault(project.declared.get(name_in(spec), ()), []).append(spec)
        kind = ("--pypi",) if is_pixi and is_wheel else ()
        return [(*start, *kind, *group, *options, *some) for group, some in groups.items()]
