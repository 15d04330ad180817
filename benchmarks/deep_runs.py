"""Checks that `watch --deep` changes no job's output or status: `deep_runs.py [RUNS]`. It needs Linux."""

import itertools
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from environments import RECIPES, build

JOBS = Path(__file__).parent / "clinic/jobs"
# How a thread may read another's variables changed in 3.11 and in 3.13.
PYTHONS = {
    f"introspection-{version}": {
        "conda": [f"python={version}", "pip"],
        "pip": ["numpy", "patsy", "coverage"],
    }
    for version in ("3.9", "3.11", "3.13")
}
SCRIPTS = [("torch", "endings.py"), *((name, "introspection.py") for name in PYTHONS)]
# A pool of NumPy's would take the signal that one job waits for.
VARIABLES = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}


def outcome(job, watched=False):
    """The job's status and both its streams. Its errors go to a file, apart from the report."""
    environment, script, name = job
    with tempfile.NamedTemporaryFile() as errors:
        python = build(environment) / "bin/python"
        words = ["sh", "-c", 'exec "$@" 2>"$0"', errors.name, python, JOBS / script, name]
        watch = [build("doctor") / "bin/mldoctor", "watch", "--deep", "--"] if watched else []
        done = subprocess.run([*watch, *words], env=VARIABLES, capture_output=True, timeout=300)
        return done.returncode, done.stdout, errors.read()


def main():
    RECIPES.update(PYTHONS)
    build("doctor")
    runs = int(sys.argv[1]) if sys.argv[1:] else 250
    jobs = [
        (*script, name)
        for script in SCRIPTS
        for name in outcome((*script, "list"))[1].decode().split()
    ]
    planned = list(itertools.islice(itertools.cycle(jobs), runs))
    different = Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        alone = dict(zip(jobs, pool.map(outcome, jobs), strict=True))
        for job, found in zip(planned, pool.map(outcome, planned, [True] * runs), strict=True):
            if found != alone[job]:
                different[job] += 1
                print(f"{' '.join(job)}: {found}, and alone {alone[job]}", flush=True)
    print(f"{different.total()} of {runs} runs of {len(jobs)} jobs differed")
    return int(bool(different))


if __name__ == "__main__":
    sys.exit(main())
