"""Judges a watched job: by its own figures, and by its environment as the ordinary checks see it."""

import sys

from msgspec.structs import replace

from .. import __version__
from ..engine.inquiry import Inquiry
from ..engine.options import Options
from ..machine.cgroup import Cgroups
from ..machine.cpu import describe_limits
from ..machine.load import STEAL_SHARE, LoadMeter
from ..measure.experiments import Bench
from ..model.findings import SEVERITIES, Finding, Severity
from ..model.job import JOB_CHECKS, Job
from ..model.machine import Load
from ..model.plugin import Check
from ..model.record import NOT_GATHERED, Unknown
from ..model.report import Report
from ..registry import Registry, chosen
from ..target.crew import Crew
from ..target.lab import Lab
from .environment import Environment
from .spy import NO_PYTHON
from .watcher import Watcher

NOT_ABOUT_A_JOB = (
    "python.mismatch",
    "python.shadowed",
    "live.",
    "machine.busy",
    "machine.memory-pressure",
    "gpu.shared",  # it would find the job itself
)
NOT_BENCHMARKED = "a job is watched, and not benchmarked"
# These foresee what the job checks observe.
FORESEEN = ("threads.", "machine.cpu-quota")


def examine_job(
    watcher: Watcher, job: Job, crew: Crew, options: Options, registry: Registry
) -> Report:
    limits = watcher.sampler.limits or describe_limits(Cgroups())
    environment = Environment(crew, limits, options, list(registry.probes.values()))
    facts = environment.facts(watcher.contents, job)
    memory = watcher.sampler.memory or facts.machine.memory
    facts = replace(
        facts,
        job=job,
        machine=replace(facts.machine, load=_load(job), memory=memory),
        untimed=NOT_BENCHMARKED,
        device_untimed=NOT_BENCHMARKED,
    )
    left_out = list(watcher.faults)
    if isinstance(job.activities, Unknown) and job.activities not in (NOT_GATHERED, NO_PYTHON):
        left_out.append(f"stack samples: {job.activities.reason}")
    if environment.unexamined:
        left_out.append(f"the job's environment and libraries: {environment.unexamined}")
    elif sys.platform == "darwin":
        left_out.append("the job's libraries: macOS does not list them")
    unrelated = NOT_ABOUT_A_JOB + ("python.",) * environment.own_python
    selected = registry.select(options.only, options.skip)
    bench = Bench(Lab(crew, sys.executable), registry, facts, LoadMeter(limits, list))
    inquiry = Inquiry(bench, lambda step: None, options.ignore)
    inquiry.run([check for check in selected if not check.id.startswith(unrelated)])
    results = (each for each in inquiry.results.values() if not each.id.startswith(unrelated))
    unloaded = (each for each in registry.failures if chosen(each.id, options.only, options.skip))
    findings = in_order(inquiry.findings, registry.checks, job)
    checks = (*results, *unloaded)
    return Report(
        __version__,
        "watch",
        facts,
        checks,
        findings,
        left_out=tuple(left_out),
        seconds=job.seconds,
        plugins=registry.plugins,
    )


def _load(job: Job) -> Load | Unknown:
    usage = job.steady
    if isinstance(usage, Unknown) or usage.steal_share is None:
        return Unknown("the job's steal time is not known")
    stolen = usage.steal_share >= STEAL_SHARE
    return Load(usage.other_cpus or 0, usage.steal_share, spoilers=("steal",) if stolen else ())


def in_order(findings: list[Finding], checks: dict[str, Check], job: Job) -> tuple[Finding, ...]:
    """What was observed comes before what the settings suggest, and overrules it."""
    observed = [each for each in findings if each.id.startswith(JOB_CHECKS)]
    observed.sort(key=lambda each: list(checks).index(each.id))
    settled = any(each.id != "job.unexplained" for each in observed)
    # A job that waits for its GPU loses nothing to a slow CPU.
    waits_for_gpu = any(each.id == "job.compute-bound" for each in observed) and job.gpu_busy

    def severity(finding: Finding) -> Severity:
        harmless = waits_for_gpu and finding.severity == "warning" and checks[finding.id].cpu_only
        overruled = settled and finding.id.startswith(FORESEEN)
        return "note" if harmless or overruled else finding.severity

    foreseen = (replace(f, trial=None, severity=severity(f)) for f in findings if f not in observed)
    return tuple(sorted([*observed, *foreseen], key=lambda each: SEVERITIES.index(each.severity)))
