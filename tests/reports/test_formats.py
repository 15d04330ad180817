import base64
import itertools
import json
import re
import string
import zlib
from html.parser import HTMLParser
from xml.etree import ElementTree

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

import mldoctor
from helpers import ROOT, report, run
from mldoctor import Finding, Remedy
from mldoctor.decoding import decode
from mldoctor.errors import UsageError
from mldoctor.model.findings import Trial
from mldoctor.model.target import Package
from mldoctor.report import markdown, reader, render, saved
from mldoctor.report.sections import trial_bars

FIXTURES = sorted((ROOT / "tests/fixtures").glob("schema-*.json"))
SAMPLE = mldoctor.load(ROOT / "tests/fixtures/schema-1.json")
DATA_FORMATS = ("json", "markdown", "html")
EVERY_FORMAT = (*DATA_FORMATS, "text", "junit")
SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def saying(text):
    finding = Finding(
        "warning", text, (text,), Remedy(text, {"A": text}, commands=(text,)), id="a.b"
    )
    return replace(
        SAMPLE,
        findings=(finding, *SAMPLE.findings),
        facts=replace(SAMPLE.facts, variables={"OMP_X": text}),
    )


def holds(saved_value, read_value):
    """Whether everything that was saved is still there. A later release may add fields."""
    if isinstance(saved_value, dict):
        return all(
            key in read_value and holds(item, read_value[key]) for key, item in saved_value.items()
        )
    if isinstance(saved_value, list):
        return len(saved_value) == len(read_value) and all(map(holds, saved_value, read_value))
    return saved_value == read_value


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.name)
def test_reports_of_every_released_schema_open_whole(path):
    loaded = mldoctor.load(path)
    assert holds(json.loads(path.read_text()), json.loads(loaded.render("json")))
    assert all(loaded.render(form) for form in EVERY_FORMAT)


@pytest.mark.parametrize(
    ("low", "high", "copies", "claim"),
    [
        (17.0, 22.0, 1, ": 19× slower"),
        (14.0, 22.0, 1, ": 14–22× slower"),
        (17.0, 30.0, 1, ": 17–30× slower"),
        (1.8, 22.0, 1, ": at least 1.8× slower"),
        (17.0, 90.0, 1, ": at least 17× slower"),
        (17.0, 22.0, 2, ": at least 17× slower"),
    ],
)
def test_a_loose_gain_is_claimed_as_a_range_or_by_its_low_end(low, high, copies, claim):
    trial = Trial("confirmed", "a.b", 19.0, low, high, "a product", "calls/s", 1.0, 19.0)
    experiment = mldoctor.Experiment(("a.b",), copies=copies)
    finding = Finding("warning", "It stalls.", id="a.b", trial=trial, experiment=experiment)
    assert claim in replace(SAMPLE, findings=(finding,)).render("text")


@pytest.mark.parametrize(
    ("others", "claim"),
    [
        ([2.1] * 5, ": 1.5–2.1× slower"),
        ([1.15] * 5, ": 1.1–1.5× slower"),
        ([9.0, 0.4], ": 1.5× slower"),  # single stalls
        ([0.9] * 5, ": 1.5× slower"),  # a range cannot begin with a loss
    ],
)
def test_a_gain_that_swings_is_a_range_however_narrow_its_interval(others, claim):
    rates = tuple((1.0, ratio) for ratio in [1.5] * 25 + others)
    trial = Trial("confirmed", "a.b", 1.5, 1.5, 1.5, "a product", "calls/s", 1.0, 1.5, rates=rates)
    finding = Finding("warning", "It swings.", id="a.b", trial=trial)
    assert claim in replace(SAMPLE, findings=(finding,)).render("text")


@pytest.mark.parametrize(
    ("unit", "lengths"), [("GFLOP/s", [0.25, 1]), ("1/s", [1, 0.25]), ("calls/s", [1, 0.25])]
)
def test_a_bar_is_as_long_as_the_figure_beside_it(unit, lengths):
    trial = Trial("confirmed", "x", speedup=4, low=3, high=5, unit=unit, as_is=1, with_remedy=4)
    now, fixed = trial_bars(trial)
    assert [now.share, fixed.share] == lengths and fixed.good and not now.good


