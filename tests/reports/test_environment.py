"""The page for a ticket: its order, its size, and what it says of the environment."""

import re
import sys

import pytest
from msgspec.structs import replace

import mldoctor
from helpers import ROOT, every_form, run, write
from mldoctor import Finding, Remedy
from mldoctor.environments.installer import find_installer
from mldoctor.model.report import Report
from mldoctor.report import render
from mldoctor.report.inventory import inventory
from mldoctor.report.redact import redacted
from mldoctor.testing import make_facts

SAVED = sorted(ROOT.glob("tests/released/*/reports/*.json"))
RECORDED = sorted(ROOT.glob("tests/fixtures/recorded/*.json"))
GPU_MACHINE = mldoctor.load(ROOT / "tests/fixtures/recorded/h200-healthy.json")
WARNING = Finding("warning", "It is slow.", remedy=Remedy("Mend it."), id="a.slow")
NOTE = Finding("note", "It is odd.", id="a.odd")


def environment_block(markdown):
    return re.search(r"(?ms)^```\nSystem .*?^```$", markdown)[0]


def rows(**changes):
    return "\n".join(f"{label}: {text}" for label, text in inventory(make_facts(**changes)))


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_fixes_lead_then_the_environment_and_the_rest_is_folded(form):
    page = replace(GPU_MACHINE, findings=(WARNING, NOTE)).render(form)
    unfolded = re.sub(r"(?s)<details>.*?</details>", "", page)
    places = [page.index(text) for text in ("1 warning", "Mend it.", "driver 580", "<details>")]
    assert places == sorted(places)
    assert all(text in page and text not in unfolded for text in ("It is odd.", "GFLOP/s"))
    assert "43 passed" in unfolded and "blas.unoptimised" not in page


@pytest.mark.parametrize("path", [*SAVED, *RECORDED], ids=lambda path: "/".join(path.parts[-3:]))
def test_every_fact_of_a_saved_report_is_shown_and_the_block_has_30_lines_at_most(path):
    report = mldoctor.load(path)
    page = report.render("markdown")
    assert all(finding.id in page for finding in report.findings if ">" not in finding.id)
    if not report.comparison or report.comparison.of == "command":
        assert len(environment_block(page).splitlines()) <= 30
        assert all(package.version in page for package in report.facts.python.packages)
        assert report.facts.python.version in page or not report.facts.python.packages


def test_rows_that_do_not_fit_the_block_are_folded():
    probes = {
        f"kit{n}": {"version": f"1.{n}", "values": {"details": {"a": "b"}}} for n in range(40)
    }
    page = Report("0", "quick", make_facts(probes=probes), (), ()).render("markdown")
    block = environment_block(page)
    assert (
        len(block.splitlines()) == 30 and "kit39" not in block and "| kit39 | 1\\.39, a b |" in page
    )


def test_a_short_report_of_a_large_gpu_environment_fits_4_kb_with_its_fix():
    short = render(replace(GPU_MACHINE, findings=(WARNING, NOTE)), "markdown", short=True)
    assert len(short.encode()) <= 4000 and "BEGIN" not in short
    assert all(text in short for text in ("Mend it.", "a.odd", "nvidia-cudnn-cu13 9.19.0.56"))
    assert environment_block(short) == environment_block(GPU_MACHINE.render("markdown"))


def test_a_short_report_gives_up_no_warning_for_its_size():
    many = tuple(replace(WARNING, id=f"a.slow{n}") for n in range(200))
    short = render(replace(GPU_MACHINE, findings=many), "markdown", short=True)
    assert short.count("Mend it.") == 200 and environment_block(short)


def test_an_unusual_python_is_called_so():
    python = {"free_threaded": True, "debug": True, "bits": 32, "emulator": "Rosetta"}
    said = rows(python=python, probes={"kit": {"version": "1.0"}})
    assert "CPython 3.13.0, free-threaded, debug build, 32-bit, x86_64 under Rosetta" in said
    assert "kit: 1.0, the GIL is on after its import" in said
    assert "Python: CPython 3.13.0\n" in rows()


