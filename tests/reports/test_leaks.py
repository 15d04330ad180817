"""Secrets planted in real runs reach no format and no error line."""

import json
import os
import string
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import mldoctor
from helpers import KEEP, every_form, report, run, until, write
from mldoctor.machine.processes import program_name

pytestmark = pytest.mark.slow

posix = pytest.mark.skipif(os.name != "posix", reason="needs sh")
seeded = settings(
    derandomize=True,
    max_examples=3,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
secrets = st.text(string.ascii_letters + string.digits, min_size=6, max_size=14).map("zq{}".format)
names = st.from_regex(r"PLANTED[A-Z_]{0,8}", fullmatch=True)
ECHO = "' '.join(os.environ[n] for n in sorted(os.environ) if 'PLANTED' in n)"


def planted(name, secret):
    """One secret under any name, a recorded name and a secret name, and inside a longer value."""
    return {
        name: f"{secret}a",
        f"OMP_{name}": f"{secret}b",
        f"{name}_TOKEN": f"{secret}c",
        f"{name}_URL": f"mysql://me:{secret}d@db/x",
    }


def all_output(done, saved=None):
    return done.stdout + done.stderr + (every_form(mldoctor.load(saved)) if saved else "")


@seeded
@given(names, secrets)
def test_a_variable_that_an_import_error_repeats(bare, tmp_path, name, secret):
    write(bare.site, {"torch/__init__.py": f"import os; raise OSError({ECHO})"})
    saved = tmp_path / "r.json"
    done = run("--quick", "--python", bare.folder, "-o", saved, variables=planted(name, secret))
    assert "OSError" in done.stdout and secret not in all_output(done, saved)


@seeded
@given(names, secrets)
def test_a_variable_that_an_error_line_repeats(bare, name, secret):
    hook = f"import os, sys; print('error', {ECHO}, file=sys.stderr, flush=True); os._exit(1)"
    write(bare.site, {"sitecustomize.py": hook})
    done = run("--quick", "--python", bare.folder, variables=planted(name, secret))
    assert (done.returncode, "error" in done.stderr) == (3, True)
    assert secret not in all_output(done)


@posix
@seeded
@given(names, secrets)
def test_a_variable_or_argument_that_only_a_watched_job_has(bare, tmp_path, name, secret):
    hook = f"import os, sys\nif 'boot' in sys.argv[0]: print('error', {ECHO}, file=sys.stderr); os._exit(1)"
    write(bare.site, {"sitecustomize.py": hook})
    settings = [f"{n}={value}" for n, value in planted(name, secret).items()]
    job = [bare.python, "-c", "import time\nwhile time.process_time() < 1: pass", secret]
    saved = tmp_path / "r.json"
    done = run("watch", *KEEP, "-o", saved, "--", "env", *settings, *job, keep=False)
    assert "does not start" in " ".join(mldoctor.load(saved).left_out)
    assert secret not in all_output(done, saved)


@seeded
@given(secrets, st.sampled_from(["{}", "--option={}", "a {} b"]))
def test_an_argument_that_a_failing_command_repeats(secret, form):
    job = [sys.executable, "-c", "import sys; sys.exit(sys.argv[1])", form.format(secret)]
    done = run("tune", "--", *job, keep=False)
    assert done.returncode == 3 and secret not in all_output(done)


@pytest.mark.parametrize(
    "words",
    [
        ["--api={}"],
        ["--python", "{}"],
        ["--python", "https://me:{}@corp.example/x"],
        ["show", "{}"],
        ["-o", "/home/{}/r.json"],
    ],
)
def test_a_usage_error(words):
    secret = "zqSecret22"
    done = run(*(word.format(secret) for word in words), variables={"A_TOKEN": secret}, keep=False)
    assert done.returncode == 2 and secret not in all_output(done)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prctl")
@seeded
@given(secrets, st.sampled_from(["{}", "a {}", "celery worker -A fraud --broker-pass {}"]))
def test_a_process_title(secret, form):
    title = form.format(secret)
    code = f"import ctypes; ctypes.CDLL(None).prctl(15, {title.encode()!r}); print(); input()"
    with subprocess.Popen(
        [title, "-c", code],
        executable=sys.executable,
        env={**os.environ, "PYTHONHOME": sys.base_prefix},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        until(process.stdout.readline)
        name = program_name(process.pid)
        process.kill()
    assert name == os.path.basename(os.path.realpath(sys.executable))


@posix
def test_what_installed_a_package_and_where_from(bare, tmp_path):
    secret = "zqsecret22"
    link = {"url": f"https://{secret}.example/{secret}", "vcs_info": {"commit_id": secret}}
    files = {
        "numba-1.0.dist-info/METADATA": "Name: numba\nVersion: 1.0\nRequires-Dist: helper\n",
        "numba-1.0.dist-info/INSTALLER": f"uv {secret}",
        "helper-2.0.dist-info/METADATA": "Name: helper\nVersion: 2.0\n",
        "helper-2.0.dist-info/INSTALLER": secret,
        "helper-2.0.dist-info/direct_url.json": json.dumps(link),
    }
    write(bare.site, files)
    tools = write(
        tmp_path / secret,
        {
            f"bin/gcc-{secret}-99": "",
            "include/cuda_runtime_api.h": f"{secret}\n#define CUDART_VERSION 12040",
            ".info/version": f"6.2.1-{secret}",
        },
    )
    (tools / f"bin/gcc-{secret}-99").chmod(0o755)
    (tools / "bin/gcc").symlink_to(f"gcc-{secret}-99")
    variables = dict.fromkeys(("CUDA_HOME", "ROCM_PATH"), str(tools))
    variables |= {"PATH": f"{tools}/bin:{os.environ['PATH']}", "LANG": secret, "LC_ALL": secret}
    saved = tmp_path / "r.json"
    done = run("--quick", "--short", "--python", bare.folder, "-o", saved, variables=variables)
    shown = ("uv: numba 1.0", "another installer, from a repository: helper 2.0", "gcc 99")
    assert all(text in done.stdout for text in (*shown, "CUDA toolkit 12.4", "ROCm 6.2.1"))
    assert secret not in all_output(done, saved)


def test_no_redact_keeps_what_a_report_otherwise_hides(bare, tmp_path):
    error = "import os; raise OSError(os.environ['MY_API_KEY'] + ' at 10.9.8.7')"
    write(bare.site, {"torch/__init__.py": error})
    variables = {
        "HOME": str(bare.folder),
        "USERPROFILE": str(bare.folder),
        "MY_API_KEY": "s3cr3t-value",
        "UNLISTED": "unlisted-value",
    }
    safe, raw = (
        json.dumps(
            report("--quick", "--python", bare.folder, *more, variables=variables),
            ensure_ascii=False,
        )
        for more in ([], ["--no-redact"])
    )
    home = json.dumps(str(bare.folder), ensure_ascii=False)[1:-1]
    for private in (home, "s3cr3t-value", "10.9.8.7"):
        assert (private in safe, private in raw) == (False, True)
    assert "unlisted-value" not in raw

    shown = run("show", "-", "--format", "json", input=raw, keep=False)
    assert json.loads(shown.stdout)["redacted"] is False and "--no-redact" in shown.stderr
    assert run("show", "-", input=safe, keep=False).stderr == ""
