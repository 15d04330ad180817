"""What the operating system says of itself."""

import os
import platform
import sys

import pytest

from helpers import write
from mldoctor import Unknown
from mldoctor.machine.system import describe_system
from mldoctor.model.machine import CLibrary

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_glibc_has_its_version():
    assert describe_system().libc == CLibrary("glibc", platform.libc_ver()[1])


def test_musl_is_known_by_its_loader(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "confstr", lambda name: None)
    assert isinstance(describe_system(tmp_path).libc, Unknown)
    write(tmp_path, {"proc/self/maps": "7f00-7f14 r--p 0 08:01 42 /lib/ld-musl-x86_64.so.1"})
    assert describe_system(tmp_path).libc == CLibrary("musl")
