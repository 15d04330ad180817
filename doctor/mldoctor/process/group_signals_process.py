"""The process behind group_signals.py. It is asked a signal's number, and answers whether it is pending.

It runs as a script beside a job that is starting, so it imports as little as it can.
"""

import os
import signal
import sys
import time

# Slurm and systemd signal a job's processes one after another.
GRACE_S = 0.05

if __name__ == "__main__" and sys.platform != "win32":
    while asked := os.read(0, 1):
        if asked[0] not in signal.sigpending():
            time.sleep(GRACE_S)
        pending = asked[0] in signal.sigpending()
        if pending:
            signal.sigwait([asked[0]])
        os.write(1, b"y" if pending else b"n")
