"""When a rule or a trend speaks, given a job's profile."""

import pytest

from helpers import judged
from mldoctor.report.verdict import verdict as answer
from mldoctor.testing import make_facts, run_check
from mldoctor_checks.job import time as checks
from mldoctor_checks.job import trends


def activity(samples, *names, overhead=0, doing="computing"):
    matches = [{"rule": name, "place": "job.py:7", "call": "lib.call"} for name in names]
    common = {"role": "main", "doing": doing, "place": "job.py:7", "call": "lib.call"}
    return {**common, "samples": samples, "overhead_samples": overhead, "rules": matches}


def facts(*activities, cpus=1, usage=(), **job):
    steady = {"type": "Usage", "start_s": 1, "seconds": 9, "cpus": cpus, **dict(usage)}
    shape = {"processes": 1, "threads": cpus, "busiest_thread_cpus": 1}
    job = {"program": "python", "seconds": 10, "python": True, **job}
    return make_facts(job={**job, "steady": steady, "shape": shape, "activities": activities})


def told(*activities, **more):
    found = run_check(checks.pattern, facts(*activities, **more))
    return [(finding.severity, finding.subject, finding.share) for finding in found]


def test_two_faults_are_both_told_with_their_own_shares():
    found = told(activity(30, "pandas.iterrows"), activity(60, "numpy.grow-in-loop"), activity(10))
    assert found == [("warning", "numpy.grow-in-loop", 0.6), ("warning", "pandas.iterrows", 0.3)]


def test_a_rule_with_a_small_share_or_few_samples_is_silent():
    assert told(activity(10, "pandas.iterrows"), activity(90)) == []
    assert told(activity(5, "pandas.iterrows"), activity(10)) == []


def test_a_general_rule_needs_overhead_and_gives_way():
    assert told(activity(99, "pandas.small-calls", overhead=1)) == []
    assert told(activity(99, "pandas.small-calls", overhead=20))[0][1] == "pandas.small-calls"
    both = activity(99, "pandas.small-calls", "pandas.iterrows", overhead=20)
    assert [name for _, name, _ in told(both)] == ["pandas.iterrows"]


def test_a_thread_limit_in_code_is_blamed_only_while_cores_are_idle():
    assert told(activity(99, "torch.one-thread-in-code"))
    assert not told(activity(99, "torch.one-thread-in-code"), cpus=7)


@pytest.mark.parametrize(("gpu_share", "speaks"), [(0.3, True), (0.95, False)])
def test_waiting_for_the_gpu_is_a_fault_only_if_the_gpu_idles(gpu_share, speaks):
    found = told(activity(99, "torch.wait-for-gpu"), on_gpu=True, usage={"gpu_share": gpu_share})
    assert bool(found) is speaks


def test_rows_that_a_rule_explains_get_no_advice_about_workers():
    rows = activity(90, "torch.loader-in-memory", doing="preparing-input")
    assert run_check(checks.waiting_for_input, facts(rows, frameworks=["torch"])) == []


@pytest.mark.parametrize(
    ("verdict", "speedup", "severity", "said"),
    [
        ("confirmed", 4, "warning", "about 2.5× faster (an estimate)"),
        ("confirmed", 1.15, "note", "about 1.1× faster"),
        ("ruled_out", 0.3, "note", ""),
        ("untested", None, "note", ""),
    ],
)
def test_a_trial_of_the_operation_decides(verdict, speedup, severity, said):
    values = {"torch.device": "cpu", "torch.dtype": "bfloat16"}
    looks = [
        {"place": "a.py:1", "values": values, "looks": 80},
        {"place": "", "values": {}, "looks": 20},
    ]
    trial = {"verdict": verdict, "benchmark": "x", "speedup": speedup}
    trials = [{"rule": "torch.half-precision-on-cpu", "trial": trial}]
    [found] = run_check(checks.pattern, facts(activity(99), observations=looks, trials=trials))
    assert (found.severity, found.share) == (severity, 0.8) and said in " ".join(found.evidence)


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
@pytest.mark.parametrize(
    ("verdict", "outcome", "is_advised"),
    [
        ("ruled_out", "The fix made no clear difference", False),
        ("inconclusive", "Could not tell whether the fix helps", True),
    ],
)
def test_a_fix_that_its_trial_did_not_confirm_is_not_the_answer(form, verdict, outcome, is_advised):
    looks = [
        {"place": "a.py:1", "values": {"torch.device": "cpu", "torch.threads": "1"}, "looks": 9}
    ]
    trial = {"verdict": verdict, "benchmark": "x", "speedup": 1, "low": 0.9, "high": 1.1}
    trials = [{"rule": "torch.one-thread", "trial": trial}]
    report = judged(facts(activity(99), observations=looks, trials=trials), "job")
    shown = " ".join(report.render(form).partition("MLDOCTOR REPORT-")[0].split())
    assert answer(report).text.startswith("No known problem was confirmed.")
    assert outcome in shown and ("Remove torch.set" in shown) is is_advised


