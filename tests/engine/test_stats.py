import random

import pytest

from mldoctor.environments.minimise import minimise
from mldoctor.experiments import policy, stats
from mldoctor.model.environment import names_of, unsetting
from mldoctor.workloads.benchmark import same_digest


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (1.11, 1.15, "confirmed"),
        (1.1, 1.19, "ruled_out"),
        (1.1, 1.2, "inconclusive"),
        (0.5, 3, "inconclusive"),
    ],
)
def test_the_contracts_thresholds(low, high, verdict):
    assert policy.verdict_of(stats.Estimate(value=low, low=low, high=high)) == verdict


@pytest.mark.parametrize(
    ("count", "rank"), [(1, 0), (6, 0), (8, 0), (9, 1), (12, 2), (20, 5), (30, 9)]
)
def test_the_interval_has_the_sign_tests_ranks(count, rank):
    found = stats.estimate(range(count))
    assert (found.low, found.high) == (rank, count - 1 - rank)


def test_the_interval_holds_the_truth_despite_stalls():
    draw = random.Random(0)

    def ratio():
        return 2 * draw.lognormvariate(0, 0.1) * draw.choice([1] * 8 + [0.2, 5])

    intervals = [stats.estimate([ratio() for _ in range(12)]) for _ in range(1000)]
    assert sum(each.low <= 2 <= each.high for each in intervals) >= 945


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ([100.01, 0.01], True),
        ([101, 0], False),
        ([100, None], False),
        ([100], False),
        (None, False),
    ],
)
def test_results_agree_within_a_tolerance_of_their_scale(other, same):
    assert same_digest([100, 0], other, 1e-3) is same


@pytest.mark.parametrize("guilty", [{"v0"}, {"v39"}, {"v3", "v4"}, {"v1", "v20", "v38"}])
def test_bisection_finds_variables_that_must_all_go(guilty):
    every = unsetting(f"v{n}" for n in range(40))
    assert names_of(minimise(every, lambda changes: guilty <= names_of(changes))) == guilty


def test_changes_that_cannot_be_tested_apart_stay_together():
    def helps(changes):
        names = names_of(changes)
        return None if ("b" in names) != ("d" in names) else "b" in names

    assert names_of(minimise(unsetting("abcde"), helps)) == {"b", "d"}
