"""The recorded facts of each clinic case still give the same findings."""

import json

import pytest

from helpers import registry
from replay.record import FINDINGS, recorded_facts, replayed

EXPECTED = json.loads(FINDINGS.read_text("utf-8"))
FACTS = recorded_facts()


@pytest.mark.parametrize("case", FACTS)
def test_the_findings_stay(case):
    assert replayed(FACTS[case], registry()) == EXPECTED[case]
