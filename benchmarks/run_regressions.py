"""Scores `compare A B -- COMMAND` on real regressions, and on jobs with no gap. It needs Linux."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from clinic import scorecard
from environments import build

JOBS = Path(scorecard.__file__).with_name("regressions")
CASES = msgspec.toml.decode(JOBS.with_suffix(".toml").read_bytes())
NO_GAP = ("python", "numpy", "zlib", "scipy")
LONGEST_BUILD_S = 1


def compare(sides, words, scratch, flags=()):
    """The report, and the longest time that a mix took to build."""
    log = scratch / "debug.log"
    command = [build("doctor") / "bin/mldoctor", "compare", *sides, *flags, "--debug-log", log]
    done = subprocess.run(
        [*command, "--format", "json", "--", "python", *words],
        cwd=JOBS,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    builds = re.findall(r"was built in ([\d.]+) s", log.read_text())
    return json.loads(done.stdout), max(map(float, builds), default=0)


def with_fillers(environment, count, version, folder):
    """An environment that has the packages of another, and made-up ones that every job imports."""
    subprocess.run([environment / "bin/python", "-m", "venv", "--without-pip", folder], check=True)
    site = next(folder.glob("lib/*/site-packages"))
    for path in next(environment.glob("lib/python3.??/site-packages")).iterdir():
        (site / path.name).symlink_to(path)
    names = [f"filler{number}" for number in range(count)]
    for name in names:
        (site / name).mkdir()
        (site / name / "__init__.py").write_text(f"VERSION = {version}\n")
        (info := site / f"{name}-{version}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (info / "RECORD").write_text(f"{name}/__init__.py,,\n")
    (site / "sitecustomize.py").write_text(f"import {', '.join(names)}\n")
    return folder


def sides_of(case, scratch):
    sides = [build(case["fast"]), build(case["slow"])]
    if count := case.get("fillers"):
        sides = [with_fillers(side, count, n, scratch / f"side{n}") for n, side in enumerate(sides)]
    if case.get("freeze"):
        freeze = [sides[0] / "bin/python", "-m", "pip", "freeze"]
        sides[0] = scratch / "freeze.txt"
        sides[0].write_bytes(subprocess.run(freeze, capture_output=True, check=True).stdout)
    return sides


def score(name, case, scratch):
    flags = ["--download"] if case.get("download") else []
    report, build_s = compare(sides_of(case, scratch), [f"{case['job']}.py"], scratch, flags)
    kind = "compare.culprit" if case.get("proved", True) else "compare.suspect"
    blamed = [finding for finding in report["findings"] if finding["id"] == kind]
    runs, gaps = report["tuning"]["runs"], report["comparison"]["gaps"]
    is_right = sorted(finding["subject"] for finding in blamed) == case["culprits"]
    is_cheap = runs <= case.get("most_runs", runs) and build_s < LONGEST_BUILD_S
    cells = [
        name,
        f"{gaps[0]['fast_rate'] / gaps[0]['slow_rate']:.1f}×" if gaps else "none",
        " ".join(finding["summary"] for finding in report["findings"]),
        str(runs),
        f"{build_s:.2f} s",
        "yes" if is_right and is_cheap else "**no**",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return is_right and is_cheap


def score_no_gap(repeat, scratch):
    sides = [build("science-2023"), build("science-2024")]
    reports = [compare(sides, ["no_gap.py", kind], scratch)[0] for kind in NO_GAP * repeat]
    blamed = sum(any(finding["subject"] for finding in report["findings"]) for report in reports)
    for finding in (finding for report in reports for finding in report["findings"]):
        print(finding["summary"])
    level = sum(bool(report["comparison"]["alike"]) for report in reports)
    runs = sorted(report["tuning"]["runs"] for report in reports)
    print(
        f"\nWith no gap, of {len(reports)}: {blamed} blamed a package, and {level} were called "
        f"equally fast, in {runs[0]} to {runs[-1]} runs"
    )
    return not blamed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument(
        "--repeat", type=int, default=5, help="each of the four jobs with no gap (5)"
    )
    options = parser.parse_args()
    print(f"Hardware: {scorecard.hardware()}\n")
    print("| Case | Gap | Findings | Runs | Building a mix | Right |\n" + "|---" * 6 + "|")
    results = []
    for name, case in CASES.items():
        if not options.words or any(word in name for word in options.words):
            with tempfile.TemporaryDirectory() as scratch:
                results.append(score(name, case, Path(scratch)))
    if options.repeat:
        with tempfile.TemporaryDirectory() as scratch:
            results.append(score_no_gap(options.repeat, Path(scratch)))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
