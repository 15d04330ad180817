"""What the system says of itself, its CPU and its build tools."""

import os
import platform
import sys

import pytest

from helpers import write
from mldoctor import Unknown
from mldoctor.machine.cpu import describe_cpu
from mldoctor.machine.system import describe_system
from mldoctor.machine.toolchain import find_tools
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


CLOCKS = "sys/devices/system/clocksource/clocksource0/available_clocksource"
GUEST, METAL = {"proc/cpuinfo": "flags : avx hypervisor"}, {"proc/cpuinfo": "flags : avx"}


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({**GUEST, CLOCKS: "tsc kvm-clock"}, "KVM"),
        ({**GUEST, CLOCKS: "hyperv_clocksource_tsc_page acpi_pm"}, "Hyper-V"),
        ({**GUEST, "sys/class/dmi/id/sys_vendor": "VMware, Inc."}, "VMware"),
        ({**GUEST, "proc/sys/kernel/osrelease": "6.6.87-microsoft-standard-WSL2"}, "WSL"),
        ({**GUEST, "sys/class/dmi/id/sys_vendor": "A private name"}, "unknown hypervisor"),
        ({**METAL, CLOCKS: "tsc hpet", "sys/class/dmi/id/product_name": "Xenon 9"}, None),
        ({"proc/cpuinfo": "Features : asimd"}, Unknown("the system does not say")),
    ],
)
def test_the_hypervisor(tmp_path, files, name):
    assert describe_system(write(tmp_path, files)).hypervisor == name


@pytest.mark.parametrize(
    ("vendor", "numbers", "name"),
    [
        ("GenuineIntel", (6, 85, 4), "Skylake"),
        ("GenuineIntel", (6, 85, 7), "Cascade Lake"),
        ("GenuineIntel", (6, 143, 8), "Sapphire Rapids"),
        ("AuthenticAMD", (23, 49, 0), "Zen 2"),
        ("AuthenticAMD", (25, 17, 1), "Zen 4"),
        ("AuthenticAMD", (99, 1, 1), None),
    ],
)
def test_the_cpus_numbers_and_microarchitecture(tmp_path, vendor, numbers, name):
    text = "vendor_id : {}\ncpu family : {}\nmodel : {}\nstepping : {}".format(vendor, *numbers)
    cache = "sys/devices/system/cpu/cpu0/cache/index2"
    files = {"proc/cpuinfo": text, f"{cache}/level": "2", f"{cache}/size": "1024K"}
    cpu = describe_cpu(dict, write(tmp_path, files))
    assert (cpu.family, cpu.model_number, cpu.stepping) == numbers
    assert (cpu.microarchitecture, cpu.cache_bytes) == (name, {2: 1 << 20})


def test_an_arm_cpu_is_known_by_its_part(tmp_path):
    write(
        tmp_path, {"proc/cpuinfo": "CPU implementer : 0x41\nCPU part : 0xd4f\nstepping : unknown"}
    )
    assert describe_cpu(dict, tmp_path).microarchitecture == "Neoverse V2"


def test_tools_have_the_versions_that_their_files_give(tmp_path):
    programs = ("usr/bin/gcc-13", "usr/bin/clang", "usr/bin/cmake", "cuda/bin/nvcc")
    cudnn = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 10\n#define CUDNN_PATCHLEVEL 2"
    files = {
        "usr/lib/gcc/x86_64-linux-gnu/12/cc1": "",
        "usr/lib/clang/17/a": "",
        "usr/lib/clang/18/a": "",
        "usr/share/cmake-3.28/a": "",
        "usr/include/x86_64-linux-gnu/cudnn_version.h": cudnn,
        "usr/local/cuda/include/cuda_runtime_api.h": "#define CUDART_VERSION  11080",
        "cuda/include/cuda_runtime_api.h": "#define CUDART_VERSION  12040",
        "opt/rocm/.info/version": "6.2.1-112",
    }
    write(tmp_path, files | dict.fromkeys(programs, ""))
    for program in programs:
        (tmp_path / program).chmod(0o755)
    (tmp_path / "usr/bin/gcc").symlink_to("gcc-13")

    def versions(**variables):
        return {tool.name: tool.version for tool in find_tools(variables, tmp_path)}

    path = f"{tmp_path}/usr/bin:{tmp_path}/cuda/bin"
    assert versions(PATH=path) == {
        "gcc": "13",
        "clang": None,
        "cmake": "3.28",
        "CUDA toolkit": "12.4",
        "cuDNN": "9.10.2",
        "ROCm": "6.2.1",
    }
    assert versions(PATH="")["CUDA toolkit"] == "11.8"
    assert "CUDA toolkit" not in versions(PATH=path, CUDA_HOME=str(tmp_path / "missing"))
