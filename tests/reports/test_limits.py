"""Reports with very many findings, or with odd characters."""

import random
from xml.etree import ElementTree

import pytest

from mldoctor import Finding, Remedy
from mldoctor.model.report import CheckResult, Report
from mldoctor.report.reader import parse
from mldoctor.testing import make_facts

GITHUB_LIMIT = 65_536


def unmet(count):
    names = [f"package-{random.Random(n).getrandbits(48):x}" for n in range(count)]
    findings = tuple(
        Finding(
            "error",
            f"Required {name}>=1.0; found no {name}.",
            remedy=Remedy(
                "Install it:", commands=(f"/env/bin/python -m pip install '{name}>=1.0'",)
            ),
            id=f"require.{name}>=1.0",
        )
        for name in names
    )
    checks = tuple(CheckResult(each.id, "found") for each in findings)
    return Report("0", "preflight", make_facts(), checks, findings)


def test_markdown_shows_fewer_findings_to_fit_a_ticket_and_still_carries_all():
    report = unmet(400)
    text = report.render("markdown")
    assert len(text) < GITHUB_LIMIT and "350 more findings: not shown" in text
    assert parse(text) == report


@pytest.mark.slow
def test_markdown_says_so_if_even_the_data_does_not_fit():
    text = unmet(5000).render("markdown")
    assert len(text) < GITHUB_LIMIT and "5000 errors" in text and "The data is left out" in text


def test_junit_parses_whatever_characters_an_error_holds():
    odd = "".join(map(chr, [0, 0x1B, 0xD800, 0xFFFE, 0xFFFF, 0x10FFFF]))
    checks = (CheckResult("a.b", "failed", odd),)
    report = Report("0", "quick", make_facts(), checks, (Finding("error", odd, id="c.d"),))
    assert ElementTree.fromstring(report.render("junit"))[0].get("failures") == "1"
