import pytest
import yaml

from helpers import ROOT
from mldoctor.compare.package_lists import read_list
from mldoctor.errors import UsageError

LINUX = {"python_version": "3.11", "sys_platform": "linux", "platform_machine": "x86_64"}
FREEZE = """\
# Editable install with no version control (mine==0.1)
-e /home/someone/mine
--extra-index-url https://example.org/simple
NumPy==1.26.4 \\
    --hash=sha256:abc
typing_extensions==4.9.0  # via torch
old==1.0 ; python_version < "3.9"
direct @ https://example.org/direct.whl
"""
UV_LOCK = """\
version = 1
[[package]]
name = "numpy"
version = "1.24.4"
source = { registry = "https://example.org/simple" }
resolution-markers = ["python_version < '3.9'"]
[[package]]
name = "numpy"
version = "1.26.4"
source = { registry = "https://example.org/simple" }
resolution-markers = ["python_version >= '3.9'"]
[[package]]
name = "mine"
version = "0.1"
source = { editable = "." }
dependencies = [
    { name = "numpy", version = "1.24.4", marker = "python_version < '3.9'" },
    { name = "numpy", version = "1.26.4", marker = "python_version >= '3.9'" },
    { name = "colorama", marker = "sys_platform == 'nowhere'" },
]
dev-dependencies = { dev = [{ name = "tool" }] }
[[package]]
name = "colorama"
version = "0.4.6"
source = { registry = "https://example.org/simple" }
[[package]]
name = "tool"
version = "0.1"
source = { git = "https://example.org/tool" }
"""
POETRY_LOCK = """\
[[package]]
name = "numpy"
version = "1.26.4"
markers = { main = "extra == 'fast'" }
[[package]]
name = "colorama"
version = "0.4.6"
markers = "sys_platform == 'nowhere'"
[[package]]
name = "tool"
version = "0.1"
source = { type = "git", url = "https://example.org/tool" }
[metadata]
lock-version = "2.1"
"""
PYLOCK = """\
lock-version = "1.0"
created-by = "a test"
[[packages]]
name = "numpy"
version = "1.26.4"
sdist = { path = "numpy-1.26.4.tar.gz", hashes = { sha256 = "a" } }
[[packages]]
name = "tool"
version = "0.1"
vcs = { type = "git", url = "https://example.org/mine", commit-id = "a" }
"""
CONDA = {"numpy": "1.26.4 py311h1_0", "pytorch": "2.5.1 cpu_py311_0", "ffmpeg": "7.1 gpl_h1_0"}
CONDA["python"] = "3.11.9 h1_0_cpython"
SPECS = [f"{name}={rest.replace(' ', '=')}" for name, rest in CONDA.items()]
URLS = [f"https://example.org/linux-64/{spec.replace('=', '-')}.conda" for spec in SPECS]
PIXI_LOCK = {
    "environments": {
        "default": {
            "packages": {"linux-64": [*({"conda": url} for url in URLS), {"pypi": "https:a"}]}
        }
    },
    "packages": [{"pypi": "https:a", "name": "six", "version": "1.17.0"}],
}


def pins(tmp_path, text, encoding="utf-8"):
    (tmp_path / "list").write_text(text, encoding, newline="\r\n")
    return read_list(str(tmp_path / "list")).for_python(LINUX)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_freeze_gives_only_names_and_versions(tmp_path, encoding):
    expected = {"numpy": "1.26.4", "typing-extensions": "4.9.0", "direct": None}
    assert pins(tmp_path, FREEZE, encoding) == expected


@pytest.mark.parametrize("text", [UV_LOCK, PYLOCK, POETRY_LOCK])
def test_a_lock_file_gives_the_versions_for_this_python(tmp_path, text):
    assert pins(tmp_path, text) == {"numpy": "1.26.4", "tool": None}


@pytest.mark.parametrize(
    "text",
    [
        "\n".join([*SPECS, "six=1.17.0=pypi_0"]),
        yaml.dump({"dependencies": [*SPECS, {"pip": ["six==1.17.0", "-e ."]}]}),
        yaml.dump(PIXI_LOCK),
    ],
    ids=["conda list --export", "conda env export", "pixi.lock"],
)
def test_a_list_of_condas_gives_its_python_packages_and_no_native_one(tmp_path, text, monkeypatch):
    monkeypatch.setattr("mldoctor.compare.package_lists.default_environment", lambda: LINUX)
    assert pins(tmp_path, text) == {"numpy": "1.26.4", "torch": "2.5.1", "six": "1.17.0"}
    assert read_list(str(tmp_path / "list")).python == "3.11.9"


def test_an_export_without_builds_gives_only_names_that_are_known_to_be_pythons(tmp_path):
    (tmp_path / "a.yml").write_text("dependencies: [numpy=1.26.4, ffmpeg=7.1]")
    assert read_list(str(tmp_path / "a.yml")).for_python(LINUX, ["numpy"]) == {"numpy": "1.26.4"}


def test_included_files_and_constraints_count(tmp_path):
    (tmp_path / "base.txt").write_text("numpy==1.26.4\nscipy\n")
    (tmp_path / "limits.txt").write_text("scipy==1.13.1\nunused==1\n")
    expected = {"numpy": "1.26.4", "scipy": "1.13.1", "six": "1.17.0"}
    assert pins(tmp_path, "-r base.txt\n-c limits.txt\nsix==1.17.0\n") == expected


def test_a_saved_report_gives_its_packages_and_its_python():
    saved = read_list(str(ROOT / "tests/fixtures/schema-1.json"))
    assert saved.python.startswith("3.") and saved.for_python({})["numpy"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "lists no package"),
        ("numpy>=1.20", "no exact version of “numpy”"),
        ("${PYTEST_VERSION}==1", "named through a variable"),
        ("a==1\nnumpy=1.26.4", "line 2: this line is not a valid requirement"),
        ("[[package]]\nname = 3", "not a valid uv.lock"),
        ("".join(f"p{n}==1\n" for n in range(2001)), "limit of 2000"),
    ],
    ids=range(6),
)
def test_anything_else_is_refused_with_the_reason(tmp_path, text, said):
    with pytest.raises(UsageError, match=said):
        pins(tmp_path, text)
