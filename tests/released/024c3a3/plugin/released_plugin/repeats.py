"""How often each sum runs."""

import os

COUNT = 20 if "SUMS_CHECKED" in os.environ else 1
