"""Recognises times and rates in what a job prints."""

import re
from typing import Literal

TimeOrRate = Literal["time", "rate"]

SECONDS = {
    "ns|nanoseconds?": 1e-9,
    "[uµμ]s|microseconds?": 1e-6,
    "ms|msecs?|milliseconds?": 1e-3,
    "s|secs?|seconds?": 1,
    "mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
}
MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
TIME_UNIT = rf"(?i:{'|'.join(SECONDS)})(?![A-Za-z_])"
# In "loss 0.5 tokens/s: 300", the unit belongs to the next number.
NOT_A_LABEL = r"(?![\"']?\s*=|[\"']?:\s*[\d.]+(?![\d.]*\s*[A-Za-zµ]))"
RATE_UNIT = (
    rf"\s?(?P<multiple>[kKMGT](?![a-z])|[kKMGT](?=i?B|it|ob))?\s?(?!(?:k?m|mi|mm|k?g|[mk]?[Ll])/)(?:[A-Za-z]+\s?)?"
    rf"(?:/\s?|\bper\s)(?P<per>{TIME_UNIT})|\s?(?i:[fiqrst]ps|[gmt]?flops|[kmg]?hz)\b"
)
# What follows a number: "ms/step" is a time, and "it/s" a rate.
UNIT = re.compile(rf"(?:{RATE_UNIT}|\s?(?P<time>{TIME_UNIT})(?:/[A-Za-z]+)?){NOT_A_LABEL}")
# The word before a number, such as train_runtime or samples_per_second.
LABELS: dict[TimeOrRate, re.Pattern[str]] = {
    "rate": re.compile(rf"(?:(?:/|per[ _]){TIME_UNIT}|(?<![a-z])(?:throughput|speed|[fiqst]ps))$"),
    "time": re.compile(
        r"(?<![a-z])(?:(?:run|wall)?time|took|elapsed|latency|duration|eta|seconds|secs?|ms)(?:[ _(]+m?s)?$|_s$"
    ),
}


def seconds_in(unit: str) -> float:
    return next(size for names, size in SECONDS.items() if re.fullmatch(names, unit, re.I))


def kind_of_label(label: str) -> TimeOrRate | None:
    return next((kind for kind, pattern in LABELS.items() if pattern.search(label)), None)


def label_before(text: str) -> str:
    """Return the last words of a text, in small letters and without the punctuation after them."""
    return re.sub(r"[\s:=\"')\]]+$", "", text[-60:]).lower()
