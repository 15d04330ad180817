"""What XGBoost's rows in library.toml ask."""

from mldoctor import Facts


def has_cgroup_v2(facts: Facts) -> bool:
    probe = facts.probes.get("xgboost")
    return probe is not None and probe.values.get("cgroup_v1") is False
