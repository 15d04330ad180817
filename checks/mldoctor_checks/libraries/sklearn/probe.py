"""scikit-learn's OpenMP pool."""

import importlib
import multiprocessing
import sys
from typing import Any, Dict, Optional

from sklearn import ensemble
from sklearn.utils import _openmp_helpers

from mldoctor_worker import native
from mldoctor_worker.arrays import table
from mldoctor_worker.timing import Workload


def probe() -> Dict[str, Any]:
    # It may use fewer threads than its runtime offers, to fit a quota.
    threads = _openmp_helpers._openmp_effective_n_threads()
    pool = native.openmp_pool(_openmp_helpers.__file__) or native.pool("openmp", 1, "", "disabled")
    return {"pool": dict(pool, threads=threads), "semaphore_error": _semaphore_error()}


def _semaphore_error() -> Optional[str]:
    """Say why no semaphore can be made in /dev/shm. Without one, joblib counts one CPU."""
    try:
        if sys.platform == "linux":
            multiprocessing.get_context("fork").Lock()
    except OSError as error:
        return error.strerror
    except ImportError:  # this Python was built without semaphores, whatever /dev/shm allows
        pass
    return None


def boosting(size: int) -> Workload:
    if not hasattr(ensemble, "HistGradientBoostingRegressor"):
        importlib.import_module("sklearn.experimental.enable_hist_gradient_boosting")
    features, target = table(size)
    model = ensemble.HistGradientBoostingRegressor(max_iter=5, max_bins=32, random_state=0)
    return lambda: model.fit(features, target).predict(features[:32]), 1
