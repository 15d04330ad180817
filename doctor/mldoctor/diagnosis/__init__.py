"""From facts to a report: evaluate, then resolve. Both are pure, and start no process."""
