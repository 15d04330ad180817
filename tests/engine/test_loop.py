"""The trial loop, on workloads whose rates are made up."""

import itertools
from types import SimpleNamespace

from mldoctor.experiments import policy
from mldoctor.experiments.loop import measure_pairs, run_trial
from mldoctor.model.findings import Trial
from mldoctor.model.record import Unknown
from mldoctor.process.deadline import Deadline

NEVER_BUSY = SimpleNamespace(read=lambda: Unknown("simulated"), since=lambda start: start)


def workload(measure):
    return SimpleNamespace(
        measure=measure, same_result_as=lambda _: True, untested=lambda: Trial("untested", "toy")
    )


def test_the_sides_take_turns_to_go_first_and_keep_their_own_rates():
    order = []
    before = workload(lambda turn: order.append(f"a{turn}") or 1)
    after = workload(lambda turn: order.append(f"b{turn}") or 2)
    assert measure_pairs(before, after, policy.rough(4), Deadline()) == [(1, 2)] * 4
    assert order == ["a0", "b0", "b0", "a0", "a1", "b1", "b1", "a1"]


def test_an_advantage_of_going_second_is_not_confirmed_as_a_gain():
    rates = itertools.cycle([1, 1.5])  # the first run of a pair warms the cache for the second
    side = workload(lambda turn: next(rates))
    trial = run_trial(side, side, policy.BENCHMARK, Deadline(), NEVER_BUSY)
    assert trial.verdict != "confirmed" and trial.low < 1 < trial.high
