"""The CPU, and how much of it this process may use."""

import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import psutil

from ..errors import ignoring
from ..model.machine import Cpu, Limits
from ..model.record import Unknown
from .cgroup import Cgroups
from .files import read, read_cpus, read_int
from .microarchitectures import microarchitecture
from .system import sysctl

VECTOR = re.compile(
    r"(s?sse|avx|amx|fma|f16c|asimd|neon|sve|sme(?!p)|bf16|i8mm|fphp|vsx|altivec)\w*"
)
VENDORS = {"GenuineIntel": "intel", "AuthenticAMD": "amd", "0x41": "arm", "0x61": "apple"}
APPLE_FEATURES = {
    "FEAT_FP16": "asimdhp",
    "FEAT_BF16": "bf16",
    "FEAT_I8MM": "i8mm",
    "FEAT_DotProd": "asimddp",
    "FEAT_SME": "sme",
}
SPELLINGS = {"avx512vnni": "avx512_vnni"}  # py-cpuinfo's, and Linux's
BEYOND_CPUINFO = (
    "amx",
    "amx_bf16",
    "amx_fp16",
    "amx_int8",
    "amx_tile",
    "avx512_bf16",
    "avx512_fp16",
    "avx_vnni",
)
WINDOWS_GROUP_CPUS = 64  # an affinity there covers one such group


def describe_cpu(ask_cpuinfo: Callable[[], dict[str, Any]], root: Path = Path("/")) -> Cpu:
    """`ask_cpuinfo` runs py-cpuinfo, which takes a second, where the system has no quicker way."""
    identity = _from_proc(root) or _from_apple() or {**ask_cpuinfo(), "unread": BEYOND_CPUINFO}
    missing = Unknown(identity.get("error", "the system does not say"))
    cpus = root / "sys/devices/system/cpu"
    top_khz = read_int(cpus / "cpu0/cpufreq/cpuinfo_max_freq")
    clock_mhz = top_khz / 1e3 if top_khz else identity.get("hz_advertised", [0])[0] / 1e6
    vendor = VENDORS.get(identity.get("vendor_id_raw", ""), identity.get("vendor_id_raw"))
    family, model, stepping = (_number(identity.get(k)) for k in ("family", "model", "stepping"))
    flags = {SPELLINGS.get(flag, flag).replace(".", "_") for flag in identity.get("flags", [])}
    return Cpu(
        model=" ".join(identity.get("brand_raw", "").split()) or missing,
        vendor=vendor or missing,
        instructions=tuple(sorted(filter(VECTOR.fullmatch, flags))) if flags else missing,
        physical_cores=_cores(read_cpus(cpus / "online"), root) or _count(False) or missing,
        logical_cores=_count(True) or missing,
        performance_cores=_performance_cores(root),
        numa_nodes=len(read_cpus(root / "sys/devices/system/node/online")) or missing,
        clock_mhz=clock_mhz or missing,
        unread_instructions=identity.get("unread", ()) if "avx2" in flags else (),
        family=family,
        model_number=model,
        stepping=stepping,
        microarchitecture=microarchitecture(vendor or "", family, model, stepping),
        cache_bytes=_caches(cpus / "cpu0/cache"),
    )