@pytest.mark.parametrize(
    ("samples", "looks", "shares"), [(90, 10, [0.9]), (65, 65, []), (90, 2, [])]
)
def test_a_dense_table_is_blamed_only_if_the_forward_pass_is_short(samples, looks, shares):
    seen = [
        {"place": "a.py:1", "values": {"torch.dense_table": "True"}, "looks": looks},
        {"place": "", "values": {}, "looks": 100 - looks},
    ]
    profile = activity(samples, "torch.dense-embedding"), activity(100 - samples)
    assert [share for _, _, share in told(*profile, observations=seen)] == shares


def test_a_busy_job_is_not_called_healthy_and_is_pointed_to_deep():
    [found] = run_check(checks.compute_bound, facts(activity(99), cpus=8, frameworks=["torch"]))
    assert found.summary.startswith("No known problem matched.")
    assert "100% of the time goes to lib.call at job.py:7" in found.summary
    assert "--deep" in found.remedy.text


@pytest.mark.parametrize(
    ("megabytes", "grows"),
    [(range(200, 900, 50), True), ([200] * 7 + [900] * 7, False), (range(200, 270, 5), False)],
)
def test_memory_must_keep_growing(megabytes, grows):
    timeline = [
        {
            "type": "Usage",
            "start_s": 1 + n / 2,
            "seconds": 0.5,
            "cpus": 1,
            "memory_bytes": mb * 10**6,
        }
        for n, mb in enumerate(megabytes)
    ]
    assert bool(run_check(trends.memory_growth, facts(timeline=timeline))) is grows


@pytest.mark.parametrize(("waiting", "speaks"), [(8, True), (0.2, False)])
def test_threads_that_wait_for_a_cpu_are_noted(waiting, speaks):
    found = run_check(trends.waiting_threads, facts(cpus=8, usage={"waiting_cpus": waiting}))
    assert bool(found) is speaks


@pytest.mark.parametrize(("seconds", "speaks"), [(8, True), (3, False)])
def test_a_long_start_up_is_broken_down(seconds, speaks):
    importing = {**activity(75, doing="importing"), "call": "import torch"}
    activities = [importing, activity(25, doing="compiling")]
    phases = [{"start_s": 0, "seconds": seconds, "is_start_up": True, "activities": activities}]
    found = run_check(trends.start_up, facts(phases=phases))
    expected = (
        "Start-up took 8.0 s of 10.0 s, mostly for import torch (6.0 s) and compiling (2.0 s)."
    )
    assert [finding.summary for finding in found] == [expected] * speaks


def test_a_job_that_deep_could_not_enter_still_gets_its_rules_and_its_report():
    blind = facts(activity(99, "pandas.iterrows"), observations={"type": "unknown", "reason": "-I"})
    assert [found.subject for found in run_check(checks.pattern, blind)] == ["pandas.iterrows"]
    assert "loop over the rows" in judged(blind).render()


def test_a_wait_that_a_rule_describes_counts_in_the_thread_that_the_job_waits_for():
    waiting = {**activity(80, "sklearn.pool-for-each-call", doing="idle"), "role": "thread"}
    asleep = {**activity(100, doing="idle"), "role": "thread"}
    activities = [activity(100, doing="idle"), waiting, asleep]
    found = told(phases=[{"start_s": 0, "seconds": 100, "activities": activities}])
    assert found == [("warning", "sklearn.pool-for-each-call", 0.8)]


def test_a_trade_off_stays_a_note_whatever_it_gains():
    looks = [
        {"place": "a.py:1", "values": {"torch.layer": "True", "torch.dtype": "float64"}, "looks": 9}
    ]
    trial = {"verdict": "confirmed", "benchmark": "x", "speedup": 2, "low": 1.9, "high": 2.1}
    trials = [{"rule": "torch.double-precision", "trial": trial}]
    report = judged(facts(activity(99), observations=looks, trials=trials), "job")
    assert report.findings[0].subject == "torch.double-precision" and not report.failing("warning")
    assert answer(report).text.startswith("The only gain that was found can change the results.")
