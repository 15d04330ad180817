"""A DataFrame grows by one concat for each row, which copies all the earlier rows.

Fix: Collect the rows in a list and build the DataFrame once.
Source: https://github.com/pandas-dev/pandas/issues/35710
"""

import numpy as np
import pandas as pd
from _rate import SLOW, measure

readings = np.random.default_rng(0).normal(size=(1000, 16)).tolist()


def describe(number, reading):
    return {"sensor": f"s{number}", "low": min(reading), "high": max(reading)}


def summarize_slow(readings):
    table = pd.DataFrame()
    for number, reading in enumerate(readings):
        row = describe(number, reading)
        table = pd.concat([table, pd.DataFrame([row])], ignore_index=True)  # slow
    return table


def summarize_fixed(readings):
    rows = []
    for number, reading in enumerate(readings):
        rows.append(describe(number, reading))
    return pd.DataFrame(rows)


summarize = summarize_slow if SLOW else summarize_fixed
measure(lambda: len(summarize(readings)))