@pytest.mark.parametrize(
    ("python", "kind"),
    [
        ({}, "no virtual environment"),
        ({"externally_managed": True}, "the system's Python"),
        ({"virtual": True, "installer": {"wheels": "uv"}}, "venv (uv)"),
        ({"conda": True, "installer": {"conda": "micromamba"}}, "conda (micromamba)"),
        ({"installer": {"project": {"manager": "pixi", "path": "/p"}}}, "pixi project"),
    ],
)
def test_the_kind_of_environment(python, kind):
    assert f"Python env: {kind}, /env" in rows(python=python)


def test_a_wheel_in_a_conda_environment_is_told_from_condas_packages():
    conda = [
        {"name": "mkl", "version": "2025.0", "build": "h1_0"},
        {"name": "numpy", "version": "2.0", "build": "py312_1", "holds": ["numpy"]},
        {"name": "scipy", "version": "1.0", "build": "py312_2", "holds": ["scipy"]},
        {"name": "bzip2", "version": "1.0", "build": "h2_0"},
    ]
    packages = [
        {"name": "numpy", "version": "2.0", "installer": "conda"},
        {"name": "scipy", "version": "1.0", "installer": "pip", "origin": "editable"},
        {"name": "nvidia-cublas", "version": "13.1", "installer": "pip"},
    ]
    said = rows(
        python={"packages": packages, "installer": {"conda_packages": conda}},
        probes={"numpy": {"version": "2.0"}, "scipy": {"version": "1.0"}},
    )
    assert "Libraries: numpy 2.0 (conda py312_1), scipy 1.0 (pip, editable)" in said
    assert said.endswith("Native: conda: mkl=2025.0=h1_0\nNative: pip: nvidia-cublas 13.1")


@pytest.mark.parametrize(
    ("channel", "shown"),
    [
        ("conda-forge", "conda-forge"),
        ("https://zqhost.example/t/zqtoken/pkgs/main/linux-64", "pkgs/main"),
        ("https://zqhost.example/zqteam/linux-64", "another conda channel"),
    ],
)
def test_only_a_public_conda_channel_is_named(tmp_path, channel, shown):
    write(tmp_path, {"conda-meta/mkl-2025.0-h1_0.json": f'{{"channel": "{channel}"}}'})
    installer = find_installer(make_facts(python={"conda": True, "prefix": str(tmp_path)}).python)
    assert rows(python={"installer": installer}).endswith(f"Native: {shown}: mkl=2025.0=h1_0")
    assert "zq" not in repr(installer)


def test_alike_gpus_share_a_row():
    gpus = [{"name": "NVIDIA A100", "index": n, "visible": n < 7} for n in range(8)]
    assert "GPU: 7 × NVIDIA A100\nGPU: 1 × NVIDIA A100, hidden" in rows(machine={"gpus": gpus})


def test_private_text_in_the_environments_facts_is_redacted(monkeypatch):
    monkeypatch.setenv("BUILD_TOKEN", secret := "zqsecret22")
    blas = {"vendor": "openblas", "path": f"/home/zqother/{secret}/libblas.so"}
    facts = make_facts(
        machine={"system": {"tools": [{"name": "gcc", "version": secret}]}},
        python=dict.fromkeys(("compiler", "locale", "encoding"), secret),
        probes={"kit": {"version": "1", "blas": blas, "values": {"details": {secret: secret}}}},
    )
    report = Report("0", "quick", facts, (), ())
    assert report.render("markdown").count(secret) == 7
    assert not re.search(f"{secret}|zqother", every_form(redacted(report)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_real_pytorch_environment(real):
    short = run("--quick", "--short", "--python", real("many"), "--only", "blas.").stdout
    said = " ".join(environment_block(short).split())
    wanted = (
        r"glibc \d",
        r"CPython [^:]*built with (GCC|Clang) \d",
        r"NumPy \S+ \((pip|uv)\), SIMD \w",
        r"PyTorch \S+ \((pip|uv)\), CPU build, BLAS \w+[^,]*, SIMD \w+, oneDNN \d",
        r"NumPy: openblas [^:]*threading layer pthreads, \S*numpy\.libs/lib\S+\.so",
    )
    assert [pattern for pattern in wanted if not re.search(pattern, said)] == []
    assert len(short.encode()) <= 4000
