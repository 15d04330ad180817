"""to_datetime is called for each value, so it guesses the format again every time.

Fix: Pass the whole column to to_datetime.
Source: https://github.com/OpenBB-finance/OpenBB/pull/7622
"""

import pandas as pd
from _rate import SLOW, measure

stamps = pd.date_range("2021-03-01", periods=1000, freq="37min")
events = pd.DataFrame({"time": stamps.strftime("%Y-%m-%d %H:%M:%S")})


def hours_slow(events):
    times = events["time"].apply(pd.to_datetime)  # slow
    return times.dt.hour


def hours_fixed(events):
    times = pd.to_datetime(events["time"], format="mixed")
    return times.dt.hour


hours = hours_slow if SLOW else hours_fixed
measure(lambda: len(hours(events)))
