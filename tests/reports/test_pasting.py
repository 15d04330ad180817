"""A redacted report's commands are private, and still work in a real shell."""

import html
import json
import os
import re
import socket
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from helpers import every_form, write
from mldoctor import Finding, Remedy
from mldoctor.model.foreign import foreign
from mldoctor.model.report import Report
from mldoctor.report.redact import redacted
from mldoctor.report.sections import entry
from mldoctor.testing import make_facts

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs sh")

USER = "zquser"
SHOW = '#!/bin/sh\nprintf "%s\\n" "$0" "$@"\n'


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / f"{USER} d'é"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USER", USER)
    return folder


def shown(remedy, facts=None, **more):
    finding = Finding("warning", "It is slow.", remedy=remedy, **more)
    return redacted(Report("0", "quick", facts or make_facts(), (), (finding,)))


def lines_of(report):
    return entry(report.findings[0], report.facts).commands


def pasted(lines, shell, real):
    folder = real("shells") if shell in ("fish", "pwsh") else None
    start = {"fish": ["-N", "-c"], "pwsh": ["-NoProfile", "-c"]}.get(shell, ["-c"])
    variables = {**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    variables |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    if shell == "fish":  # for root, it does not believe the variable
        lines = [f"set USER {USER}", *lines]
    if folder:
        shell, variables["DOTNET_ROOT"] = folder / "bin" / shell, str(folder / "lib/dotnet")
    done = subprocess.run(
        [shell, *start, "\n".join(lines)], env=variables, capture_output=True, encoding="utf-8"
    )
    assert done.stderr == ""
    return done.stdout.splitlines()


@pytest.mark.parametrize("shell", ["sh", "bash", "fish", "pwsh"])
def test_a_command_names_the_same_files_after_redaction(shell, home, tmp_path, real):
    programs = [
        home / "env/python",
        home / "my envs/café $x/python",
        home / f"envs/{USER}-ml/python",
        tmp_path / f"scratch/{USER}/python",
        tmp_path / f"home/{USER}/a b/python",
        tmp_path / f"{home.name}2/python",
    ]
    for program in programs:
        write(program.parent, {program.name: SHOW})
        program.chmod(0o755)
    facts = make_facts(
        machine={"system": {"name": "Windows" if shell == "pwsh" else "Linux"}},
        python={"executable": str(programs[0]), "prefix": str(programs[0].parent)},
    )
    meant = [(str(p), "-p", str(p.parent), f"--file={p}", "torch>=2") for p in programs]
    report = shown(Remedy("Run it.", commands=tuple(facts.command(*w) for w in meant)), facts)
    assert USER not in every_form(report) and report.findings[0].remedy.text == "Run it."
    assert pasted(lines_of(report), shell, real) == [word for words in meant for word in words]


def test_every_format_shows_the_same_command(home):
    facts = make_facts(python={"executable": str(home / f"é {USER}/python")})
    report = shown(Remedy(f"Use `{facts.pip()}`.", commands=facts.install("a>=2")), facts)
    wanted = """~/'é '"$USER"/python -m pip install 'a>=2'"""
    assert json.loads(report.render("json"))["findings"][0]["remedy"]["commands"] == [wanted]
    assert wanted in report.render("text") and wanted in report.render("markdown")
    assert wanted in "".join(ElementTree.fromstring(report.render("junit")).itertext())
    page = html.unescape(report.render("html"))
    assert f"<pre>{wanted}</pre>" in page and f"<code>{wanted.partition(' install')[0]}<" in page


def test_the_shell_also_finds_the_host_and_a_user_whom_no_variable_names(monkeypatch):
    import pwd

    for name in ("USER", "LOGNAME"):
        monkeypatch.delenv(name, raising=False)
    path = f"/home/{pwd.getpwuid(os.geteuid()).pw_name}/x@{socket.gethostname()}"
    report = shown(Remedy("", commands=(f"echo {path}",)))
    assert socket.gethostname() not in lines_of(report)[0]
    assert pasted(lines_of(report), "sh", None) == [path]


def test_a_name_that_no_shell_can_put_back_is_quoted_and_explained(home):
    commands = ("/home/zqother/env/bin/python -V", f"login --password {USER}123")
    report = shown(Remedy("Run it.", set={"A": "/home/zqother/lib"}, commands=commands))
    assert "zqother" not in every_form(report) and "123" not in "".join(lines_of(report))
    assert lines_of(report)[:2] == (
        "# By hand: set A to /home/<user>/lib",
        "/'home/<user>/env/bin/python' -V",
    )
    assert "--no-redact" in report.findings[0].remedy.text
    assert redacted(report).findings == report.findings


@pytest.mark.parametrize("shell", ["sh", "fish"])
def test_a_variable_gets_the_value_that_was_tried(shell, home, real, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", flags := "--xla_dump_to=/data/zqclient")
    values = {"A": f"{home}/a b:/scratch/{USER}:{home}", "XLA_FLAGS": f"{flags} --fast=1"}
    report = shown(Remedy("", set=values), make_facts(variables={"XLA_FLAGS": flags}))
    assert not re.search(f"{USER}|zqclient", every_form(report))
    assert pasted([*lines_of(report), "printenv A XLA_FLAGS"], shell, real) == [*values.values()]


@pytest.mark.parametrize(
    ("name", "value", "wanted"),
    [
        ("XLA_FLAGS", "--xla_dump_to=/data/zqclient", "--xla_dump_to=<path>"),
        ("XLA_FLAGS", "--xla_dump_to=zqclient --a=1", "--xla_dump_to=<path> --a=1"),
        ("XLA_FLAGS", '--a --b="/my zqclient/x" --c=true', "--a --b=<path> --c=true"),
        ("XLA_FLAGS", r"--b=C:\my zqclient\x --to_file=true", "--b=<path> --to_file=true"),
        (
            "PYTENSOR_FLAGS",
            "base_compiledir=zqclient,cxx=,blas__ldflags=-L/opt/zqclient -lblas,floatX=float32",
            "base_compiledir=<path>,cxx=,blas__ldflags=<path>,floatX=float32",
        ),
    ],
)
def test_flags_stay_and_their_paths_go(name, value, wanted):
    path = re.search(r"""=["]?([^=]*zqclient[^",]*?)(?:"|,| --|$)""", value)[1]
    finding = Finding("note", f"{name}={value} is set.", (foreign(f"cannot write {path}."),))
    clean = redacted(Report("0", "quick", make_facts(variables={name: value}), (), (finding,)))
    assert clean.facts.variables == {name: wanted} and "zqclient" not in every_form(clean)


def test_a_flags_path_stays_in_a_command_that_needs_it():
    flags = {"XLA_FLAGS": "--xla_gpu_cuda_data_dir=/env"}
    facts = make_facts(variables=flags)
    assert (
        Path(lines_of(shown(Remedy("", commands=facts.install("a")), facts))[0]).parts[1] == "env"
    )
