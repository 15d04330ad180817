"""`watch` under an interactive shell, with a job that moves to a process group of its own."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys

import psutil
import pytest

from helpers import MLDOCTOR, until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        sys.platform != "linux" or not shutil.which("bash"), reason="needs Linux and bash"
    ),
]
JOB = """
import os
os.setpgid(0, 0)
for _ in range(2):
    print("got", input().upper(), flush=True)
raise SystemExit(7)
"""


def test_the_job_reads_the_terminal_and_ctrl_z_works(tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    terminal, other_end = os.openpty()
    name = os.ttyname(other_end)
    shell = subprocess.Popen(
        ["sh", "-c", f"exec bash --norc --noediting +o history -i <>{name} >&0 2>&0"],
        cwd=tmp_path,
        start_new_session=True,
    )
    os.set_blocking(terminal, False)
    screen = bytearray()

    def type_and_expect(keys, expected):
        def is_shown():
            with contextlib.suppress(BlockingIOError):
                screen.extend(os.read(terminal, 4096))
            return expected in screen

        os.write(terminal, keys.encode())
        until(is_shown)

    try:
        command = shlex.join([*MLDOCTOR, "watch", "--", sys.executable, "job.py"])
        type_and_expect(f"{command}\none\n", b"got ONE")
        type_and_expect("\x1a", b"Stopped")
        type_and_expect("fg; echo status $?\ntwo\n", b"status 7")
        assert b"got TWO" in screen and b"exit status 7" in screen
    finally:
        for process in psutil.Process(shell.pid).children(recursive=True):
            process.kill()
        shell.kill()
        shell.wait()
        os.close(terminal)
        os.close(other_end)
