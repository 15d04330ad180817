"""XGBoost's OpenMP pool."""

import os
from typing import Any, Dict

import xgboost

from mldoctor_worker import native
from mldoctor_worker.arrays import table
from mldoctor_worker.timing import Workload

CGROUP_V1_QUOTA = "/sys/fs/cgroup/cpu/cpu.cfs_quota_us"  # all that XGBoost 1.6 to 2.0.0 reads


def probe() -> Dict[str, Any]:
    return {
        "pool": native.openmp_pool(xgboost.core._LIB._name),
        "cgroup_v1": os.path.exists(CGROUP_V1_QUOTA),
    }


def boosting(size: int) -> Workload:
    features, target = table(size)
    data, sample = xgboost.DMatrix(features, target), xgboost.DMatrix(features[:32])
    options = {"tree_method": "hist", "max_depth": 5, "verbosity": 0}
    return lambda: xgboost.train(options, data, 4).predict(sample), 1