def test_an_inconclusive_trial_says_why():
    trial = Trial("inconclusive", "a.b", 1.5, 1.5, 1.5, "a product", reason="time ran out")
    finding = Finding("warning", "It stalls.", id="a.b", trial=trial)
    text = replace(SAMPLE, findings=(finding,)).render("text")
    said = "Could not tell whether the fix helps, because time ran out. With it, a product was 1.5× faster"
    assert said in " ".join(text.split())


@pytest.mark.slow
def test_the_published_schema_is_current_and_accepts_real_reports():
    def fields(schema):
        return {
            name: set(each.get("properties", ()))
            for name, each in {"": schema, **schema["$defs"]}.items()
        }

    assert fields(SCHEMA) == fields(saved.schema())
    for data in (report("--quick"), *(json.loads(path.read_text()) for path in FIXTURES)):
        jsonschema.validate(data, SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**data, "findings": [{"severity": "dire", "summary": ""}]}, SCHEMA)


@pytest.mark.slow
@seeded
@given(
    st.text()
    | st.sampled_from(
        [saved.BEGIN, saved.END, "```", "</pre>", '{"schema_version": 1, "findings": []}']
    )
)
def test_each_format_reads_back_to_the_same_report(text):
    original = saying(text)
    assert [reader.parse(original.render(form)) for form in DATA_FORMATS] == [original] * 3


@pytest.mark.slow
@pytest.mark.parametrize("form", DATA_FORMATS)
@pytest.mark.parametrize(
    "mangle",
    [
        lambda text: f'It is slow {{"a": 1}}!\n\n```\n{text}```\nThanks'.encode(),
        lambda text: re.sub("(?m)^", "> > ", text).encode(),
        lambda text: re.sub("(?m)^", "    ", text).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.encode("cp1252", "replace"),
        lambda text: (text + re.sub("(?m)^", "> ", text)).encode(),
    ],
    ids=[
        "ticket",
        "quoted",
        "indented CRLF BOM",
        "PowerShell",
        "UTF-16 unmarked",
        "cp1252",
        "quoted in a reply",
    ],
)
def test_reports_as_people_bring_them(form, mangle):
    assert reader.parse(decode(mangle(SAMPLE.render(form)))) == SAMPLE


LOG_PREFIXES = {
    "GitHub Actions": "2026-03-01T23:59:{second:02}.{line:07}Z ",
    "gh run view": "test (3.10)\tRun mldoctor\t2026-03-01T23:59:{second:02}.{line:07}Z ",
    "GitLab": "2026-03-01T23:59:{second:02}.{line:06}Z 01O \x1b[0K",
    "Jenkins pipeline": "[2026-03-01T23:59:{second:02}.{line:03}Z] ",
    "Jenkins": "23:59:{second:02}  ",
    "kubectl": "[pod/train-7d9f/main] 2026-03-01T23:59:{second:02}.{line}+01:00 ",
    "docker compose": "\x1b[36mtrain-1  | \x1b[0m",
    "docker build": "#12 {line}.{second} ",
    "logging": "2026-03-01 23:59:{second:02},{line:03} INFO ",
    "torchrun": "[rank0]:",
    "quoted": "> 23:59:{second:02} ",
}


def logged(text, prefix):
    lines = enumerate(f"$ mldoctor\n{text}Job succeeded".splitlines())
    return [prefix.format(line=number, second=number % 60) + line for number, line in lines]


@pytest.mark.slow
@pytest.mark.parametrize("form", DATA_FORMATS)
@pytest.mark.parametrize("log", LOG_PREFIXES)
def test_a_report_is_read_from_a_log(form, log):
    lines = logged(SAMPLE.render(form), LOG_PREFIXES[log])
    assert reader.parse("\n".join(lines)) == SAMPLE
    with pytest.raises(UsageError, match="cut off"):
        reader.parse("\n".join(lines[:-12]))


@pytest.mark.parametrize("form", DATA_FORMATS)
def test_a_log_with_several_writers(form):
    def interleaved(other):
        pairs = itertools.zip_longest(
            logged(SAMPLE.render(form), "app-1 | "), logged(other, "app-2 | "), fillvalue=""
        )
        return "\n".join(itertools.chain.from_iterable(pairs))

    assert reader.parse(interleaved("ready\n" * 900)) == SAMPLE
    with pytest.raises(UsageError, match="2 reports"):
        reader.parse(interleaved(saying("x").render(form)))


