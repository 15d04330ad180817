import json
import sys

import jax.numpy as jnp
from numpy.testing import assert_array_equal

summed, as_list, least, most = json.load(sys.stdin)["jax.python-reduction"]
x = jnp.arange(24).reshape(3, 4, 2)
assert_array_equal(eval(summed), sum(x), strict=True)
x = jnp.array([[2.0], [jnp.nan], [0.0]])
for reduce in (min, max, any, all):
    assert reduce(eval(as_list)) == reduce(x)
x = jnp.array([2.0, 1.0, 3.0])
assert (eval(least), eval(most)) == (min(x), max(x))
