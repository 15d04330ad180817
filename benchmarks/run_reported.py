"""Scores `watch` on jobs from public reports, each in its slow and its fixed form. It needs Linux.

A slow form is right if its first finding is the warning that clinic/reported.toml expects. Where the
only remedy changes the results, that finding is a note, and is counted apart. The line is right if
the profile's top line, or the line of the first warning, is marked `# slow`.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import msgspec

from clinic import scorecard
from environments import build
from mldoctor import installed_libraries
from mldoctor.report.saved import from_data

JOBS = Path(scorecard.__file__).with_name("reported")
EXPECTED = msgspec.toml.decode(JOBS.with_suffix(".toml").read_bytes())
# A machine may set these two for old OpenBLAS builds. They would slow a current NumPy.
OLD_OPENBLAS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
LEAST_NAMED = 0.9
RULES = [rule for library in installed_libraries().values() for rule in library.rules().rule]
NOTES = {rule.name for rule in RULES if rule.severity == "note"}


def watch(script, form, options):
    """The job's rate and its report."""
    path = options.reports / f"{script.stem}.{form}.json"
    flags = ["-q", "-o", path, *([] if options.plain else ["--deep"])]
    job = [build("jobs") / "bin/python", script.name, form, str(options.seconds)]
    done = subprocess.run(
        [build("doctor") / "bin/mldoctor", "watch", *flags, "--", *job],
        cwd=script.parent,
        env={name: value for name, value in os.environ.items() if name not in OLD_OPENBLAS},
        capture_output=True,
        text=True,
    )
    if done.returncode or not path.exists():
        raise RuntimeError(done.stderr[-2000:])
    return float(re.search(r"([\d.]+) items/s", done.stdout)[1]), json.loads(path.read_text())


def warnings(report):
    return [finding for finding in report["findings"] if finding["severity"] != "note"]


def name_of(finding):
    return finding["subject"] or finding["id"]


def top_line(report):
    seconds = Counter()
    for phase in from_data(report).facts.job.phases:
        for activity in () if phase.is_start_up else phase.leading:
            seconds[activity.place, activity.call] += activity.weight
    return seconds.most_common(1)[0][0] if seconds else ("", "")


def score(script, options):
    (slow_rate, slow), (fixed_rate, fixed) = (watch(script, f, options) for f in ("slow", "fixed"))
    lines = enumerate(script.read_text().splitlines(), 1)
    marked = {f"{script.name}:{number}" for number, line in lines if line.endswith("# slow")}
    first, (place, call) = warnings(slow)[:1], top_line(slow)
    named_places = set(re.findall(r"\w+\.py:\d+", json.dumps(first)))
    said = [name_of(finding) for finding in warnings(slow)]
    expected = EXPECTED.get(script.stem, ())
    return {
        "said": said,
        "named": bool(said) and said[0] in expected,
        "noted": not said
        and any(name_of(f) in NOTES & set(expected) for f in slow["findings"][:1]),
        "line": bool(marked & {place, *named_places}),
        "call": call,
        "alarms": [name_of(finding) for finding in warnings(fixed)],
        "gain": fixed_rate / slow_rate,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose names hold one of these")
    parser.add_argument("--plain", action="store_true", help="watch without --deep")
    parser.add_argument("--seconds", type=float, default=5, help="for which each job works (5)")
    parser.add_argument("--folder", type=Path, default=JOBS, help="of other jobs in the same form")
    parser.add_argument("--reports", type=Path, help="a folder in which to keep the reports")
    options = parser.parse_args()
    scripts = sorted(options.folder.resolve().glob("[a-z]*.py"))
    scripts = [s for s in scripts if not options.words or any(w in s.stem for w in options.words)]
    print(f"Hardware: {scorecard.hardware()}\n")
    print("| Job | Warnings | Named | Line | Top call | Fixed form | Gain |\n" + "|---" * 7 + "|")
    scores = []
    with tempfile.TemporaryDirectory() as scratch:
        options.reports = (options.reports or Path(scratch)).resolve()
        for script in scripts:
            scores.append(found := score(script, options))
            cells = [
                script.stem,
                ", ".join(found["said"]) or "none",
                "yes" if found["named"] else "as a note" if found["noted"] else "**no**",
                "yes" if found["line"] else "**no**",
                found["call"],
                f"**{', '.join(found['alarms'])}**" if found["alarms"] else "quiet",
                f"{found['gain']:.1f}×",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
    named, noted, line = (sum(found[key] for found in scores) for key in ("named", "noted", "line"))
    quiet = sum(not found["alarms"] for found in scores)
    faster = sum(found["gain"] > 1.1 for found in scores)
    print(
        f"\nOf {len(scores)}: {named} named, {noted} more named in a note, "
        f"{line} at the right line, {quiet} quiet when fixed, {faster} faster"
    )
    is_useless = any(found["said"] and found["gain"] <= 1.1 for found in scores)
    is_missing = named + noted < LEAST_NAMED * len(scores)
    return int(is_missing or quiet < len(scores) or is_useless)


if __name__ == "__main__":
    sys.exit(main())
