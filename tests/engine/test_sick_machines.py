"""Whatever is wrong with the machine, the result is a report or one line."""

import itertools
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from helpers import (
    KEEP,
    MLDOCTOR,
    NEVER_BUSY,
    TAKING_TURNS,
    finding,
    report,
    run,
    status,
    until,
    write,
)
from mldoctor.machine.cgroup import Cgroups

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]


def after(line, *words, doctor=MLDOCTOR, **options):
    """mldoctor, started by a shell that first runs a line."""
    command = ["sh", "-c", f'{line}; exec "$@"', "-", *doctor, *map(str, words), *KEEP]
    return subprocess.run(command, capture_output=True, timeout=400, **options)


def test_a_variable_that_stops_numpy_is_named():
    variables = {"NPY_DISABLE_CPU_FEATURES": "A", "NPY_ENABLE_CPU_FEATURES": "B", "INNOCENT": "1"}
    found = finding(report("--quick", variables=variables), "python.broken-import")
    (culprit,) = found["remedy"]["unset"]
    assert culprit.startswith("NPY_") and f"{culprit}={variables[culprit]}" in found["summary"]


def test_a_variable_that_crashes_a_framework_is_named_without_its_value(bare):
    hook = "lambda event, what: event == 'import' and what[0].startswith('numpy') and os.abort()"
    files = {
        "sitecustomize.py": f"import os, sys\nif 'SITE_MODE' in os.environ: sys.addaudithook({hook})",
        "numpy.pth": sysconfig.get_path("platlib"),
    }
    write(bare.site, files)
    data = report("--quick", "--python", bare.folder, variables={"SITE_MODE": "zqx"})
    assert finding(data, "python.broken-import")["remedy"]["unset"] == ["SITE_MODE"]
    assert "zqx" not in json.dumps(data)


def test_a_variable_that_stops_the_target_is_named(bare, tmp_path):
    command = [sys.executable, "-E", "-m", "mldoctor", "--python", bare.folder, *KEEP]
    done = subprocess.run(
        command, env={**os.environ, "PYTHONHOME": str(tmp_path)}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)
    assert "does not start with PYTHONHOME set" in done.stderr


def test_damaged_metadata(bare):
    write(
        bare.site, {"torch-.dist-info/RECORD": "", "a.egg-info": "\0", "-.dist-info/METADATA/x": ""}
    )
    (bare.site / "numpy-x.y.dist-info").mkdir()
    (bare.site / "numpy-x.y.dist-info/METADATA").write_bytes(b"Version: \xff\nRequires-Dist: ((\n")
    (bare.site / "jax-1.dist-info").symlink_to("nowhere")
    data = report("--quick", "--python", bare.folder)
    assert "failed" not in {each["status"] for each in data["checks"]}
    assert [package["name"] for package in data["facts"]["python"]["packages"]] == ["a", "numpy"]


def test_a_dangling_link(tmp_path):
    (tmp_path / "python").symlink_to("gone")
    done = run("--python", tmp_path / "python")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "gone" in done.stderr


@pytest.mark.parametrize(
    "line",
    [
        'rmdir "$PWD"',
        "unset HOME; export TMPDIR=/nowhere",
        "export LC_ALL=C PYTHONCOERCECLOCALE=0 PYTHONUTF8=0",
        "export PYTHONIOENCODING=cp437",
        "exec <&- 2>&-",
        "ulimit -f 0",
    ],
)
def test_there_is_still_a_report(line, bare, tmp_path):
    (here := tmp_path / "here").mkdir()
    done = after(line, "--quick", "--python", bare.folder, cwd=here)
    assert (done.returncode, done.stderr) == (0, b"")
    assert re.search(rb"\d\d passed", done.stdout) and b"failed" not in done.stdout


def test_a_closed_stdout_is_no_fault(tmp_path):
    done = after("exec >&-", "--quick", "-o", tmp_path / "r.json")
    assert (done.returncode, done.stderr) == (0, b"")
    assert json.loads((tmp_path / "r.json").read_text())["checks"]


