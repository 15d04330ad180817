import contextlib

import pytest

from helpers import found, library, measurement, only
from mldoctor import Skip
from mldoctor.registry import Registry
from mldoctor_checks.system import machine, speed, storage


def load(**fields):
    return {
        "load": {"type": "Load", "other_cpus": 0, "steal_share": 0, "swap_bytes_per_s": 0, **fields}
    }


def test_a_healthy_machine_has_no_finding_at_all():
    healthy = {"machine": load(), "probes": {"python": {}, "numpy": library(kernel="Haswell")}}
    for check in Registry.installed().checks.values():
        with contextlib.suppress(Skip):
            assert found(check, **healthy) == [], check.id


def test_the_busy_process_is_named():
    busy = load(
        other_cpus=4, spoilers=["processes"], processes=[{"pid": 7, "name": "ffmpeg", "cpus": 4}]
    )
    assert "ffmpeg (pid 7)" in only(machine.busy, machine=busy).summary


def test_steal_and_swapping():
    assert "40%" in only(machine.steal, machine=load(steal_share=0.4, spoilers=["steal"])).summary
    swapping = load(swap_bytes_per_s=9e7, spoilers=["memory"])
    assert only(machine.memory_pressure, machine=swapping).evidence == (
        "90 MB/s came back from swap.",
    )


@pytest.mark.parametrize(
    ("check", "changes", "severity"),
    [
        (machine.cpu_quota, {"limits": {"quota_cpus": 0.5}}, "warning"),
        (machine.cpu_quota, {"limits": {"quota_cpus": 2.0}}, "note"),
        (machine.cpu_quota, {"limits": {"quota_cpus": 16.0}}, None),
        (machine.memory_limit, {"memory": {"limit_bytes": 1 << 30}}, "note"),
        (machine.cpuset, {"limits": {"cpuset": [0, 1]}}, "note"),
        (machine.huge_pages, {"memory": {"huge_pages": "never"}}, "note"),
        (machine.shared_memory, {"memory": {"shared_bytes": 64 << 20}}, "note"),
        (machine.power, {"power": {"governor": "powersave", "driver": "intel_pstate"}}, None),
        (machine.power, {"power": {"governor": "powersave", "driver": "amd-pstate-epp"}}, None),
        (machine.power, {"power": {"governor": "powersave", "driver": "intel_cpufreq"}}, "warning"),
        (machine.power, {"power": {"governor": "performance", "clock_cap_share": 0.3}}, "warning"),
        (machine.power, {"power": {"saving_mode": "Low Power Mode"}}, "warning"),
        (machine.power, {"power": {"on_battery": True}}, "note"),
        (machine.thermal, {"power": {"thermal_throttle_share": 0.02}}, None),
        (machine.thermal, {"power": {"thermal_throttle_share": 0.5}}, "warning"),
    ],
)
def test_limits_and_power(check, changes, severity):
    assert [each.severity for each in found(check, machine=changes)] == [severity] * bool(severity)


@pytest.mark.parametrize("check", [machine.power, machine.thermal, machine.busy, machine.steal])
def test_what_was_not_seen_is_not_passed(check):
    with pytest.raises(Skip):
        found(check)


def test_emulation():
    assert "Rosetta" in only(machine.emulation, python={"emulator": "Rosetta"}).summary


@pytest.mark.parametrize(
    ("kind", "open_s", "bytes_per_s", "severity"),
    [
        ("local", 0.0002, 1e9, None),
        ("local", 0.012, None, "warning"),
        ("local", 0.001, 1e7, "warning"),
        ("network", 0.001, 5e8, "note"),
        ("network", 0.03, 5e8, "warning"),
        ("windows-drive", 0.002, 2e8, "warning"),
    ],
)
def test_storage_is_judged_by_how_it_reads(kind, open_s, bytes_per_s, severity):
    read = {"type": "ReadTest", "files": 9, "bytes": 9, "seconds": 1, "uncached": True}
    read |= {"open_s": open_s, "bytes_per_s": bytes_per_s}
    volumes = [{"role": "data", "path": "/d", "kind": kind, "read": read}]
    findings = found(storage.data, machine={"volumes": volumes})
    assert [each.severity for each in findings] == [severity] * bool(severity)


def test_only_a_benchmark_far_below_expectation_is_a_symptom():
    assert not found(
        speed.unexplained, benchmarks=[measurement("python.loop", 3, expected=10, unit="M/s")]
    )
    finding = only(
        speed.unexplained, benchmarks=[measurement("python.loop", 0.9, expected=10, unit="M/s")]
    )
    assert (finding.severity, finding.symptom_of) == ("warning", "python.loop")


def test_poor_scaling_on_a_large_machine_is_no_alarm():
    product = measurement(
        "numpy.matmul-float32", 900, expected=6400, basis="measured peak", scaling={1: 90, 64: 900}
    )
    peak = measurement("cpu.peak", 9600, scaling={1: 150, 64: 9600})
    assert not found(speed.unexplained, benchmarks=[peak, product])


def test_nothing_is_drawn_from_timings_on_a_busy_machine():
    with pytest.raises(Skip, match="busy"):
        found(
            speed.unexplained,
            benchmarks=[measurement("python.loop", 1, expected=10)],
            untimed="busy",
        )
