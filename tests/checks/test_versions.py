"""Each known regression shows only where it can apply."""

import pytest

from helpers import found, library
from mldoctor.monitor.counters.contents import library_of
from mldoctor_checks.system import versions

QUOTA = {"limits": {"quota_cpus": 2.0}}
NVIDIA = {"gpus": [{"name": "card"}]}


def notes(packages, modules=(), **changes):
    python = {
        "packages": [{"name": name, "version": version} for name, version in packages.items()],
        "modules": dict.fromkeys(modules, "/env/module.py"),
    }
    return found(versions.regression, python=python, **changes)


def job(*frameworks, **more):
    return {"program": "python", "seconds": 9, "frameworks": frameworks, **more}


@pytest.mark.parametrize(
    ("version", "cgroup_v1", "shown"),
    [("1.7.6", False, 1), ("1.7.6", True, 0), ("1.5.2", True, 1), ("2.0.1", False, 0)],
)
def test_xgboost_misses_only_some_quotas(version, cgroup_v1, shown):
    probes = {"xgboost": {"values": {"cgroup_v1": cgroup_v1}}}
    assert len(notes({"xgboost": version}, machine=QUOTA, probes=probes)) == shown
    assert not notes({"xgboost": version}, probes=probes)


@pytest.mark.parametrize(
    ("kernel", "huge_pages", "shown"),
    [("5.0.0-37-generic", "madvise", 1), ("4.4.0", "never", 0), ("6.8.0", "madvise", 0)],
)
def test_numpys_huge_pages_stall_on_the_kernels_of_its_source(kernel, huge_pages, shown):
    machine = {"system": {"release": kernel}, "memory": {"huge_pages": huge_pages}}
    assert len(notes({"numpy": "1.18.1"}, machine=machine)) == shown


def test_the_jax_flag_comes_with_its_risk_and_only_on_the_cpu():
    def beside_a_gpu(build, visible):
        probes = {"jax": {"gpu": {"build": build, "visible": visible}}}
        return notes({"jaxlib": "0.4.33"}, machine=NVIDIA, probes=probes)

    (note,) = beside_a_gpu("cpu", 0)
    assert "much slower" in note.remedy.text
    assert note.experiment.if_confirmed == "note"
    assert not beside_a_gpu("cuda", 1)


def test_l_bfgs_b_needs_pytorch_and_a_threaded_openblas():
    def shown(scipy, **changes):
        probes = {"numpy": library(), "scipy": scipy}
        return bool(notes({"scipy": "1.15.1"}, ["torch"], probes=probes, **changes))

    assert shown(library())
    assert shown(library(), job=job("scipy", "torch"))
    assert not shown(library(), job=job("scipy"))
    assert not shown(library(threads=1))
    assert not shown(library("mkl"))


@pytest.mark.parametrize(
    ("version", "cudnn", "build", "shown"),
    [
        ("2.9.0+cu128", "9.15.0.57", "cuda", 1),
        ("2.9.1", "9.10.2.21", "cuda", 1),
        ("2.9.1", "9.15.0.57", "cuda", 0),
        ("2.9.0+cpu", "9.10.2.21", "cpu", 0),
    ],
)
def test_pytorchs_3d_convolutions_need_a_gpu_build(version, cudnn, build, shown):
    probes = {"torch": {"gpu": {"build": build, "visible": int(build == "cuda")}}}
    packages = {"torch": version, "nvidia-cudnn-cu12": cudnn}
    assert len(notes(packages, machine=NVIDIA, probes=probes)) == shown
    assert not notes(packages, machine=NVIDIA, probes=probes, job=job("torch", on_gpu=False))


def test_pandas_is_judged_in_a_job_that_loaded_it():
    assert notes({"pandas": "1.5.1"}, job=job("numpy", "pandas"))
    assert not notes({"pandas": "1.5.1"}, job=job("numpy"))


def test_watch_can_see_every_package_of_the_table():
    for name in {name for name, _ in versions.ROWS}:
        assert library_of(f"/env/site-packages/{name}/core.py") == name


@pytest.mark.parametrize(("version", "shown"), [("2.8.3", 0), ("2.11.1", 1), ("2.12.1", 0)])
def test_keras_augments_one_image_at_a_time_until_2_12(version, shown):
    fixes = [n.remedy.text for n in notes({"tensorflow": version}) if "Random*" in n.summary]
    assert ["Upgrade to 2.12" in fix for fix in fixes] == [True] * shown


def test_jaxs_slow_loops_outlast_the_old_flag():
    (note,) = notes({"jaxlib": "0.10.2"})
    (flag,) = [word for word in note.remedy.text.split() if word.startswith("--")]
    assert "thunk" not in flag
    assert not notes({"jaxlib": "0.10.2"}, variables={"XLA_FLAGS": flag})
    assert not notes({"jaxlib": "0.12.0"})
