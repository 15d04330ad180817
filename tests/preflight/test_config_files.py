"""Configuration files, whatever their name and encoding."""

import pytest

from helpers import write
from mldoctor import config
from mldoctor.decoding import decode
from mldoctor.errors import UsageError
from mldoctor.requirements.specs import parse_all

PROJECT = '[project]\nname = "x"\n[tool.ruff]\nline-length = 100\n'
OURS = '[tool.mldoctor]\nrequire = ["gpu"]\n'


@pytest.mark.parametrize("name", ["PYPROJECT.TOML", "X.TOML", "pyproject.ci.toml", "settings"])
def test_a_file_is_read_by_its_shape(tmp_path, name):
    assert config.load(str(write(tmp_path, {name: PROJECT + OURS}) / name)).require == ("gpu",)
    with pytest.raises(UsageError, match=r"no \[tool.mldoctor\] table"):
        config.load(str(write(tmp_path, {name: PROJECT}) / name))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('require = ["cuda"]\n' + OURS, "require is outside"),
        (PROJECT, "unknown key 'project'"),
        (f'require = ["import={" " * 200_000}x{" " * 200_000}y"]', "import= x y"),
        ("[ignore]\n" + "a." * 500 + 'a = "why"', "more than 20 parts|not valid TOML"),
    ],
    ids=["two places", "no settings", "spaces", "deep"],
)
def test_no_setting_is_dropped_silently(tmp_path, monkeypatch, text, cause):
    monkeypatch.chdir(write(tmp_path, {"mldoctor.toml": text}))
    with pytest.raises(UsageError, match=cause):
        config.load()


ASCII = ["", "a", "#\n", "six\n", "-e .\n", "\x1b[32m{}\x1b[0m\n", "# coding: cp437\n"]
LATIN_1 = ["é", "h5py  # à côté\n", "six\xa0>=1\n", "# µs°\nab\n", "numpy\n" * 900 + "# é\n"]
WINDOWS = ["# Größe – “x” €\n"]
WIDE = ["# 中文注释\nsix\n", "six # 🚀\n"]
MARKED = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding", "texts"),
    [
        *(("\ufeff", name, ASCII + LATIN_1 + WINDOWS + WIDE) for name in MARKED),
        ("", "utf-8", ASCII + LATIN_1 + WINDOWS + WIDE),
        ("", "utf-16-le", ASCII + LATIN_1 + WINDOWS + WIDE),
        ("", "utf-16-be", ASCII + LATIN_1 + WINDOWS + WIDE),
    ],
)
def test_short_and_long_text_in_each_encoding(mark, encoding, texts, newline):
    for text in texts:
        assert decode((mark + text.replace("\n", newline)).encode(encoding)) == text


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("Größe", "cp1252"), ("пакеты", "cp1251"), ("中文", "gbk"), ("一覧表", "shift_jis")],
)
def test_another_code_page_is_harmless_in_a_comment_and_refused_elsewhere(tmp_path, word, encoding):
    path = tmp_path / "r.txt"
    path.write_bytes(f"six # {word}\nrich\n".encode(encoding))
    assert [need.text for need in parse_all([], [str(path)])] == ["six", "rich"]
    path.write_bytes(f"six\n-e ./{word}\n".encode(encoding))
    with pytest.raises(UsageError, match=r"line 2: .* save the file as UTF-8"):
        parse_all([], [str(path)])


def test_lines_that_powershell_appended_to_a_utf_8_file_are_refused(tmp_path):
    (tmp_path / "r.txt").write_bytes(b"six\n" + "rich\r\n".encode("utf-16-le"))
    with pytest.raises(UsageError, match=r"line 2: .* save the file as UTF-8"):
        parse_all([], [str(tmp_path / "r.txt")])


def test_a_setting_in_another_code_page_gets_a_message(tmp_path):
    path, said = tmp_path / "mldoctor.toml", []
    path.write_bytes('# да\nkeep = ["A"]'.encode("cp1251"))
    assert config.load(str(path), said.append).keep == ("A",) and not said
    path.write_bytes('ignore.blas = "да"'.encode("cp1251"))
    assert config.load(str(path), said.append).ignore == {"blas": "\ufffd\ufffd"}
    assert "save it as UTF-8" in said[0]
