"""Where a watched job's own time goes. Findings are ranked by the share that each costs."""

from collections.abc import Iterator

from mldoctor import Facts, Finding, Remedy, Skip, check

from ..common import GPU_FRAMEWORKS, count, settings
from ..system.linked import described
from ..system.pools import launch, sizings
from .account import account
from .input import input_finding
from .metrics import OVERHEAD_SHARE, WORKING_CPUS, JobMetrics

WEB_SERVERS = ("gunicorn", "uvicorn", "hypercorn")  # each takes --workers


@check("job.call-overhead")
def call_overhead(facts: Facts) -> Iterator[Finding]:
    """Finds a job that repeats its set-up in every iteration of a loop.

    Stack samples show Keras's `predict` preparing for a batch, TensorFlow, JAX, PyTorch or Numba
    tracing and compiling after start-up, and PyTorch's loader starting its workers each epoch.
    """
    job = JobMetrics.of(facts)
    if not job.sampled.has_stacks:
        raise Skip(job.sampled.no_stacks)
    if job.unclaimed_share("predict-overhead") >= OVERHEAD_SHARE:
        share = job.sampled.shown_share("predict-overhead")
        yield Finding(
            "warning",
            f"Keras's predict() spends {share:.0%} of the job's time setting up, and not in the "
            f"model{job.sampled.place('predict-overhead')}.",
            ("Each call builds a data pipeline and callbacks, however small its input.",),
            Remedy(
                "Call model.predict_on_batch(x) there, or pass all the samples to one predict() "
                "with a large batch_size."
            ),
            share=share,
            location=job.sampled.location("predict-overhead"),
        )
    if job.unclaimed_share("compiling") >= OVERHEAD_SHARE:
        share = job.sampled.shown_share("compiling")
        yield Finding(
            "warning",
            f"The job spends {share:.0%} of its time tracing or compiling{job.sampled.place('compiling')}.",
            (
                "It was still compiling near the end of the run, so it is probably compiling again "
                "for each new shape or function.",
            ),
            Remedy(
                "Make the compiled function once, outside the loop, and pass arrays in place of "
                "Python numbers. If shapes vary, pad them to one shape, with a mask that keeps the "
                "padding out of the result."
            ),
            share=share,
            location=job.sampled.location("compiling"),
        )
    if job.restarts_workers:
        doings = ("starting-workers", "waiting-for-input")
        yield Finding(
            "warning",
            f"The data loader keeps starting new workers{job.sampled.place(*doings)}.",
            (
                f"Starting them and waiting for them took "
                f"{job.sampled.shown_share(*doings):.0%} of the job's time. "
                f"At least {job.job.processes_started} processes started in {job.usage.seconds:.0f} s.",
            ),
            Remedy(
                "Make the DataLoader once, with persistent_workers=True. If you change the dataset "
                "between epochs, keep those values in shared memory, where the workers see them."
            ),
            share=job.sampled.shown_share(*doings),
            location=job.sampled.location(*doings),
        )


@check("job.pattern")
def pattern(facts: Facts) -> Iterator[Finding]:
    """Finds known slow ways to use a library, such as growing a table in a loop.

    Each library has rules that match stack samples, and what --deep saw and measured.
    A rule speaks only if it holds a measured share of the job's time.
    """
    job = JobMetrics.of(facts)
    if not job.sampled.has_profile:
        raise Skip(job.sampled.no_stacks)
    yield from (hit.finding() for hit in job.hits)


