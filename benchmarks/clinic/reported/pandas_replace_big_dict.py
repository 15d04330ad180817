"""Series.replace with a large dict scans the whole column once for every key.

Fix: Replace each distinct value once, and spread the results over the rows.
Source: https://github.com/pandas-dev/pandas/issues/12657
"""

import numpy as np
import pandas as pd
from _rate import SLOW, measure

rng = np.random.default_rng(0)
ROWS = 200_000
clicks = pd.DataFrame({"item": rng.integers(0, 20_000, ROWS), "dwell": rng.exponential(9, ROWS)})
retired = rng.choice(np.arange(10_000, 20_000), 800, replace=False)
canonical = {int(old): int(rng.integers(10_000)) for old in retired}


def step_slow():
    items = clicks["item"].replace(canonical)  # slow
    clicks["dwell"].groupby(items).mean()
    return len(items)


def step_fixed():
    codes, values = clicks["item"].factorize(use_na_sentinel=False)
    items = pd.Series(values).replace(canonical).take(codes).set_axis(clicks.index)
    clicks["dwell"].groupby(items).mean()
    return len(items)


measure(step_slow if SLOW else step_fixed)
