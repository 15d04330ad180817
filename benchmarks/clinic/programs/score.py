"""Scores each line of stdin."""

import sys

for line in sys.stdin:
    print(line.strip(), len([str(n) for n in range(int(line) % 500)]), sep=",")
