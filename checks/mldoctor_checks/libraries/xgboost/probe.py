"""XGBoost's OpenMP pool."""

import math
import os
from pathlib import Path
from typing import Any, Dict, Optional

import xgboost

from mldoctor_worker import native
from mldoctor_worker.arrays import table
from mldoctor_worker.timing import Workload

CGROUP_V1_QUOTA = "cpu/cpu.cfs_quota_us"  # all that XGBoost 1.6 to 2.0.0 reads


def probe(cgroups: Path = Path("/sys/fs/cgroup")) -> Dict[str, Any]:
    pool, most = native.openmp_pool(xgboost.core._LIB._name), _threads_in_quota(cgroups)
    if pool and most:
        pool["threads"] = min(pool["threads"], most)
    return {"pool": pool, "cgroup_v1": os.path.exists(cgroups / CGROUP_V1_QUOTA)}


def _threads_in_quota(cgroups: Path) -> Optional[int]:
    """Read the quota as threading_utils.cc does: at the top of the mount, and not from a nested group."""
    try:
        if (cgroups / "cpu.max").exists():
            quota, period = map(int, (cgroups / "cpu.max").read_text().split())
            return math.ceil(quota / period)
        quota = int((cgroups / CGROUP_V1_QUOTA).read_text())
        period = int((cgroups / "cpu/cpu.cfs_period_us").read_text())
    except (OSError, ValueError):  # "max" is no quota
        return None
    return max(quota // period, 1) if quota > 0 else None


def boosting(size: int) -> Workload:
    features, target = table(size)
    data, sample = xgboost.DMatrix(features, target), xgboost.DMatrix(features[:32])
    options = {"tree_method": "hist", "max_depth": 5, "verbosity": 0}
    return lambda: xgboost.train(options, data, 4).predict(sample), 1
