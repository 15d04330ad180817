"""What PyTorch's rows in library.toml ask, and how to install its GPU builds."""

from collections.abc import Sequence

from mldoctor import Facts, Remedy, known_or

from ...common import parse_version, uses_gpu
from ...system import cuda

BELOW_AVX2 = ("DEFAULT", "NO AVX", "AVX")  # older releases call the default "NO AVX"
FIRST_WITH_AVX512 = (1, 10)
FIRST_CUDNN_FOR_CONV3D = (9, 15)  # with which 2.9.1 uses cuDNN for 3D convolutions again
BLACKWELL = (10, 0)


def is_below_avx2(facts: Facts) -> bool | None:
    capability = facts.probe("torch").values.get("capability")
    return capability in BELOW_AVX2 if capability else None


def is_held_to_avx2(facts: Facts) -> bool | None:
    torch = facts.probe("torch")
    version, capability = parse_version(torch.version), torch.values.get("capability")
    if version and version.release < FIRST_WITH_AVX512:
        return False
    return capability == "AVX2" if capability else None


def runs_on_nvidia(facts: Facts) -> bool:
    return bool(known_or(facts.machine.gpus, ())) and uses_gpu(facts, "torch")


def has_old_cudnn(facts: Facts) -> bool:
    wheels = (p for p in facts.python.packages if p.name.startswith("nvidia-cudnn-cu"))
    versions = filter(None, (parse_version(package.version) for package in wheels))
    is_new = any(version.release >= FIRST_CUDNN_FOR_CONV3D for version in versions)
    return runs_on_nvidia(facts) and not is_new


def cuda_install(facts: Facts, major: int) -> Remedy:
    """The builds are those of .ci/manywheel/build_cuda.sh."""
    installer = facts.python.installer
    if installer.conda_forge and installer.holder("torch"):
        text = f'First give the manifest cuda = "{major}" under [system-requirements].'
        commands = facts.install("pytorch=*=cuda*", f"cuda-version={major}.*", using="conda")
        return Remedy(text if installer.project else "", commands=commands)
    backend = {13: "cu130", 12: "cu126"}.get(major, "cu118")
    if major != 13 and max(cuda.capabilities(facts), default=(0, 0)) >= BLACKWELL:
        backend = "cu128"
    return install_backend(facts, backend)


def install_backend(facts: Facts, backend: str, beside: Sequence[str] = ()) -> Remedy:
    """uv knows where PyTorch keeps each build."""
    # These are built against one another, so they are replaced together.
    names = ["torch", *(name for name in ("torchvision", "torchaudio") if facts.version(name))]
    names = list(dict.fromkeys([*names, *beside]))
    specs = names
    if beside:  # PyTorch itself stays as it is
        names, specs = names[1:], [f"torch=={facts.version('torch')}", *names[1:]]
    words = (*(f"--reinstall-package={name}" for name in names), *specs)
    words += (f"--torch-backend={backend}",)
    installer = facts.python.installer
    commands = facts.install(*words, using="pip")
    if installer.wheels != "uv":
        python = "python" if installer.wheels == "system" else facts.python.executable
        by_uv = facts.command(python, "-m", "uv", "pip", "install", *words)
        commands = (*facts.install("uv", using="pip"), by_uv)
    if installer.project is None:
        return Remedy("", commands=commands)
    undoes = f"{installer.project.manager} will put the old build back"
    text = f"Then make PyTorch's {backend} index the source of torch in the project, or {undoes}."
    return Remedy(text, commands=commands)
