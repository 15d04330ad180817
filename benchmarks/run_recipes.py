"""Runs the recipes of docs/preflight.md: `python benchmarks/run_recipes.py [RECIPE ...]`.

Each must start the job on a fit machine, and stop before it on an unfit one. The GPU is the
stand-in of tests/gpu, so it needs Linux and cc. `slurm` also needs root, and Debian's slurmctld,
slurmd, slurm-client and munge. Its daemons run in a network namespace that has only loopback.
"""

import contextlib
import hashlib
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from environments import ROOT, Unavailable, build, run

MANUAL = (ROOT / "docs/preflight.md").read_text("utf-8")
TRAIN = "import os; print('training on', len(os.sched_getaffinity(0)), 'CPUs')"
SLURM_CONF = """\
ClusterName=recipes
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MailProg=/bin/true
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 Gres=gpu:1 {hardware}
PartitionName=all Nodes=ALL Default=YES
"""


def recipe(language, word):
    """The manual's one block of code in this language that has this word."""
    blocks = re.findall(rf"(?s)```{language}\n(.*?)```", MANUAL)
    (block,) = (block for block in blocks if word in block)
    return block


def project(folder):
    """Make a job with a Python of its own, and return the variables of a shell that runs it."""
    run(sys.executable, "-m", "venv", folder / "python")
    (folder / "train.py").write_text(TRAIN)
    run("cc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", ROOT / "tests/gpu/nvml.c")
    return {
        **os.environ,
        "PATH": f"{folder}/python/bin:{folder}/bin:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": str(folder),
        "STAND_IN_GPU": "idle",
        "MLDOCTOR": str(ROOT),
    }


def shell(lines, folder, variables):
    """Run the lines until one fails, and return its status and all the output."""
    output = ""
    for line in lines:
        done = subprocess.run(
            line, shell=True, cwd=folder, env=variables, capture_output=True, text=True, timeout=600
        )
        output += done.stdout + done.stderr
        if done.returncode:
            break
    return done.returncode, output


def expect(case, result, status, *said):
    found, output = result
    is_right = found == status and all(text in output for text in said)
    is_right &= not (status and "training" in output)
    print(
        f"  {case}: {'right' if is_right else f'WRONG, with status {found}:{os.linesep}{output}'}"
    )
    return is_right


def pin_numpy_with_hash(folder):
    run(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", folder, "numpy")
    (wheel,) = folder.glob("numpy-*.whl")
    version, digest = wheel.name.split("-")[1], hashlib.sha256(wheel.read_bytes()).hexdigest()
    (folder / "requirements.txt").write_text(f"numpy=={version} --hash=sha256:{digest}\n")


def dockerfile(folder):
    variables = project(folder)
    pin_numpy_with_hash(folder)
    text = recipe("dockerfile", "RUN").replace("/opt/", f"{folder}/opt/")
    steps, start = (re.findall(rf"(?m)^{word} (.*)", text) for word in ("RUN", "CMD"))
    yield expect("the build", shell(steps, folder, variables), 0, "mldoctor: ok")
    yield expect("a start with a GPU", shell(start, folder, variables), 0, "training")
    hidden = {**variables, "CUDA_VISIBLE_DEVICES": ""}
    yield expect("a start without", shell(start, folder, hidden), 1, "gpu is required")
    next(folder.glob("python/lib/*/site-packages/numpy/version.py")).unlink()
    broken = shell(steps[-1:], folder, variables)
    yield expect("a build with a broken NumPy", broken, 1, "import=numpy is required")


def workflow(folder):
    variables = project(folder)
    pin_numpy_with_hash(folder)
    run(sys.executable, "-m", "venv", folder / "runner")
    run(folder / "runner/bin/pip", "install", "pipx")
    variables["PATH"] += f":{folder}/runner/bin"
    variables |= {f"PIPX_{name}": f"{folder}/pipx" for name in ("HOME", "MAN_DIR")}
    variables["PIPX_BIN_DIR"] = f"{folder}/bin"
    steps = [step["run"] for step in yaml.safe_load(recipe("yaml", "- run:"))]
    result = shell([*steps, "cat preflight.xml"], folder, variables)
    yield expect("OpenBLAS", result, 0, f"ok: {folder}/python/", 'failures="0"')
    (folder / "requirements.txt").write_text("numpy")
    variables["PATH"] = f"{build('reference')}/bin:{variables['PATH']}"
    result = shell(steps[-1:], folder, variables)
    yield expect("the reference BLAS", result, 1, "blas=optimized is required")


@contextlib.contextmanager
def daemon(folder, variables, *command):
    with (
        open(folder / f"{command[0]}.log", "w") as log,
        subprocess.Popen(command, env=variables, stdout=log, stderr=log) as process,
    ):
        try:
            yield
        finally:
            process.terminate()


def wait_for(line, folder, variables):
    deadline = time.monotonic() + 60
    while shell([line], folder, variables)[0]:
        if time.monotonic() > deadline:
            logs = "".join(path.read_text()[-1000:] for path in folder.glob("*.log"))
            raise Unavailable(f"Slurm did not start:\n{logs}")
        time.sleep(0.5)


def slurm(folder):
    if os.geteuid() or not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged"))):
        raise Unavailable("it needs root, Slurm and munge")
    (folder / "bin").mkdir()
    (folder / "bin/mldoctor").symlink_to(build("doctor") / "bin/mldoctor")
    command = ["unshare", "--net", sys.executable, __file__, "--in-namespace", folder]
    yield subprocess.run(command).returncode == 0


def slurm_in_namespace(folder):
    run("ip", "link", "set", "lo", "up")
    run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # or getaddrinfo sees no IPv4 here
    variables = {**project(folder), "SLURM_CONF": f"{folder}/slurm.conf"}
    hardware = re.search(r"CPUs=.*ThreadsPerCore=\d+", shell(["slurmd -C"], folder, variables)[1])[
        0
    ]
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(
        SLURM_CONF.format(host=host, folder=folder, hardware=hardware)
    )
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
    (folder / "job.sh").write_text(recipe("sh", "#SBATCH"))
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    munged = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket"]
    munged += [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    # These options shrink the recipe's job to this one small node.
    submit = (
        "sbatch --wait --nodes=1 --cpus-per-task=2 --gpus-per-node=1 --output=out job.sh;"
        " status=$?; cat out; exit $status"
    )
    with contextlib.ExitStack() as daemons:
        daemons.enter_context(daemon(folder, variables, *munged))
        wait_for("test -S munge.socket", folder, variables)
        for name in ("slurmctld", "slurmd"):
            daemons.enter_context(daemon(folder, variables, name, "-D"))
        wait_for("sinfo --noheader --format=%T | grep -x idle", folder, variables)
        result = shell([submit], folder, variables)
        yield expect("a fit node", result, 0, "2 requirements met", "training on 2 CPUs")
        result = shell([submit], folder, {**variables, "STAND_IN_GPU": "lost"})
        yield expect("a node that lost its GPU", result, 1, "gpus>=1 is required")


RECIPES = {"dockerfile": dockerfile, "workflow": workflow, "slurm": slurm}


def main(names):
    results = []
    for name in names:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            try:
                results += RECIPES[name](Path(folder))
            except Unavailable as error:
                print(f"  not run: {error}")
                results.append(False)
    return results


if __name__ == "__main__":
    if sys.argv[1:2] == ["--in-namespace"]:
        results = list(slurm_in_namespace(Path(sys.argv[2])))
    else:
        results = main(sys.argv[1:] or RECIPES)
    sys.exit(not all(results))