@check("job.input")
def waiting_for_input(facts: Facts) -> Iterator[Finding]:
    """Finds a job that waits while its input is read or decoded.

    A Python job gets a warning if it spends 40% of its time loading data, or 25% waiting for loader workers.
    For any other program, the sign is one busy thread that goes through files. If threads wait for the disk
    or the network, reading is the slow part. The fix is usually more workers, or data that is prepared once.
    """
    job = JobMetrics.of(facts)
    job.skip_if_held_back()
    if job.restarts_workers:
        raise Skip("it cannot be judged while the data loader keeps starting new workers")
    if job.input_bound:
        yield input_finding(job)
    elif not (job.sampled.has_stacks or job.gpu_busy):
        # Counters show one busy reader or a slow disk, but not a Python job's wait for its workers.
        if job.job.python or job.usage.reading_share is None:
            raise Skip(job.sampled.no_stacks)
        if job.keeps_reading:
            raise Skip("one busy thread reads all the time, but too few of its files were seen")


@check("job.gpu")
def gpu(facts: Facts) -> Iterator[Finding]:
    """Finds a job that does not use the GPU, shares it, or gives it too little work.

    A GPU is unused if a job with a GPU framework works on the CPU and never opens it, and starved if
    it is busy less than half of the time. Where the input or the CPUs explain that, they are named
    instead. It is shared if other processes take a fifth of its time, which a container may hide. Only
    NVIDIA's GPUs are followed.
    """
    job = JobMetrics.of(facts)
    if job.job.on_gpu is None:
        raise Skip("no NVIDIA GPU that the job can see reports its load")
    if job.gpu_unused:
        yield Finding(
            "warning",
            "The job works on the CPU, and never uses the GPU.",
            (job.use,),
            Remedy(
                "Move the model and its batches to the GPU. `mldoctor --only gpu` shows if it can."
            ),
            share=1,
        )
    elif job.gpu_shared:
        yield Finding(
            "warning",
            f"Another process is taking {job.usage.other_gpu_share or 0:.0%} of the job's GPU.",
            remedy=Remedy("Stop it, or move one of them to another GPU.", commands=("nvidia-smi",)),
            share=job.usage.other_gpu_share,
        )
    elif job.gpu_starved and not job.explained:
        place = job.sampled.place()
        yield Finding(
            "warning",
            f"The GPU is starved of work: it was busy only {job.usage.gpu_share or 0:.0%} of the time.",
            (job.use, *([f"The CPU's time goes mostly to one line{place}."] if place else [])),
            Remedy(
                "Take .item(), .cpu() and printing out of the inner loop. For inference, use larger "
                "batches too. In training, another batch size changes the result."
            ),
            share=1 - (job.usage.gpu_share or 0),
        )
    elif job.job.on_gpu and job.usage.gpu_share is None:
        raise Skip("the GPU's load could not be read after start-up")
    elif job.gpu_starved or (not job.job.on_gpu and set(job.job.frameworks) & set(GPU_FRAMEWORKS)):
        job.skip_if_explained()


@check("job.gil")
def gil(facts: Facts) -> Iterator[Finding]:
    """Finds Python threads that wait for the GIL while other cores are idle.

    Several threads work, together they use one CPU, and they are woken as often as the GIL does it.
    PyTorch, TensorFlow and JAX pass work between their own threads in the same way, so with those
    loaded the stack samples must show Python threads at work.
    """
    job = JobMetrics.of(facts)
    if not job.job.python:
        raise Skip("the job runs no Python")
    job.skip_if_explained()
    job.skip_without_threads()
    if not job.sampled.has_stacks and set(job.job.frameworks) & set(GPU_FRAMEWORKS):
        raise Skip(job.sampled.no_stacks)
    if job.takes_turns:
        switches = job.shape.switches_per_s
        fix = (
            f"Use {job.cores} processes (ProcessPoolExecutor) in place of the threads, and "
            "return each result, since processes share no variables. Or move the loop into "
            "NumPy or Numba."
        )
        folders = {folder for frame in job.job.frames for folder in frame.file.split("/")}
        if server := next((name for name in WEB_SERVERS if name in folders), None):
            fix = (
                f"Start {server} with --workers {job.cores}. Each worker has its own variables, and "
                "its own copy of the model."
            )
        yield Finding(
            "warning",
            f"Python threads are taking turns for the GIL{job.sampled.place()}.",
            (
                f"{job.use} Its busiest thread had only {job.shape.busiest_thread_cpus:.1f}.",
                *(
                    [f"The threads were switched {switches or 0:,.0f} times a second."]
                    if switches
                    else []
                ),
            ),
            Remedy(fix),
            share=job.idle_cores_share,
            location=job.sampled.location(),
        )


