"""Stand-ins for hardware and systems that a test machine may lack."""

import os
from types import SimpleNamespace

import pytest

from helpers import write
from mldoctor import Unknown
from mldoctor.gather.reference import Reference
from mldoctor.gather.studies import has_hardware_for
from mldoctor.machine import cpu, power, storage
from mldoctor.machine.emulation import emulator
from mldoctor.machine.load import LoadCounters, between
from mldoctor.model.machine import Cpu, Limits, Volume
from mldoctor.testing import make_facts

CPUS = "sys/devices/system/cpu"


def test_unknown_is_neither_true_nor_false():
    with pytest.raises(TypeError, match="hidden"):
        bool(Unknown("hidden"))


def test_an_amd_cpu_with_two_threads_a_core(tmp_path):
    text = "vendor_id : AuthenticAMD\nmodel name : AMD  EPYC\ncpu MHz : 2600.1\n"
    text += "flags : smep avx2 fma avx avx512f avx512vl"
    siblings = {
        f"{CPUS}/cpu{n}/topology/thread_siblings_list": f"{n % 2},{n % 2 + 2}" for n in range(4)
    }
    found = cpu.describe_cpu(
        dict, write(tmp_path, {"proc/cpuinfo": text, f"{CPUS}/online": "0-3", **siblings})
    )
    assert (found.vendor, found.model, found.physical_cores, found.clock_mhz) == (
        "amd",
        "AMD EPYC",
        2,
        2600,
    )
    assert (found.instructions, found.vector_bits) == (
        ("avx", "avx2", "avx512f", "avx512vl", "fma"),
        512,
    )


def test_what_py_cpuinfo_cannot_see_is_not_called_absent(tmp_path, monkeypatch):
    monkeypatch.setattr(cpu, "sysctl", lambda name: None)
    found = cpu.describe_cpu(lambda: {"flags": ["avx2", "avx512vnni"]}, tmp_path)
    facts = make_facts(machine={"cpu": found})
    assert [has_hardware_for(facts, "CPU", each) for each in ("int8", "bfloat16")] == [True, None]
    assert has_hardware_for(make_facts(), "CPU", "bfloat16") is False


def test_an_arm_cpu_with_slow_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(cpu, "sysctl", lambda name: None)
    text = "Features : fp asimd sve\nCPU implementer : 0x41\nCPU part : 0xd40"
    sizes = {f"{CPUS}/cpu{n}/cpu_capacity": "1024" if n else "400" for n in range(3)}
    found = cpu.describe_cpu(
        dict, write(tmp_path, {"proc/cpuinfo": text, f"{CPUS}/online": "0-2", **sizes})
    )
    assert (found.vendor, found.instructions, found.performance_cores) == (
        "arm",
        ("asimd", "sve"),
        2,
    )


def test_a_cpu_that_nothing_describes_is_unknown_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(cpu, "sysctl", lambda name: None)
    assert cpu.describe_cpu(lambda: {"error": "it hung"}, tmp_path).instructions == Unknown(
        "it hung"
    )


@pytest.mark.parametrize(
    ("limits", "busy_s", "own_s", "steal_s", "spoilers"),
    [
        (Limits(2, 2), 1.9, 1.8, 0, ()),
        (Limits(2, 2), 2.0, 1.0, 0, ("processes",)),
        (Limits(64, 64), 3.0, 1.0, 0, ()),
        (Limits(64, 64, quota_cpus=4), 40, 1.0, 0, ()),
        (Limits(2, 2), 1.0, 1.0, 0.8, ("steal",)),
    ],
)
def test_only_a_real_loss_spoils_timings(limits, busy_s, own_s, steal_s, spoilers):
    start, end = (
        LoadCounters(time_s=0, busy_s=0, own_s=0, steal_s=0, swapped_bytes=0, memory_stall_s=0),
        LoadCounters(
            time_s=1, busy_s=busy_s, own_s=own_s, steal_s=steal_s, swapped_bytes=0, memory_stall_s=0
        ),
    )
    assert between(start, end, limits).spoilers == spoilers


