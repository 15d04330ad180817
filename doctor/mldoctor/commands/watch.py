"""`watch`: gather the facts of a job that was watched, evaluate them, and resolve."""

from ..diagnosis.evaluate import evaluate
from ..diagnosis.resolve import resolve
from ..model.job import Job
from ..model.options import Options
from ..model.report import Report
from ..monitor.job_facts import JobGatherer
from ..monitor.watcher import Watcher
from ..process.pool import WorkerPool
from ..registry import Registry


def examine_job(
    watcher: Watcher, job: Job, pool: WorkerPool, options: Options, registry: Registry
) -> Report:
    gatherer = JobGatherer(watcher, pool, options, list(registry.probes.values()))
    evaluation = evaluate(gatherer.gather(job), registry, registry.selection(options))
    return resolve(evaluation, mode="watch", left_out=gatherer.left_out, seconds=job.seconds)