def unshared(options, line, *words, **more):
    if subprocess.run(["sh", "-c", f"unshare {options} true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    command = ["unshare", *options.split(), "sh", "-ec", f'{line}; exec "$@"', "-", *MLDOCTOR]
    done = subprocess.run(
        [*command, "--format", "json", *words, *KEEP], capture_output=True, **more
    )
    assert (done.returncode, done.stderr) == (0, b"")
    data = json.loads(done.stdout)
    assert [each for each in data["checks"] if each["status"] == "failed"] == []
    return data


def test_an_ordinary_user_in_a_read_only_folder(tmp_path):
    tmp_path.chmod(0o555)
    data = unshared("--map-user=1000", "if touch a 2>&-; then exit 9; fi", "--quick", cwd=tmp_path)
    assert data["facts"]["probes"]["numpy"]["version"]


def test_proc_and_sys_that_say_nothing():
    masks = [
        f"mount --bind /dev/null /proc/{name}" for name in ("cpuinfo", "meminfo", "stat", "vmstat")
    ]
    data = unshared(
        "--map-root-user --mount", "; ".join([*masks, "mount -t tmpfs none /sys"]), "--quick"
    )
    assert data["facts"]["machine"]["memory"]["total_bytes"]["type"] == "unknown"
    assert status(data, "machine.busy")["status"] == "skipped"


@pytest.fixture
def cgroup():
    """Makes a child of our own cgroup, with the files of v1 or of v2."""
    made = []

    def make(controller, v1, v2):
        try:
            group = Cgroups().levels(controller)[0] / f"mldoctor-test-{os.getpid()}"
            group.mkdir()
            made.append(group)
            write(group, v2 if (group / "cgroup.controllers").exists() else v1)
        except (OSError, LookupError, TypeError):
            pytest.skip(f"needs a writable {controller} cgroup")
        return group

    yield make
    for group in made:
        until(lambda group=group: not (group / "cgroup.procs").read_text())  # nothing is left in it
        group.rmdir()


def test_a_tenth_of_a_cpu(cgroup):
    group = cgroup("cpu", {"cpu.cfs_quota_us": "10000"}, {"cpu.max": "10000 100000"})
    words = ["--budget", "12", "--format", "json"]
    data = json.loads(after(f"echo $$ > {group}/cgroup.procs", *words, doctor=NEVER_BUSY).stdout)
    assert data["facts"]["machine"]["limits"]["quota_cpus"] == 0.1
    assert finding(data, "machine.cpu-quota")["severity"] == "warning"
    assert data["left_out"]


def test_a_sibling_that_uses_up_the_quota_is_named(cgroup):
    group = cgroup("cpu", {"cpu.cfs_quota_us": "30000"}, {"cpu.max": "30000 100000"})
    join = f"echo $$ > {group}/cgroup.procs"
    code = """
from mldoctor.machine import cgroup, cpu, load
meter = load.LoadMeter(cpu.describe_limits(cgroup.Cgroups()), list)
start = meter.read()
sum(range(5_000_000))
seen = meter.lasting(start)
print([task.pid for task in seen.processes] if "quota" in seen.spoilers else None)
"""

    def blamed():
        command = ["sh", "-c", f'{join}; exec "$@"', "-", sys.executable, "-c", code]
        return subprocess.check_output(command, text=True).strip()

    assert blamed() == "None"
    with subprocess.Popen(["sh", "-c", f"{join}; while :; do :; done"]) as sibling:
        try:
            assert blamed() == f"[{sibling.pid}]"
        finally:
            sibling.kill()


def test_512_mb_is_enough(cgroup):
    limit = str(512 << 20)
    group = cgroup("memory", {"memory.limit_in_bytes": limit}, {"memory.max": limit})
    data = json.loads(
        after(f"echo $$ > {group}/cgroup.procs", "--format", "json", doctor=NEVER_BUSY).stdout
    )
    assert data["facts"]["machine"]["memory"]["limit_bytes"] == 512 << 20
    assert "numpy.bandwidth" in [each["id"] for each in data["benchmarks"]]
    events = next(filter(Path.exists, (group / "memory.events", group / "memory.oom_control")))
    assert not re.search(r"oom_kill [1-9]", events.read_text())


def test_a_full_disk_is_one_line_and_spoils_no_earlier_report(tmp_path):
    done = after("exec >/dev/full", "--quick")
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1) and b"No space" in done.stderr
    earlier = write(tmp_path, {"r.json": "earlier"}) / "r.json"
    done = after("ulimit -f 1", "--quick", "-o", earlier)
    assert (done.returncode, earlier.read_text(), list(tmp_path.iterdir())) == (
        2,
        "earlier",
        [earlier],
    )
    assert b"passed" in done.stdout


def test_four_at_once_all_measure_and_take_turns(bare, tmp_path):
    # A worker notes its doctor whenever that asks it for a burst of a benchmark.
    hook = (
        "import json, os\n"
        "def loads(line, parse=json.loads):\n"
        "    if '\"burst\"' in line:\n"
        f"        with open({str(tmp_path / 'bursts')!r}, 'a') as log: print(os.getppid(), file=log)\n"
        "    return parse(line)\n"
        "json.loads = loads"
    )
    write(bare.site, {"sitecustomize.py": hook})
    command = [*TAKING_TURNS, "--python", bare.folder, "--format", "json", *KEEP]
    doctors = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    for doctor in doctors:
        data = json.loads(doctor.communicate(timeout=400)[0])
        assert (data["facts"]["untimed"], data["left_out"]) == (None, [])
    turns = [int(pid) for pid, _ in itertools.groupby((tmp_path / "bursts").read_text().split())]
    assert sorted(turns) == sorted(doctor.pid for doctor in doctors)


@pytest.mark.parametrize("kilobytes", [400_000, 250_000])
def test_a_limit_on_address_space_still_gives_a_report(bare, kilobytes):
    done = after(f"ulimit -v {kilobytes}", "--python", bare.folder, "--format", "json")
    errors = re.sub(rb"mldoctor: waiting for another mldoctor.*\n", b"", done.stderr)
    assert (done.returncode, errors) == (0, b"")
    assert "failed" not in {each["status"] for each in json.loads(done.stdout)["checks"]}


@pytest.mark.parametrize("given", ["env/bin/python", "env", "closed/python"])
def test_a_python_behind_a_folder_that_may_not_be_opened(tmp_path, given):
    write(tmp_path, {"closed/python": "", "env/bin/activate": ""})
    (tmp_path / "env/bin/python").symlink_to(tmp_path / "closed/python")
    as_a_user = ["unshare", "--map-user=1000"]
    if subprocess.run([*as_a_user, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    (tmp_path / "closed").chmod(0)
    done = run("--python", given, cwd=tmp_path, command=[*as_a_user, *MLDOCTOR])
    (tmp_path / "closed").chmod(0o700)
    assert done.returncode == 2 and "not permitted to open" in done.stderr


@pytest.mark.parametrize(
    "words", [["--quick", *KEEP], ["checks"], ["explain", "settings"]], ids=lambda w: w[0]
)
def test_a_narrow_terminal_shows_progress_first_and_is_never_overrun(words):
    import fcntl
    import termios

    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
    variables = {
        **os.environ,
        "TERM": "xterm",
        "NO_COLOR": "1",
        "PYTHONMALLOC": "debug",
        "COLUMNS": "",
    }
    shown = b""
    with subprocess.Popen(
        [*MLDOCTOR, *words], stdin=theirs, stdout=theirs, stderr=theirs, env=variables
    ):
        os.close(theirs)
        with pytest.raises(OSError):
            while True:
                shown += os.read(ours, 4096)
    lines = re.split(r"[\r\n]+", shown.decode())
    assert "settings.allocator" in shown.decode()
    assert lines[1] == "mldoctor: starting" or words[0] != "--quick"
    assert [line for line in lines if len(line) > 60 and not line.startswith("mldoctor · ")] == []


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_no_network_connection_is_opened(tmp_path):
    trace = [
        "strace",
        "-fqq",
        "-s300",
        "-e",
        "trace=socket,connect,execve",
        "-o",
        tmp_path / "calls",
    ]
    if subprocess.run([*trace, "true"]).returncode:
        pytest.skip("tracing is not permitted here")
    subprocess.run(
        [*trace, *MLDOCTOR, "--quick", "-o", tmp_path / "r.html", *KEEP],
        check=True,
        capture_output=True,
    )
    calls = (tmp_path / "calls").read_text()
    assert "boot.py" in calls and "AF_INET" not in calls


def test_with_nowhere_to_write_the_null_device_is_left_alone(bare, tmp_path):
    write(tmp_path, {"keras.json": "{}"})
    before = os.stat(os.devnull).st_mode
    (tmp_path / "keras.json").chmod(before & 0o777 ^ 0o001)  # harmless, if it is ever copied there
    done = after(f"export KERAS_HOME='{tmp_path}'; ulimit -f 0", "--quick", "--python", bare.folder)
    assert (done.returncode, os.stat(os.devnull).st_mode) == (0, before)


@pytest.fixture(params=["typing.py", "psutil/__init__.py"])
def bad_path(request, tmp_path):
    """A PYTHONPATH that hides a standard module, or holds another Python's packages."""
    return {"PYTHONPATH": str(write(tmp_path / "old", {request.param: "raise OSError('old')"}))}


def test_pythonpath_does_not_break_mldoctor_itself(bad_path, bare):
    script = [Path(sys.executable).with_name("mldoctor")]
    done = run("--quick", "--python", bare.folder, variables=bad_path, command=script)
    if (Path(bad_path["PYTHONPATH"]) / "typing.py").exists():
        assert done.returncode == 3 and "does not start with PYTHONPATH set" in done.stderr
    else:
        assert (done.returncode, done.stderr) == (0, "")
    job = ["sh", "-c", 'echo "$PYTHONPATH"']
    done = run("watch", "--", *job, variables=bad_path, command=script, keep=False)
    assert (done.stdout.strip(), done.stderr[:13]) == (bad_path["PYTHONPATH"], "mldoctor · sh")
