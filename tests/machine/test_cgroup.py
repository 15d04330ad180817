"""Stand-ins for /proc and /sys, in the layouts that hosts and containers have."""

import pytest

from helpers import write
from mldoctor import Unknown
from mldoctor.machine.cgroup import Cgroups, throttling_between

V2 = "30 1 0:26 {} /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"
V1 = "31 1 0:27 {} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"


def cgroups(tmp_path, groups, mounts, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    return Cgroups(
        write(tmp_path, {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts, **files})
    )


def v1_quota(folder, quota):
    return {
        f"cpu,cpuacct/{folder}cpu.cfs_quota_us": quota,
        f"cpu,cpuacct/{folder}cpu.cfs_period_us": "100000",
    }


@pytest.mark.parametrize(
    ("groups", "mounts", "files", "cpus"),
    [
        (
            "0::/a/b",
            V2.format("/"),
            {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"},
            1.5,
        ),
        (
            "0::/a/b",
            V2.format("/"),
            {"a/cpu.max": "400000 100000", "a/b/cpu.max": "25000 50000"},
            0.5,
        ),
        ("0::/", V2.format("/"), {"cpu.max": "200000 100000"}, 2),
        ("0::/../../x", V2.format("/"), {"cpu.max": "200000 100000"}, 2),
        ("0::/a", V2.format("/"), {"a/cpu.max": "max 100000"}, None),
        ("0::/a", V2.format("/"), {"a/cpu.max": "garbage"}, None),
        ("3:cpu,cpuacct:/docker/x", V1.format("/docker/x"), v1_quota("", "50000"), 0.5),
        (
            "3:cpu,cpuacct:/a/b\n0::/",
            V1.format("/") + V2.format("/"),
            v1_quota("a/", "300000") | v1_quota("a/b/", "-1"),
            3,
        ),
    ],
)
def test_the_tightest_visible_quota_wins(tmp_path, groups, mounts, files, cpus):
    quota = cgroups(tmp_path, groups, mounts, files).quota()
    assert (quota and quota[0]) == cpus


def test_unreadable_is_unknown_and_not_unlimited(tmp_path):
    assert isinstance(Cgroups(tmp_path).quota(), Unknown)
    assert isinstance(cgroups(tmp_path, "0::/a", "", {}).memory(), Unknown)


def test_cached_files_do_not_count_against_the_memory_limit(tmp_path):
    files = {
        "a/memory.max": "1000",
        "a/memory.current": "900",
        "a/memory.stat": "inactive_file 500",
        "a/b/memory.max": "max",
    }
    assert cgroups(tmp_path, "0::/a/b", V2.format("/"), files).memory() == (1000, 600)


def test_version_ones_huge_number_is_no_limit(tmp_path):
    mounts = "31 1 0:27 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory"
    files = {"memory/memory.limit_in_bytes": "9223372036854771712"}
    assert cgroups(tmp_path, "4:memory:/", mounts, files).memory() is None


def test_cpuset_and_throttling(tmp_path):
    files = {
        "a/cpuset.cpus.effective": "0-2,8",
        "a/cpu.max": "1 2",
        "a/cpu.stat": "nr_periods 9\nnr_throttled 4",
    }
    groups = cgroups(tmp_path, "0::/a/b", V2.format("/"), files)
    assert (groups.cpuset(), groups.throttling()) == ((0, 1, 2, 8), (9, 4))


def test_a_parents_looser_quota_is_read_for_throttling_too(tmp_path):
    def counts(parent):
        files = {"a/cpu.max": "400000 100000", "a/b/cpu.max": "100000 100000"}
        files |= {"a/cpu.stat": parent, "a/b/cpu.stat": "nr_periods 9\nnr_throttled 0"}
        return cgroups(tmp_path, "0::/a/b", V2.format("/"), files).throttling_by_level()

    between = throttling_between(
        counts("nr_periods 9\nnr_throttled 4"), counts("nr_periods 19\nnr_throttled 12")
    )
    assert {folder.name: seen for folder, seen in between.items()} == {"a": (10, 8), "b": (0, 0)}
