"""The job that the tests watch. It counts CPU time, so a busy machine only makes it longer."""

import time

import toykit

table = toykit.Table("text", (500, 400))
while time.process_time() < 4:
    toykit.parse(table)
    toykit.count(200_000)
print("done")
