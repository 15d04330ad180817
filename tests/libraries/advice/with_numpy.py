import json
import sys

import numpy
from numpy.testing import assert_allclose, assert_array_equal

code = json.load(sys.stdin)
random = numpy.random.default_rng(0)

for_integers, for_float16 = code["numpy.matmul-without-blas"]
for dtype, most in (("int64", 2**30), ("int32", 2**30), ("uint8", 255)):  # past 2**53; overflow
    a, b = (random.integers(most, size=shape, dtype=dtype) for shape in ((3, 5), (5, 4)))
    assert_array_equal(eval(for_integers), a @ b, strict=True)
a, b = random.random((2, 50, 50)).astype(numpy.float16)
assert_allclose(eval(for_float16), a @ b, rtol=1e-3, strict=True)

(positions,) = code["python.search-in-list"]
items = list("abcab")
assert eval(positions) == {item: items.index(item) for item in items}
