"""float16 matrices are multiplied, for which NumPy has no BLAS routine.

Fix: Convert them to float32 for the product.
Source: https://github.com/numpy/numpy/issues/11590
"""

import numpy as np
from _rate import SLOW, measure

rng = np.random.default_rng(0)
documents = rng.normal(size=(2000, 256)).astype(np.float16)
queries = rng.normal(size=(128, 256)).astype(np.float16)


def best_matches_slow(queries, documents):
    scores = queries @ documents.T  # slow
    return scores.argmax(axis=1)


def best_matches_fixed(queries, documents):
    scores = (queries.astype(np.float32) @ documents.astype(np.float32).T).astype(np.float16)
    return scores.argmax(axis=1)


best_matches = best_matches_slow if SLOW else best_matches_fixed
measure(lambda: len(best_matches(queries, documents)))
