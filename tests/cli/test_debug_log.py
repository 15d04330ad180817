import os
import sys

import pytest

from helpers import NEVER_BUSY, run, write

pytestmark = pytest.mark.slow


def test_it_holds_workers_decisions_and_trials(bare, tmp_path):
    options = (
        "--python",
        bare.python,
        "--only",
        "settings.debugging",
        "--debug-log",
        tmp_path / "log",
    )
    done = run(*options, variables={"PYTHONTRACEMALLOC": "1"}, command=NEVER_BUSY)
    text = (tmp_path / "log").read_text("utf-8")
    for said in (
        " started: ",
        "check settings.debugging found",
        "trial: ",
        "rates=((",
        "reported: ",
    ):
        assert said in text
    assert done.stderr == ""


@pytest.mark.parametrize("redact", [True, False])
def test_what_a_worker_says_is_redacted(bare, tmp_path, redact):
    write(
        bare.site,
        {"numpy.py": "import os; raise OSError(os.environ['PLAIN'] + ' \\x1b[2J 10.1.2.3')"},
    )
    options = "--quick", "--python", bare.python, "--debug-log", tmp_path / "log"
    run(*options, *([] if redact else ["--no-redact"]), variables={"PLAIN": "quince-orchard-77"})
    text = (tmp_path / "log").read_text("utf-8")
    assert "OSError" in text and "\x1b" not in text
    assert ("quince-orchard-77" in text, "10.1.2.3" in text) == (not redact, not redact)


@pytest.mark.skipif(os.name != "posix", reason="needs env")
def test_a_tuned_commands_arguments_and_variables_stay_out(tmp_path):
    job = "import os, sys; sys.exit(sys.argv[1] + ' ' + os.environ['PLAIN'])"
    command = "env", "PLAIN=quince-orchard-77", sys.executable, "-c", job, "medlar-grove-88"
    run("tune", "--debug-log", tmp_path / "log", "--", *command, keep=False)
    text = (tmp_path / "log").read_text("utf-8")
    assert "exit status 3" in text and "quince" not in text and "medlar" not in text


def test_a_path_that_cannot_be_written_is_refused(tmp_path):
    done = run("--debug-log", tmp_path / "gone/log")
    assert done.returncode == 2 and "--debug-log" in done.stderr


def test_the_traceback_of_a_fault_is_redacted():
    code = (
        "import os, sys, mldoctor.cli.checks as checks; from mldoctor.cli import main\n"
        "def fail(_): raise KeyError(os.environ['ANY'])\n"
        "checks.run = fail; sys.exit(main(['checks']))"
    )
    variables = {"MLDOCTOR_DEBUG": "1", "ANY": "zqsecret"}
    done = run(command=[sys.executable, "-c", code], variables=variables, keep=False)
    assert done.returncode == 3 and "in fail" in done.stderr and "zqsecret" not in done.stderr
