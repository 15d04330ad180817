"""scikit-learn's OpenMP pool."""

import importlib
from typing import Any, Dict

from sklearn import ensemble
from sklearn.utils import _openmp_helpers

from mldoctor_worker import native
from mldoctor_worker.arrays import table
from mldoctor_worker.timing import Workload


def probe() -> Dict[str, Any]:
    # It may use fewer threads than its runtime offers, to fit a quota.
    threads = _openmp_helpers._openmp_effective_n_threads()
    pool = native.openmp_pool(_openmp_helpers.__file__) or native.pool("openmp", 1, "", "disabled")
    return {"pool": dict(pool, threads=threads)}


def boosting(size: int) -> Workload:
    if not hasattr(ensemble, "HistGradientBoostingRegressor"):
        importlib.import_module("sklearn.experimental.enable_hist_gradient_boosting")
    features, target = table(size)
    model = ensemble.HistGradientBoostingRegressor(max_iter=5, max_bins=32, random_state=0)
    return lambda: model.fit(features, target).predict(features[:32]), 1
