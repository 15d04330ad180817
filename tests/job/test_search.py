"""The search of `compare A B -- COMMAND`, on made-up packages and a simulated clock."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from packaging.version import Version

from helpers import stack_of
from mldoctor.compare.answer import Answer
from mldoctor.environments.distributions import Distribution
from mldoctor.environments.installation import Installation, Interpreter
from mldoctor.environments.mixes import Mixer
from mldoctor.errors import CannotMix
from mldoctor.experiments.culprits import CulpritSearch
from mldoctor.experiments.releases import examine_releases
from mldoctor.model.environment import Environment
from mldoctor.model.job import Job
from mldoctor.testing import make_facts
from mldoctor.workloads.side import Side
from simulation import Simulation


def package(name, version, requires=(), abi=None):
    return Distribution(
        name=name, version=version, folder="/x", paths=(name,), requires=requires, abi=abi
    )


def side(version, *own, count=15, series="3.11", variables=None):
    packages = [*(package(f"p{n:03}", version) for n in range(count)), *own]
    python = Interpreter(
        **dict.fromkeys(("executable", "program"), "/env/bin/python"),
        **dict.fromkeys(("home", "prefix", "scripts"), "/env"),
        **dict.fromkeys(("build", "abi"), series),
        version=f"{series}.0",
        free_threaded=False,
        folders=(),
    )
    return {
        "installation": Installation(python=python, distributions={p.name: p for p in packages}),
        "environment": Environment(python=python.executable, variables=variables or {}),
    }


def search(seconds, slow=None, fast=None, *, hot=None, noise=0.04, seed=0, budget=600, index=None):
    """`seconds` gives a run's time from its versions and variables, or None if it fails.

    `hot` is the package in which the profiles show the time.
    """

    def seconds_of(side):
        installed = side.mixer.mix(side.changes) if side.mixer else side.installation
        versions = {name: each.version for name, each in installed.distributions.items()}
        return seconds(versions | dict(side.environment.variables))

    def mixer_for(slow, fast):
        return Mixer(slow.installation, fast.installation, Path(), index)

    job = Simulation(seconds_of, noise=noise, seed=seed, budget_s=budget)
    sides = [
        Side(name=name, command=(), **given)
        for name, given in (("old", fast or side("1")), ("new", slow or side("2")))
    ]
    stack = stack_of(f"<module> (job.py:1);work (/x/site-packages/{hot}/core.py:5)")
    firsts = {side.name: job.warm_up(side).seconds for side in sides}
    stacks = {name: {stack: seconds} if hot else {} for name, seconds in firsts.items()}
    found, releases = CulpritSearch(job.trials, sides, stacks, mixer_for), []
    with job.trials.until_stopped():
        found.run()
        releases += examine_releases(found, found.culprits[0], index) if index else []
    answer = Answer(found, make_facts(), releases)
    comparison = answer.comparison({name: Job("", seconds) for name, seconds in firsts.items()})
    report = SimpleNamespace(comparison=comparison, tuning=job.trials.tuning())
    return report, answer.findings(), job.trials.count


def slowed_by(*names):
    return lambda have: 1 + sum(1.5 for name in names if have.get(name) == "2")


def blamed(findings, kind="compare.culprit"):
    return [finding.subject for finding in findings if finding.id == kind]


@pytest.mark.parametrize(("count", "most_runs", "step"), [(15, 14, 1), (200, 25, 37)])
def test_one_culprit_is_found_within_the_promised_runs_with_no_profile(count, most_runs, step):
    for number in range(0, count, step):
        name = f"p{number:03}"
        sides = side("2", count=count), side("1", count=count)
        _, findings, runs = search(slowed_by(name), *sides, seed=number)
        assert blamed(findings) == [name] and runs <= most_runs


def test_the_profiles_lead_straight_to_the_culprit_and_name_its_function():
    _, (finding,), runs = search(slowed_by("p011"), hot="p011")
    assert runs == 9 and finding.trial.verdict == "confirmed"
    assert "with p011 2 than with p011 1" in finding.summary
    assert finding.evidence[0] == "The time grew in work (p011/core.py)."
    assert finding.remedy.commands == ("/env/bin/python -m pip install p011==1",)


def test_a_package_that_only_holds_the_time_is_not_blamed():
    assert blamed(search(slowed_by("p003"), hot="p011")[1]) == ["p003"]


@pytest.mark.parametrize("noise", [0.04, 0.15, 0.3])
def test_noise_alone_blames_nothing(noise):
    for seed in range(20):
        assert search(slowed_by(), hot="p001", noise=noise, seed=seed)[1] == ()


def test_a_slow_first_run_is_no_gap():
    times = iter([1, 4])
    found, findings, _ = search(lambda have: next(times, 1), hot="p001")
    assert findings == () and found.comparison.gaps == ()
    assert found.tuning.reason_code == "cache" and not found.comparison.alike


def test_equal_sides_are_called_equally_fast():
    assert search(slowed_by())[0].comparison.alike == ("job",)


def test_a_mix_that_ends_at_once_has_not_done_the_work():
    def seconds(have):
        return 0.04 if have["p001"] != have["p002"] else slowed_by("p009")(have)

    found, findings, _ = search(seconds, hot="p001")
    assert blamed(findings) == ["p009"]
    assert "too early" in found.tuning.attempts[0].remark


def test_a_swap_that_explains_little_is_no_suspect_when_time_runs_out():
    def seconds(have):
        return (2.23 if "PATH" in have else 1) * (1.3 if have["p001"] == "2" else 1)

    slow = side("2", variables={"PATH": "slow"})
    _, (finding,), _ = search(seconds, slow, hot="p001", noise=0, budget=12)
    assert finding.id == "compare.unexplained" and "2.9× slower" in finding.summary
    assert "With p001 1 it ran 1.3× faster" in finding.evidence[0]
    assert "were not tried: p000, p002" in finding.evidence[1]


def test_a_machine_that_changes_its_speed_leaves_no_remainder():
    """The first run of the slower side falls into a slow spell."""
    spells = iter([1, 1.5])
    _, findings, runs = search(lambda have: next(spells, 1) * slowed_by("p004")(have), hot="p004")
    assert [finding.id for finding in findings] == ["compare.culprit"] and runs <= 14


def test_the_sides_change_places_when_the_first_runs_misled():
    times = iter([1.2, 1])
    _, findings, _ = search(lambda have: next(times, None) or slowed_by("p004")(have))
    assert findings[0].side == "new" and blamed(findings) == ["p004"]


def test_two_culprits_are_each_confirmed():
    found, findings, _ = search(slowed_by("p002", "p012"))
    assert blamed(findings) == ["p002", "p012"] and findings[1].trial.given == ("p002",)
    assert found.comparison.gaps[0].unexplained < 1.2


def test_two_packages_that_help_only_together_are_named_together():
    _, (finding,), _ = search(lambda have: 1 if have["p002"] == have["p012"] == "1" else 3)
    assert "p002 2 and p012 2 than with p002 1 and p012 1" in finding.summary


@pytest.mark.parametrize("requirement", ["p005<2", "p005"])
def test_a_package_that_must_move_too_is_not_blamed(requirement):
    def seconds(have):
        return None if (have["top"], have["p005"]) == ("1", "2") else slowed_by("top")(have)

    sides = side("2", package("top", "2")), side("1", package("top", "1", (requirement,)))
    _, (finding,), _ = search(seconds, *sides, hot="top")
    assert "with top 2 than with top 1." in finding.summary
    assert "The swap also needs p005 1." in finding.evidence
    assert finding.remedy.commands[0].endswith("top==1 p005==1")


def test_the_culprit_may_be_what_a_suspect_pulls_along():
    sides = side("2", package("top", "2")), side("1", package("top", "1", ("p005<2",)))
    assert blamed(search(slowed_by("p005"), *sides, hot="top")[1]) == ["p005"]


def test_a_package_on_one_side_only():
    _, (added,), _ = search(slowed_by("extra"), side("2", package("extra", "2")))
    assert "with extra 2 than with no extra" in added.summary
    assert " uninstall " in added.remedy.commands[0]
    sides = side("2"), side("1", package("speedups", "1"))
    _, (missing,), _ = search(lambda have: 1 if "speedups" in have else 3, *sides)
    assert "with no speedups than with speedups 1" in missing.summary


def test_a_variable_is_blamed_and_an_unknown_ones_value_is_not_shown():
    sides = side("2", variables={"OMP_NUM_THREADS": "2"}), side("1")
    assert search(slowed_by("OMP_NUM_THREADS"), *sides)[1][0].remedy.unset == ("OMP_NUM_THREADS",)
    sides = side("2", variables={"CACHE": "2"}), side("1", variables={"CACHE": "hunter2hunter2"})
    found, findings, _ = search(slowed_by("CACHE"), *sides)
    assert blamed(findings) == ["CACHE"]
    assert "hunter2" not in repr((findings, found))


def test_what_no_swap_explains_is_said():
    slow = side("2", variables={"PATH": "slow"})  # which is never swapped
    found, findings, _ = search(lambda have: slowed_by("p001")(have) * (1 + ("PATH" in have)), slow)
    assert [finding.id for finding in findings] == ["compare.culprit", "compare.unexplained"]
    assert found.comparison.gaps[0].unexplained == pytest.approx(2, rel=0.15)


def test_across_pythons_a_compiled_package_is_only_a_suspect():
    slow = side("2", package("big", "2", abi="3.8"), series="3.8")
    fast = side("1", package("big", "1", abi="3.6"), series="3.6")
    _, (finding,), _ = search(slowed_by("big"), slow, fast, hot="big")
    assert (finding.id, finding.trial) == ("compare.suspect", None)
    assert "big 2 in place of big 1. This is not proved." in finding.summary


def test_when_the_budget_ends_it_says_what_it_knew():
    found, (finding,), _ = search(slowed_by("p011"), hot="p011", budget=9)
    assert found.tuning.unfinished == "the budget ran out"
    assert (finding.id, finding.severity, finding.subject) == ("compare.suspect", "note", "p011")


class Index:
    def releases(self, python, name, oldest):
        return [Version(v) for v in ("1", "1.1", "1.2", "1.3", "1.4", "1.5", "2", "2.1", "3")]

    def fetch(self, python, name, versions):
        if versions == "==1.3":
            raise CannotMix("no wheel")
        return package(name, versions.removeprefix("=="))


def test_releases_are_bisected_round_one_that_cannot_be_had():
    _, (finding,), _ = search(
        lambda have: 3 if 1.3 <= float(have["p001"]) < 3 else 1, index=Index()
    )
    assert finding.evidence[:2] == (
        "The newest release for this Python, 3, has fixed it.",
        "The first slow release is 1.4, and 1.2 is fast. Between them, 1.3 did not run.",
    )


def test_on_a_noisy_machine_both_culprits_are_nearly_always_found_and_nothing_else():
    answers = [blamed(search(slowed_by("p002", "p012"), noise=0.1, seed=n)[1]) for n in range(30)]
    assert all(set(names) <= {"p002", "p012"} for names in answers)
    assert sum(len(names) == 2 for names in answers) >= 27


def test_a_package_from_a_link_is_never_asked_of_the_public_index():
    sides = (side(v, replace(package("corp", v), is_linked=True)) for v in "21")
    (finding,) = search(slowed_by("corp"), *sides)[1]
    assert finding.subject == "corp" and finding.remedy.commands == ()
