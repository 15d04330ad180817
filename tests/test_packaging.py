"""py-spy is required only where it has a wheel."""

import msgspec
import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager
from packaging import tags
from packaging.requirements import Requirement

from helpers import ROOT


@pytest.mark.parametrize(
    ("tag", "system", "machine", "has_wheel"),
    [
        ("manylinux_2_28_x86_64", "linux", "x86_64", True),
        ("macosx_14_0_arm64", "darwin", "arm64", True),
        ("win_amd64", "win32", "AMD64", True),
        ("musllinux_1_2_x86_64", "linux", "x86_64", False),
        ("manylinux_2_28_ppc64le", "linux", "ppc64le", False),
        ("win32", "win32", "AMD64", False),
    ],
)
def test_an_install_from_source(tag, system, machine, has_wheel, monkeypatch):
    monkeypatch.setattr(tags, "platform_tags", lambda: iter([tag]))
    lines = ProjectMetadata(str(ROOT), PluginManager()).core.dependencies
    assert needs_py_spy(lines, system, machine) == has_wheel and len(lines) > 10


def test_the_marker_alone_spares_32_bit_windows():
    lines = msgspec.toml.decode((ROOT / "pyproject.toml").read_bytes())["project"]["dependencies"]
    assert not needs_py_spy(lines, "win32", "x86")


def needs_py_spy(lines, system, machine):
    markers = {"sys_platform": system, "platform_machine": machine}
    return any(r.name == "py-spy" and r.marker.evaluate(markers) for r in map(Requirement, lines))