def as_docker_log(text):
    lines = [piece for line in text.splitlines(True) for piece in re.findall(r"(?s).{1,60}", line)]
    records = (
        {"log": log, "stream": stream, "time": "2026-03-01T23:59:59Z"}
        for line in lines
        for log, stream in ((line, "stdout"), ("a warning\n", "stderr"))
    )
    return "\n".join(map(json.dumps, records))


def as_notebook(**output):
    cell = {"cell_type": "code", "source": ["import mldoctor\n"], "outputs": [output]}
    return json.dumps({"cells": [cell], "nbformat": 4}, indent=1)


IN_JSON = {
    "GitHub issue": lambda text: json.dumps({"id": 1, "body": text.replace("\n", "\r\n")}),
    "GitHub comments": lambda text: json.dumps([{"body": "Which CPU?"}, {"body": text}], indent=2),
    "Go's escapes": lambda text: json.dumps({"body": text}).replace("<", "\\u003c"),
    "Docker": as_docker_log,
    "journald": lambda text: "\n".join(json.dumps({"MESSAGE": s}) for s in text.splitlines()),
    "notebook": lambda text: as_notebook(name="stdout", text=text.splitlines(True)),
}


@pytest.mark.parametrize("wrap", IN_JSON.values(), ids=IN_JSON)
def test_a_report_inside_other_json_is_read_or_refused_for_the_true_cause(wrap):
    for form in DATA_FORMATS:
        assert reader.parse(wrap(SAMPLE.render(form))) == SAMPLE
    refused = {
        SAMPLE.render("markdown")[:-900]: "cut off",
        JSON[:2000]: "cut off",
        SAMPLE.render("text"): "terminal text",
        SHORT: "--short",
        JSON + replace(SAMPLE, seconds=1.5).render("json"): "2 reports",
        "It is slow.\n": "not a report",
    }
    for text, cause in refused.items():
        with pytest.raises(UsageError, match=cause):
            reader.parse(wrap(text))


def test_a_report_that_a_notebook_displays_is_read():
    shown = SAMPLE._repr_html_()
    assert reader.parse(as_notebook(data={"text/html": shown.splitlines(True)})) == SAMPLE
    assert reader.parse(as_notebook(data={"application/json": json.loads(JSON)})) == SAMPLE
    with pytest.raises(UsageError, match="without its data"):
        reader.parse(as_notebook(data={"text/html": shown.partition("<!--")[0]}))


def block(data):
    return f"{saved.BEGIN}\n{base64.b64encode(zlib.compress(data)).decode()}\n{saved.END}"


