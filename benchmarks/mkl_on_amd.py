"""Pastes the printed fix for MKL on AMD into a shell, and holds its gain against the promise.

Run it on a quiet Linux machine with an AMD CPU. The status is 1 if no fix is printed, if a gain is
over 25% from its promise, or if mldoctor still reports the fault once the fix is in place.
"""

import argparse
import json
import re
import subprocess
import sys

from clinic import plant, verify

CHECK = "blas.mkl-on-amd"
PRODUCTS = {
    "many": "torch_matmul",
    "mkl2020": "numpy_matmul_float32",
    "mkl": "numpy_matmul_float32",
}
PRODUCT_SIZE = 2048
TOLERANCE = 0.25


def mldoctor(patient, variables, *words):
    command = [sys.executable, "-m", "mldoctor", "--python", patient.python, "--only", CHECK]
    done = subprocess.run(
        patient.command([*command, *words]),
        env=variables,
        cwd=patient.scratch,
        capture_output=True,
        text=True,
    )
    if done.returncode > 1:
        sys.exit(done.stderr)
    return done.stdout


def examine(environment, shell):
    """Print a row of the table. Return whether the promise held."""
    with plant.Patient({"env": environment, "cpu": "amd"}) as patient:
        patient.plant()
        saved = patient.scratch / "report.json"
        text = mldoctor(patient, patient.variables, "-v", "-o", saved)
        findings = json.loads(saved.read_text())["findings"]
        trial = findings[0]["trial"] if findings else None
        if not (trial and trial["verdict"] == "confirmed"):
            print(f"| {environment} | no fix was confirmed: {trial and trial['reason']} |")
            return False
        block = re.search(r"(?s)  Fix: .*?\n\n", text)[0]
        fix = verify.pasted(patient, re.findall(r"(?m)^    (\S.*)", block), shell)

        def gain(workload, size):
            sides = ((patient.python, workload, remedies) for remedies in ([], [fix]))
            return verify.gain(patient, *sides, size)

        measured = gain(re.sub("[.-]", "_", trial["benchmark"]), trial["size"])
        on_product = gain(PRODUCTS[environment], PRODUCT_SIZE)
        is_quiet = not json.loads(mldoctor(patient, fix["set"], "--format", "json"))["findings"]
    print(
        f"| {environment} | {trial['workload']} | {trial['speedup']:.2f}× | {measured:.2f}× "
        f"| {on_product:.2f}× | {'yes' if is_quiet else '**no**'} |"
    )
    return is_quiet and abs(measured / trial["speedup"] - 1) <= TOLERANCE


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", nargs="*", help=f"default: {' '.join(PRODUCTS)}")
    parser.add_argument("--shell", default="sh", help="the shell to paste into, such as fish")
    options = parser.parse_args()
    if unknown := set(options.environments) - set(PRODUCTS):
        parser.error(f"{min(unknown)} is not one of {', '.join(PRODUCTS)}")
    print("| Environment | Workload | Promised | Measured | Large float32 product | Quiet after |")
    print("|---|---|---|---|---|---|")
    held = [examine(environment, options.shell) for environment in options.environments or PRODUCTS]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
