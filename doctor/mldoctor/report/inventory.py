"""The facts of a report, as rows."""

from ..model.facts import Facts
from ..model.gpu import Gpu
from ..model.record import Unknown, known_or
from ..model.target import Blas, ProbeResult
from .words import count, size


def inventory(facts: Facts) -> list[tuple[str, str]]:
    machine, python = facts.machine, facts.python
    cpu, limits, memory = machine.cpu, machine.limits, machine.memory

    def fact(value: object, show: str = "{}") -> str:
        return f"unknown ({value.reason})" if isinstance(value, Unknown) else show.format(value)

    def amount(value: int | Unknown | None) -> str:
        return "none" if value is None else size(value) if isinstance(value, int) else fact(value)

    build = "optimisation unknown"
    if python.debug or not isinstance(python.optimised, Unknown):
        build = "debug" if python.debug else "optimised" if python.optimised else "not optimised"
    flags = (
        cpu.instructions if isinstance(cpu.instructions, Unknown) else " ".join(cpu.instructions)
    )
    quota = "none" if limits.quota_cpus is None else fact(limits.quota_cpus, "{:.3g} CPUs")
    system = machine.system
    rows = [
        (
            "System",
            f"{system.distribution or system.name}, {system.release}, {system.architecture}",
        ),
        ("CPU", f"{fact(cpu.physical_cores)} cores, {fact(cpu.logical_cores)} logical CPUs"),
        ("Instructions", fact(flags)),
        ("Allowed", f"{count(limits.cpus, 'CPU')} on {count(limits.cores, 'core')}, quota {quota}"),
        (
            "Memory",
            f"{amount(memory.available_bytes)} available of {amount(memory.total_bytes)}, "
            f"limit {amount(memory.limit_bytes)}",
        ),
        ("Python", f"{python.implementation} {python.version}, {build}, in {python.prefix}"),
    ]
    if facts.job:
        rows = rows[: None if facts.job.python else -1]
        rows.append(("Libraries", ", ".join(facts.job.libraries) or "no BLAS or OpenMP was seen"))
    if isinstance(machine.gpus, Unknown):
        rows.append(("GPU", fact(machine.gpus)))
    for gpu in known_or(machine.gpus, ()):
        rows.append(("GPU", _gpu(gpu)))
    rows += [(probe.title, _framework(probe)) for probe in facts.probes.values() if probe.version]
    rows += [(failure.title, failure.reason) for failure in facts.failures.values()]
    rows += [("Variable", f"{name}={value}") for name, value in facts.variables.items()]
    return rows


def _gpu(gpu: Gpu) -> str:
    def parts(*figures: tuple[str, object]) -> list[str]:
        return [show.format(value) for show, value in figures if not isinstance(value, Unknown)]

    memory = gpu.memory_bytes if isinstance(gpu.memory_bytes, Unknown) else size(gpu.memory_bytes)
    said = parts(
        ("{}", gpu.name),
        ("{}", memory),
        ("compute capability {0[0]}.{0[1]}", gpu.capability),
        ("driver {}", gpu.driver),
        ("CUDA up to {}", gpu.driver_cuda),
    )
    if isinstance(load := gpu.under_load, Unknown):
        return ", ".join(said)
    loaded = parts(
        ("{:.0%} of its top clock", load.clock_share),
        ("{} °C", load.temperature_c),
        ("PCIe {}", load.link_generation),
        ("{} lanes", load.link_width),
    )
    return ", ".join(said) + (f"; under load {', '.join(loaded)}" if loaded else "")


def _framework(probe: ProbeResult) -> str:
    parts = [str(probe.version)]
    if isinstance(blas := probe.blas, Blas):
        parts.append(f"BLAS {_blas(blas)}")
    elif isinstance(blas, Unknown):
        parts.append(f"BLAS unknown ({blas.reason})")
    pools = dict.fromkeys(filter(None, (probe.pool, *probe.pools)))
    parts += dict.fromkeys(f"{pool.kind} pool of {pool.threads}" for pool in pools)
    if probe.gpu:
        seen = probe.gpu.visible
        sees = (
            f" that sees {count(seen, 'GPU')}"
            if isinstance(seen, int) and probe.gpu.build != "cpu"
            else ""
        )
        parts.append(f"{probe.gpu.build} build{sees}")
    return ", ".join(parts)


def _blas(blas: Blas) -> str:
    name = f"{blas.vendor} {blas.version or ''}".strip()
    if blas.backend:
        return f"{name} over {_blas(blas.backend)}"
    return f"{name} ({blas.kernel} kernel)" if blas.kernel else name