JSON = SAMPLE.render("json")
SHORT = render(SAMPLE, "markdown", short=True)
BAD = {
    "empty": ("", "empty"),
    "cut JSON": (JSON[:2000], "cut off"),
    "cut Markdown": (SAMPLE.render("markdown")[:-900], "cut off"),
    "Markdown cut before its data": (SAMPLE.render("markdown")[:500], "cut off"),
    "short": (SHORT, "saved with --short"),
    "terminal text": (SAMPLE.render("text"), "holds no data"),
    "another tool": ('{"benchmarks": [], "version": 1}', "another tool"),
    "newer": (JSON.replace('"schema_version": 1', '"schema_version": 99'), "schema 99"),
    "wrong type": (JSON.replace('"mode": "', '"mode": 5, "x": "'), "not a valid report"),
    "deep": ('{"a":' * 100_000, "nested deeper"),
    "a little deep": (JSON.replace("{", '{"x": ' + "[" * 70 + "]" * 70 + ",", 1), "nested deeper"),
    "large": (" " * (17 << 20), "larger than the limit"),
    "bomb": (block(b" " * (20 << 20)), "unpacks to more"),
    "two": (JSON + saying("x").render("json"), "2 reports"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BAD)
def test_bad_input_gets_one_line_that_names_the_cause(name):
    text, said = BAD[name]
    done = run("show", "-", input=text, keep=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert said in done.stderr


@pytest.mark.slow
@seeded
@given(
    st.sampled_from(DATA_FORMATS),
    st.floats(0, 1),
    st.integers(0, 200),
    st.text(string.printable, max_size=4),
)
def test_damage_is_refused_cleanly_or_is_harmless(form, where, length, filler):
    text = SAMPLE.render(form)
    at = int(where * len(text))
    try:
        read = reader.parse(text[:at] + filler + text[at + length :])
    except UsageError as error:
        assert "\n" not in str(error)
    else:
        assert read == SAMPLE or form == "json"
        assert all(read.render(each) for each in EVERY_FORMAT)


@pytest.mark.parametrize("number", ["0", "-1", "1e308", "1e-320", "1e999"])
def test_absurd_numbers_still_render(number):
    try:
        read = reader.parse(re.sub(r'(": )\d+\.\d+(e-?\d+)?', rf"\g<1>{number}", JSON))
    except UsageError:
        assert number == "1e999"
    else:
        assert all(read.render(each) for each in EVERY_FORMAT)


def tags(html):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append(
        (tag, [name for name, _ in attributes])
    )
    parser.feed(html)
    return found


@pytest.mark.slow
@seeded
@given(
    st.lists(
        st.sampled_from(
            [
                *"<>&\"'`*_|[]()!#\n\\x ",
                "<script>",
                "](x)",
                "```",
                "\x1b[2J",
                "</details>",
                "1. ",
                "- ",
                "---",
                "@you",
            ]
        ),
        min_size=1,
    )
)
def test_others_text_stays_text(pieces):
    # A variable with a control character becomes a comment, so both sides get one.
    nasty, plain = saying("".join(pieces) + "\a"), saying("x\a")
    as_html = MarkdownIt("commonmark").enable("table").render
    pages = (tags(each.render("html")) for each in (nasty, plain))
    ours, theirs = ([tag for tag in page if tag != ("code", [])] for page in pages)
    assert ours == theirs  # a pair of backticks is meant to show as code
    assert tags(as_html(nasty.render("markdown"))) == tags(as_html(plain.render("markdown")))
    assert not any("\x1b" in nasty.render(form) for form in EVERY_FORMAT)
    assert ElementTree.fromstring(nasty.render("junit")).find("*/testcase") is not None


def test_the_page_loads_nothing_and_has_its_charts():
    page = SAMPLE.render("html")
    assert not {"script", "link", "img", "iframe"} & {tag for tag, _ in tags(page)}
    assert not {"src", "href"} & {name for _, names in tags(page) for name in names}
    assert all(
        title in page for title in ("with the fix", "Thread scaling", "Precisions against float32")
    )
    assert "<html" not in SAMPLE._repr_html_()


@pytest.mark.slow
@pytest.mark.parametrize(("count", "carried"), [(500, True), (20_000, False)])
def test_markdown_fits_a_ticket(count, carried):
    packages = tuple(
        Package(f"package-{zlib.crc32(bytes(n)):x}", f"{n}.{n % 7}.0") for n in range(count)
    )
    large = replace(
        SAMPLE, facts=replace(SAMPLE.facts, python=replace(SAMPLE.facts.python, packages=packages))
    )
    text = large.render("markdown")
    read = reader.parse(text)
    assert len(text) < 65_536
    assert (read.findings, read.facts.benchmarks) == (large.findings, large.facts.benchmarks)
    assert (read == large, "to fit a ticket" not in text) == (carried, carried)


def test_markdown_whose_data_did_not_fit_says_so_when_it_is_read(monkeypatch):
    monkeypatch.setattr(markdown, "MAX_CHARACTERS", 3000)
    with pytest.raises(UsageError, match="too large for Markdown"):
        reader.parse(SAMPLE.render("markdown"))


@pytest.mark.slow
def test_short_applies_to_each_markdown_output_and_to_nothing_else(tmp_path):
    files = ["-o", tmp_path / "a.md", "-o", tmp_path / "a.json"]
    alone = run("show", FIXTURES[0], "--short", *files, keep=False)
    assert alone.stdout == (tmp_path / "a.md").read_text("utf-8") == SHORT
    assert mldoctor.load(tmp_path / "a.json") == replace(SAMPLE, named_after_host=False)
    as_text = run("show", FIXTURES[0], "--short", "--format", "text", *files, keep=False)
    assert as_text.returncode == 0 and "<details>" not in as_text.stdout
    unused = run("show", FIXTURES[0], "--short", "--format", "json", keep=False)
    assert (unused.returncode, unused.stdout) == (2, "") and "for Markdown" in unused.stderr


@pytest.mark.slow
def test_show_converts_and_gates(tmp_path):
    done = run("show", FIXTURES[0], "-o", tmp_path / "a.md", "--fail-on", "warning", keep=False)
    assert done.returncode == 1
    assert mldoctor.load(tmp_path / "a.md") == replace(
        mldoctor.load(FIXTURES[0]), named_after_host=False
    )
    assert run("fix", FIXTURES[0], keep=False).returncode == 2
