"""What a job that waits for its input is waiting for, and how to feed it faster."""

from mldoctor import Finding, Remedy

from ..common import GPU_FRAMEWORKS, listed
from ..system.pools import sharing
from .metrics import INPUT, JobMetrics

IMAGES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".dcm"}
MAX_WORKERS = 16
# Stack samples do not show which kind of dataset a loader has.
WORKERS_SHARE = (
    "If you wrote an IterableDataset, first give each worker its own part, or every worker yields "
    "every sample: in __iter__, get `worker = torch.utils.data.get_worker_info()` and load only "
    "`itertools.islice(items, worker.id, None, worker.num_workers)`. The order of its samples "
    "then changes."
)


def input_finding(job: JobMetrics) -> Finding:
    usage, kinds = job.usage, list(job.job.data_files)[:2]
    roles = ("main", "thread", "loader")
    reading, decoding = (
        sum(job.sampled.samples(role, doing) for role in roles) for doing in INPUT[1:3]
    )
    # Opening a cached file is work for the CPU too.
    slow_source = job.reading_is_slow or (
        reading > decoding and job.shape.busiest_thread_cpus < 0.6
    )
    what = (
        "reading" if slow_source else "decoding" if decoding or IMAGES & set(kinds) else "preparing"
    )
    evidence, share = [job.use], job.sampled.shown_share(*INPUT)
    if job.job.on_gpu:
        evidence.append(f"Its GPU was busy {usage.gpu_share or 0:.0%} of the time.")
    if usage.read_bytes_per_s is not None and usage.io_waiting is not None:
        files = f" from {listed(kinds)} files" if kinds else ""
        blocked = (
            f"on average {usage.io_waiting:.1f} threads were"
            if job.reading_is_slow
            else "was hardly ever"
        )
        evidence.append(
            f"It read {usage.read_bytes_per_s / 1e6:.1f} MB/s{files}, and {blocked} blocked on the disk."
        )
    if job.sampled.has_stacks:
        summary = f"The job waits for its input: {share:.0%} of its time goes to {what} it"
        summary += job.sampled.place(*INPUT)
    else:
        summary = f"The job waits for its input: it is {what} files one after another"
        if not slow_source:
            evidence.append(
                f"One busy thread was reading in {usage.reading_share:.0%} of the 20 ms intervals."
            )
        evidence.append("This is inferred from its counters and open files, with no stack samples.")
    # With no model to feed, reading a table may be all that the job is for.
    feeds_model = set(job.job.frameworks) & set(GPU_FRAMEWORKS)
    is_fault = feeds_model or slow_source or not job.sampled.has_stacks or IMAGES & set(kinds)
    return Finding(
        "warning" if is_fault else "note",
        f"{summary}.",
        tuple(evidence),
        Remedy(_feed(job, slow_source, is_decoding=what == "decoding")),
        share=share or usage.reading_share,
        location=job.sampled.location(*INPUT),
    )


def _feed(job: JobMetrics, slow_source: bool, *, is_decoding: bool) -> str:
    cpus = max(1, job.limits.usable_cpus // sharing(job.facts))
    workers = min(cpus - (cpus > 2), MAX_WORKERS)  # the main thread needs one, where there is room
    shares = ""
    how = "in parallel (in MATLAB, parfor or a datastore with DispatchInBackground)"
    if "torch" in job.job.frameworks:
        how = f"with DataLoader(num_workers={workers})"
        shares = f" {WORKERS_SHARE}"
        if not job.job.on_gpu:  # the model's idle threads would spin on the workers' CPUs
            how += f" and torch.set_num_threads({max(1, round(cpus * job.sampled.share('computing')))})"
    elif "tensorflow" in job.job.frameworks:
        how = "with map(num_parallel_calls=tf.data.AUTOTUNE) and prefetch()"
    elif job.job.python:
        how = "in a pool of processes"
    if slow_source:
        return f"Copy the data to a local SSD, or pack it into a few large files. Read ahead {how}.{shares}"
    once = "prepare the data once, and keep or save the result in the form that the job uses."
    if is_decoding and IMAGES & set(job.job.data_files):
        once = "decode and resize the images once, and save them at the size that the model takes."
    once += " Keep random augmentation out of that step."
    if cpus < 2:
        return f"With one CPU, workers will not help. Instead {once}"
    if job.saturated and job.sampled.share("waiting-for-input") > 0.5 * job.sampled.share(*INPUT):
        return f"Its workers already fill the CPUs, so more will not help. Instead {once}"
    return f"The CPUs can feed {workers} workers: load {how}.{shares} Better still, {once}"