def describe_limits(
    cgroups: Cgroups, root: Path = Path("/"), pid: int | None = None, allowed: tuple[int, ...] = ()
) -> Limits:
    """`allowed` stands in for the process's own affinity."""
    affinity = allowed or _affinity(pid)
    logical = _count(True) or 1
    if sys.platform != "linux":
        cpus = logical if isinstance(affinity, Unknown) else len(affinity)
        cores = max(1, cpus * (_count(False) or logical) // logical)
        return Limits(cpus, cores, affinity, tuple(range(logical)), None)
    folder = root / "sys/devices/system/cpu"
    # Isolated CPUs are outside every process's affinity on purpose.
    isolated = set(read_cpus(folder / "isolated"))
    cpuset = tuple(c for c in cgroups.cpuset() or read_cpus(folder / "online") if c not in isolated)
    allowed = (cpuset or tuple(range(logical))) if isinstance(affinity, Unknown) else affinity
    quota = cgroups.quota()
    return Limits(
        cpus=len(allowed),
        cores=_cores(allowed, root) or len(allowed),
        affinity=affinity,
        cpuset=cpuset or Unknown("the list of CPUs cannot be read"),
        quota_cpus=quota[0] if isinstance(quota, tuple) else quota,
        quota_period_s=quota[1] if isinstance(quota, tuple) else 0.1,
    )


def _number(value: object) -> int | None:
    """Read a decimal or hexadecimal number. Some systems give a word in its place."""
    with ignoring(ValueError):
        return int(str(value), 0)
    return None


def _caches(folder: Path) -> dict[int, int]:
    sizes = {}
    for index in range(2, 5):  # the first two are for level 1
        level = read_int(folder / f"index{index}/level")
        kib = _number((read(folder / f"index{index}/size") or "").removesuffix("K"))
        if level and kib:
            sizes[level] = kib << 10
    return sizes


def _affinity(pid: int | None) -> tuple[int, ...] | Unknown:
    beyond_a_group = sys.platform == "win32" and (_count(True) or 0) > WINDOWS_GROUP_CPUS
    if sys.platform != "darwin" and not beyond_a_group:
        try:
            return tuple(sorted(psutil.Process(pid).cpu_affinity()))
        except (AttributeError, psutil.Error, OSError):
            pass
    return Unknown("this system does not give a CPU affinity")


def _count(logical: bool) -> int | None:
    try:
        return psutil.cpu_count(logical)
    except OSError:
        return os.cpu_count() if logical else None


def _cores(cpus: Iterable[int], root: Path) -> int | None:
    folder = root / "sys/devices/system/cpu"
    siblings = {read(folder / f"cpu{cpu}/topology/thread_siblings_list") for cpu in cpus}
    return None if None in siblings else len(siblings)


def _performance_cores(root: Path) -> int | None:
    if (sysctl("hw.nperflevels") or "1") != "1":
        return int(sysctl("hw.perflevel0.physicalcpu") or 0) or None
    if read_cpus(root / "sys/devices/cpu_atom/cpus"):
        return _cores(read_cpus(root / "sys/devices/cpu_core/cpus"), root)
    folder = root / "sys/devices/system/cpu"
    capacities = [read_int(folder / f"cpu{n}/cpu_capacity") for n in read_cpus(folder / "online")]
    top = max(filter(None, capacities), default=0)
    fast = [capacity for capacity in capacities if (capacity or top) >= 0.7 * top]
    return len(fast) if len(fast) < len(capacities) else None


def _from_proc(root: Path) -> dict[str, Any] | None:
    """The same keys as py-cpuinfo's."""
    text = read(root / "proc/cpuinfo")
    if not text:
        return None
    rows = (line.partition(":") for line in text.split("\n\n")[0].splitlines())
    fields = {key.strip(): value.strip() for key, _, value in rows}
    part = f"Arm CPU, part {fields['CPU part']}" if "CPU part" in fields else ""
    clock = re.match(r"\d+", fields.get("cpu MHz", ""))
    return {
        "brand_raw": fields.get("model name") or fields.get("cpu") or part,
        "vendor_id_raw": fields.get("vendor_id") or fields.get("CPU implementer"),
        "flags": (fields.get("flags") or fields.get("Features", "")).split(),
        "family": fields.get("cpu family"),
        "model": fields.get("CPU part") or fields.get("model"),
        "stepping": fields.get("stepping"),
        "hz_advertised": [int(clock.group()) * 1e6 if clock else 0],
    }


def _from_apple() -> dict[str, Any] | None:
    """py-cpuinfo misses Apple silicon's features, and can hang under Rosetta."""
    if sysctl("hw.optional.arm64") != "1":
        return None
    flags = [
        flag for key, flag in APPLE_FEATURES.items() if sysctl(f"hw.optional.arm.{key}") == "1"
    ]
    return {
        "brand_raw": sysctl("machdep.cpu.brand_string") or "Apple silicon",
        "vendor_id_raw": "apple",
        "flags": ["asimd", *flags],
    }
