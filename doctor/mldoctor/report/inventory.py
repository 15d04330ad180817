"""The machine and the Python environment as rows, with what a bug report needs most first."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..model.facts import Facts
from ..model.gpu import Gpu, GpuSupport
from ..model.machine import CLibrary, Machine
from ..model.record import NOT_GATHERED, Unknown, known_or
from ..model.target import Blas, Pool, ProbeResult, Python
from .packages import framework_packages, installed_by, native_packages
from .words import count, size

Rows = Iterator[tuple[str, str]]

BEFORE_AVX = re.compile(r"s?sse\w*")


def inventory(facts: Facts) -> list[tuple[str, str]]:
    # Where a job's Python was not examined, the facts have mldoctor's own, with no packages.
    has_python = not facts.job or facts.job.python_examined or facts.python.packages
    variables = " ".join(f"{name}={value}" for name, value in facts.variables.items())
    rows = [
        *_machine(facts.machine),
        *(_python(facts.python) if has_python else ()),
        *_frameworks(facts),
        ("Variables", variables),
        *_pools(facts),
        *(("Native", line) for line in native_packages(facts.python) if has_python),
    ]
    if facts.job:
        rows.append(("In the job", ", ".join(facts.job.libraries) or "no BLAS or OpenMP was seen"))
    return [(label, text) for label, text in rows if text]


def _listed(*parts: object) -> str:
    """Join the parts that are known and not empty."""
    return ", ".join(str(part) for part in parts if not isinstance(part, Unknown) and part)


def _shown(template: str, value: Any) -> str:
    """Fill in a template, or give nothing for a value that is unknown or absent."""
    return "" if isinstance(value, Unknown) or value in (None, "") else template.format(value)


def _size(amount: int | Unknown | None) -> str | None:
    return size(amount) if isinstance(amount, int) else None


def _machine(machine: Machine) -> Rows:
    system, cpu, limits, memory = machine.system, machine.cpu, machine.limits, machine.memory
    libc = system.libc
    yield (
        "System",
        _listed(
            system.distribution,
            f"{system.name} {system.release}",
            system.architecture,
            isinstance(libc, CLibrary) and f"{libc.name} {libc.version or ''}".strip(),
            _shown("VM ({})", system.hypervisor),
            machine.accelerators.container and "container",
        ),
    )
    numbers = _listed(
        cpu.microarchitecture,
        _shown("family {}", cpu.family),
        _shown("model {}", cpu.model_number if cpu.family else None),
        _shown("stepping {}", cpu.stepping),
    )
    yield "CPU", known_or(cpu.model, "unknown") + _shown(" ({})", numbers)
    if not isinstance(flags := cpu.instructions, Unknown):
        implied = "avx" in flags
        yield "SIMD", " ".join(f for f in flags if not (implied and BEFORE_AVX.fullmatch(f)))
    is_limited = limits.cpus < known_or(cpu.logical_cores, limits.cpus + 1)
    allowed = f"{count(limits.cpus, 'CPU')} on {count(limits.cores, 'core')} allowed"
    yield (
        "Cores",
        _listed(
            _shown("{} physical", cpu.physical_cores),
            _shown("{} of them fast", cpu.performance_cores),
            _shown("{} logical", cpu.logical_cores),
            _shown("{} NUMA nodes", cpu.numa_nodes if cpu.numa_nodes != 1 else None),
            *(
                f"L{level} {amount / (1 << 20):g} MiB"
                for level, amount in sorted(cpu.cache_bytes.items())
            ),
            allowed if is_limited else "all allowed",
            _shown("quota {:.3g} CPUs", limits.quota_cpus),
        ),
    )
    yield (
        "Memory",
        _listed(
            _size(memory.total_bytes),
            _shown("{} available", _size(memory.available_bytes)),
            _shown("limit {}", _size(memory.limit_bytes)),
            _shown("/dev/shm {}", _size(memory.shared_bytes)),
        ),
    )
    yield from _gpus(machine)
    yield "Toolchain", _listed(*(f"{t.name} {t.version or ''}".strip() for t in system.tools))


def _gpus(machine: Machine) -> Rows:
    if isinstance(machine.gpus, Unknown) and machine.gpus != NOT_GATHERED:
        yield "GPU", f"unknown ({machine.gpus.reason})"
    gpus = known_or(machine.gpus, ())
    cards = known_or(machine.accelerators.cards, ())
    others = (
        f"{card.vendor} card, {_shown('driver {}', card.driver) or 'no driver'}"
        for card in cards
        if not (gpus and card.vendor == "nvidia")
    )
    for text, alike in Counter([*map(_gpu, gpus), *others]).items():
        yield "GPU", f"{alike} × {text}"


def _gpu(gpu: Gpu) -> str:
    said = _listed(
        gpu.name,
        _size(gpu.memory_bytes),
        _shown("compute capability {0[0]}.{0[1]}", gpu.capability),
        _shown("driver {}", gpu.driver),
        _shown("CUDA up to {}", gpu.driver_cuda),
        gpu.mig is True and "MIG",
        not gpu.visible and "hidden",
    )
    if isinstance(load := gpu.under_load, Unknown):
        return said
    loaded = _listed(
        _shown("{:.0%} of its top clock", load.clock_share),
        _shown("{} °C", load.temperature_c),
        _shown("PCIe {}", load.link_generation),
        _shown("{} lanes", load.link_width),
    )
    return said + _shown("; under load {}", loaded)


def _python(python: Python) -> Rows:
    yield (
        "Python",
        _listed(
            f"{python.implementation} {python.version}",
            python.free_threaded and "free-threaded",
            python.debug and "debug build",
            python.optimised is False and "not optimised",
            python.bits == 32 and "32-bit",
            _shown(f"{python.machine} under {{}}", python.emulator),
            _shown("built with {}", python.compiler),
            _shown("locale {}", python.locale),
            _shown("encoding {}", python.encoding),
        ),
    )
    yield "Python env", f"{_kind_of(python)}, {python.prefix}"


def _kind_of(python: Python) -> str:
    installer = python.installer
    if installer.project:
        return f"{installer.project.manager} project"
    if python.conda:
        return "conda" + _shown(" ({})", installer.conda if installer.conda != "conda" else None)
    if python.virtual:
        return "venv (uv)" if installer.wheels == "uv" else "venv"
    return "the system's Python" if python.externally_managed else "no virtual environment"


def _frameworks(facts: Facts) -> Rows:
    """Give a row to each framework that has more to show than a version, and one to the rest."""
    python, plain = facts.python, []

    def release(name: str, version: str | None = None) -> str:
        package = next(iter(framework_packages(python, name)), None)
        source = installed_by(package, python) if package else ""
        return (version or (package.version if package else "")) + _shown(" ({})", source)

    for name, probe in facts.probes.items():
        if probe.version and (details := _details(probe, python)):
            yield probe.title, f"{release(name, probe.version)}, {details}"
        elif probe.version:
            plain.append(f"{probe.title} {release(name, probe.version)}")
    for name, failure in facts.failures.items():
        if failure.kind in ("import", "fault"):
            yield failure.title, _listed(release(name), failure.reason)
        else:
            plain.append(f"{failure.title} {release(name)}".strip())
    yield "Libraries", _listed(*plain)


def _details(probe: ProbeResult, python: Python) -> str:
    blas, details = probe.blas, probe.values.get("details")
    pairs = details.items() if isinstance(details, dict) else ()
    return _listed(
        probe.gpu and _gpu_support(probe.gpu),
        isinstance(blas, Blas) and not blas.path and f"BLAS {_blas(blas)}",
        isinstance(blas, Unknown) and f"BLAS unknown ({blas.reason})",
        *(f"{label} {value}" for label, value in pairs if value),
        python.free_threaded and probe.has_gil and "the GIL is on after its import",
    )


def _gpu_support(gpu: GpuSupport) -> str:
    build = f"{gpu.build.upper()}{_shown(' {}', gpu.runtime)} build"
    is_counted = isinstance(gpu.visible, int) and gpu.build != "cpu"
    return f"{build} that sees {count(known_or(gpu.visible, 0), 'GPU')}" if is_counted else build


def _pools(facts: Facts) -> Rows:
    """List each loaded BLAS and OpenMP runtime once, and then the frameworks' own pools."""
    probes = facts.probes.values()
    users: dict[tuple[Blas, Pool | None], list[str]] = {}
    for probe in probes:
        if isinstance(probe.blas, Blas) and probe.blas.path:
            users.setdefault((probe.blas, probe.pool), []).append(probe.title)
    for (blas, pool), titles in users.items():
        path = (blas.path or "").removeprefix(f"{facts.python.prefix}/")
        file = re.sub(r"^lib\w*/python[^/]*/site-packages/", "", path)
        yield "BLAS", f"{_listed(*titles)}: {_listed(_blas(blas), pool and _threads(pool), file)}"
    listed = {pool.library for _, pool in users if pool}
    loaded = {p.library: p for probe in probes for p in probe.pools if p.library not in listed}
    for label, is_openmp in (("BLAS", False), ("OpenMP", True)):
        pools = (pool for pool in loaded.values() if (pool.kind == "openmp") == is_openmp)
        yield label, _listed(*(f"{pool.library} ({_threads(pool)})" for pool in pools))
    own = (
        f"{probe.title} {probe.pool.threads}"
        + (" (built without threads)" if probe.pool.layer == "disabled" else "")
        for probe in probes
        if probe.pool and (probe.blas, probe.pool) not in users
    )
    yield "Threads", _listed(*own)


def _threads(pool: Pool) -> str:
    return _listed(count(pool.threads, "thread"), _shown("threading layer {}", pool.layer))


def _blas(blas: Blas) -> str:
    name = f"{blas.vendor} {blas.version or ''}".strip()
    if blas.backend:
        return f"{name} over {_blas(blas.backend)}"
    return f"{name} ({blas.kernel} kernel)" if blas.kernel else name