@pytest.mark.parametrize("short", [True, False])
def test_swapping_counts_only_where_our_own_memory_is_short(short):
    start, end = (
        LoadCounters(
            time_s=0,
            busy_s=0,
            own_s=0,
            steal_s=0,
            swapped_bytes=0,
            memory_stall_s=0,
            memory_is_short=short,
        ),
        LoadCounters(
            time_s=1,
            busy_s=0,
            own_s=0,
            steal_s=0,
            swapped_bytes=10**8,
            memory_stall_s=0,
            memory_is_short=short,
        ),
    )
    assert between(start, end, Limits(2, 2)).spoilers == ("memory",) * short


def test_linux_clock_cap_and_heat(tmp_path):
    heat = f"{CPUS}/cpu0/thermal_throttle/package_throttle_total_time_ms"
    clocks = {"scaling_max_freq": "1000", "cpuinfo_max_freq": "5000", "base_frequency": "2000"}
    meter = power.PowerMeter(
        0,
        write(tmp_path, {heat: "5", **{f"{CPUS}/cpu0/cpufreq/{k}": v for k, v in clocks.items()}}),
    )
    write(tmp_path, {heat: "900000"})
    state = meter.describe("linux")
    assert (state.clock_cap_share, state.thermal_throttle_share) == (0.5, 1)


MOUSE = {"hidpp_battery_0": {"type": "Battery", "scope": "Device", "status": "Discharging"}}
DRAINING = {"BAT0": {"type": "Battery", "status": "Discharging"}}


@pytest.mark.parametrize(
    ("supplies", "on_battery"),
    [
        (MOUSE, False),
        ({**MOUSE, "BAT0": {"type": "Battery", "status": "Full"}}, False),
        ({**DRAINING, "ADP1": {"type": "Mains", "online": "1"}}, False),
        ({**DRAINING, "ucsi": {"type": "USB", "scope": "System", "online": "1"}}, False),
        ({**DRAINING, **MOUSE, "AC": {"type": "Mains", "online": "0"}}, True),
        ({**DRAINING, "pen": {"type": "USB", "scope": "Device", "online": "1"}}, True),
        (
            {
                "CMB0": {"type": "Battery", "status": "Unknown"},
                "AC": {"type": "Mains", "online": "0"},
            },
            True,
        ),
        ({}, Unknown("the battery cannot be read")),
    ],
)
def test_only_the_machines_own_battery_counts(tmp_path, supplies, on_battery):
    for name, files in supplies.items():
        write(tmp_path / "sys/class/power_supply" / name, files)
    assert power.PowerMeter(0, tmp_path).describe("linux").on_battery == on_battery


@pytest.mark.parametrize(
    ("system", "printed", "mode"),
    [
        ("darwin", " lowpowermode         1", "Low Power Mode"),
        ("darwin", " powermode  2", None),
        (
            "win32",
            f"ActivePowerScheme    REG_SZ    {power.WINDOWS_SAVER.upper()}",
            "the Power saver plan",
        ),
        ("win32", "ActivePowerScheme    REG_SZ    381b4222-f694-41f0-9685-ff5bb260df2e", None),
    ],
)
def test_power_plans(system, printed, mode):
    assert power.PowerMeter(0).describe(system, lambda *command: printed).saving_mode == mode


@pytest.mark.parametrize(
    ("path", "release", "kind"),
    [
        ("/mnt/c/data", "5.15-microsoft-standard-WSL2", "windows-drive"),
        ("/mnt/c/data", "6.8", "local"),
        ("/home/x", "6.8", "network"),
        ("/homework", "6.8", "local"),
    ],
)
def test_the_longest_mount_decides(path, release, kind):
    table = [("/", "ext4"), ("/home", "autofs"), ("/home", "nfs4"), ("/mnt/c", "9p")]
    mounts = [
        SimpleNamespace(mountpoint=point, fstype=fs, opts="rw", device="") for point, fs in table
    ]
    assert storage.classify(Volume("data", path), path, mounts, release).kind == kind


def test_an_x86_python_on_an_arm_cpu_is_emulated():
    arm = Cpu(instructions=("asimd",))
    assert emulator(os.getpid(), "x86_64", arm) == "an emulator"
    assert emulator(os.getpid(), "aarch64", arm) is None


@pytest.mark.parametrize(("core", "peak"), [("Neoverse N2", 40), ("Neoverse V2", 80)])
def test_an_arm_cores_peak_counts_its_vector_units(core, peak):
    cpu = {"instructions": ["asimd", "sve"], "microarchitecture": core, "clock_mhz": 2500}
    assert Reference.of(make_facts(machine={"cpu": cpu}).machine, ()).peaks[1] == peak
