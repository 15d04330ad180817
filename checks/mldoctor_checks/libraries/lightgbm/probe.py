"""LightGBM's OpenMP pool."""

from typing import Any, Dict

import lightgbm

from mldoctor_worker import native
from mldoctor_worker.arrays import table
from mldoctor_worker.timing import Workload


def probe() -> Dict[str, Any]:
    return {"pool": native.openmp_pool(lightgbm.basic._LIB._name)}


def boosting(size: int) -> Workload:
    features, target = table(size)
    options = {"verbose": -1, "force_col_wise": True}
    data = lightgbm.Dataset(features, target, params=options, free_raw_data=False).construct()
    return lambda: lightgbm.train(options, data, 4).predict(features[:32]), 1