@check("job.one-thread")
def one_thread(facts: Facts) -> Iterator[Finding]:
    """Finds a job that does all its work on one thread while other cores are idle.

    It is a warning only if a variable holds a library to one thread, and the time is spent in that library.
    Many healthy jobs use one core, so without such a cause it is a note.
    """
    job = JobMetrics.of(facts)
    job.skip_if_explained()
    job.skip_without_threads()
    if job.takes_turns:
        raise Skip("it cannot be judged while Python threads take turns for the GIL")
    if job.job.on_gpu:
        raise Skip("the job works on a GPU, which one thread usually feeds")
    if not job.one_thread:
        return
    in_library = job.sampled.share("computing") >= 0.4 or not job.sampled.has_stacks
    held = [s for s in sizings(facts) if in_library and s.winner and s.threads == 1]
    names = tuple({name: None for s in held for name, asked in s.asked.items() if asked == 1})
    # Then blas.unoptimised names the cause.
    plain_blas = any(
        described(probe)[0] in ("none", "reference") for probe in facts.probes.values()
    )
    if names:
        yield Finding(
            "note" if launch(facts) or plain_blas else "warning",
            f"One thread does the job's work while other cores are idle{job.sampled.place()}.",
            (job.use, f"{settings(facts, names)} limits its thread pool to one thread."),
            Remedy("Let each library use every core.", unset=names),
            share=job.idle_cores_share,
            location=job.sampled.location(),
        )
    else:
        in_python = job.sampled.shown_share("python")
        code = [f"{in_python:.0%} of its time is in Python code, or what that calls."]
        yield account(job, "The job uses one core.", code if in_python >= 0.5 else [])


@check("job.compute-bound")
def compute_bound(facts: Facts) -> Iterator[Finding]:
    """Says where the time goes when a job keeps its CPUs or GPU busy. This is a note.

    A busy CPU does not prove that the job is efficient: the work may be needless, and idle threads spin.
    Without stack samples, busy CPUs do not count while one thread reads all the time.
    """
    job = JobMetrics.of(facts)
    if job.diagnosed:
        raise Skip("another finding names what limits the job")
    if job.gpu_busy:
        yield account(
            job,
            f"The job is compute-bound: its GPU was busy {job.usage.gpu_share or 0:.0%} of the time.",
            [
                "Lower precision, such as bfloat16, may be faster, and changes the results. "
                "`mldoctor --only precision` measures it."
            ],
        )
    elif job.computing:
        cpus = count(job.limits.usable_cpus, "CPU")
        yield account(
            job,
            f"The job keeps {job.usage.cpus:.1f} of {cpus} busy.",
            ["This does not prove that it is efficient, since idle threads can keep a CPU busy."],
        )


@check("job.unexplained")
def unexplained(facts: Facts) -> Iterator[Finding]:
    """Says when mldoctor could not tell what limits a job. This is a note."""
    job = JobMetrics.of(facts)
    if not (job.diagnosed or job.computing):
        parts = ["Could not tell what limits the job.", job.use]
        if job.usage.cpus < WORKING_CPUS:
            parts.append("It is mostly asleep, as on a timer, a lock or the network.")
        elif job.keeps_reading:
            parts.append(
                "One busy thread reads all the time, so the others may be waiting for input."
            )
        state = " ".join(parts)
        if job.sampled.has_profile and job.usage.cpus >= WORKING_CPUS:
            yield account(job, state)
        else:
            yield Finding(
                "note", f"{state[:-1]}{job.sampled.place()}.", location=job.sampled.location()
            )
