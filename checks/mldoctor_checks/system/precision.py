"""Which number format is fast here, and which timings mislead."""

from collections.abc import Iterator

from mldoctor import Facts, Finding, Skip, check

from ..common import LIBRARIES

WORTH_IT = 1.3
HOW = {
    "bfloat16": "torch.autocast",
    "float16": "torch.autocast, and a gradient scaler for training",
    "tf32": "torch.set_float32_matmul_precision('high')",
}


def _times(ratio: float) -> str:
    return f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:.1f}×"


def _time(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


WITH_PRECISION = [name for name, library in LIBRARIES.items() if library.file("precision.py")]
WITH_TRAPS = [name for name, library in LIBRARIES.items() if library.traps]


@check("precision.advice", probes=WITH_PRECISION, study="precision")
def advice(facts: Facts) -> Iterator[Finding]:
    """Says which number format is fastest here.

    With --deep or --only precision, a matrix multiplication is timed in float64, float32, TF32, float16,
    bfloat16, int8 and subnormal float32, in NumPy and PyTorch, on the CPU and each model of GPU. A format
    is native if the hardware has it and the speed shows that the framework uses that; emulated if it runs
    some other way; and unsupported if it does not run. The advice is for the last device in the table.
    """
    if not facts.precision:
        raise Skip(facts.untimed or "it needs NumPy or PyTorch, and --deep or --only precision")
    last = facts.precision[-1]
    cells = [c for c in facts.precision if (c.framework, c.device) == (last.framework, last.device)]
    speeds = {cell.dtype: cell.speed for cell in cells if cell.speed}
    fast = [dtype for dtype in HOW if speeds.get(dtype, 0) >= WORTH_IT]
    slow = [
        f"{dtype} is {_times(1 / speeds[dtype])} slower"
        for dtype in HOW
        if speeds.get(dtype, 1) < 1 / WORTH_IT
    ]
    if fast:
        # bfloat16 has float32's range, so it is the safer of two that are about as fast.
        best = max(fast, key=lambda dtype: speeds[dtype] * (1.2 if dtype == "bfloat16" else 1))
        said = f"{best} ({HOW[best]}) is {_times(speeds[best])} as fast as float32, and less exact"
    else:
        said = "stay with float32"
    if speeds.get("subnormal", 1) < 0.5:
        slow.append(
            f"subnormal values are {_times(1 / speeds['subnormal'])} slower, which flushing them to zero avoids"
        )
    yield Finding("note", f"In {last.framework} on the {last.device}, {'; '.join([said, *slow])}.")


@check("timing.traps", probes=WITH_TRAPS, study="timing")
def traps(facts: Facts) -> Iterator[Finding]:
    """Shows common mistakes in timing code, with this machine's figures.

    With --deep or --only timing, it shows a first call against a warm one, a GPU timing without
    synchronising against the true one, a multiplication with a sliced operand against the whole, and the size
    below which the CPU beats the GPU.
    """
    if not facts.timings:
        raise Skip(facts.untimed or "it needs NumPy or a GPU, and --deep or --only timing")
    for timing in facts.timings:
        took = {name: _time(seconds) for name, seconds in timing.seconds.items()}
        if timing.trap == "first-call":
            said = f"Warm up first: {timing.subject} took {took['first']} once, and {took['warm']} when warm."
        elif timing.trap == "unsynchronised":
            said = (
                f"Synchronise before reading the clock: {timing.subject} seemed to take {took['queued']}, "
                f"and took {took['finished']}."
            )
        elif timing.trap == "slicing":
            said = (
                f"An index list copies ({timing.subject}): the whole took {took['whole']}, half as a view "
                f"{took['view']}, the same half by index list {took['index list']}, and one row by scalar "
                f"index {took['scalar index']}."
            )
        else:
            said = _crossover(timing.subject, timing.seconds)
        yield Finding("note", said)


def _crossover(subject: str, seconds: dict[str, float]) -> str:
    sizes = sorted({int(name.split()[1]) for name in seconds})
    lost = [size for size in sizes if seconds[f"cpu {size}"] <= seconds[f"device {size}"]]
    if not lost:
        return f"With its copies counted, {subject} beats the CPU from {sizes[0]}×{sizes[0]} up."
    limit = ", the largest tried" if lost[-1] == sizes[-1] else ""
    return (
        f"With its copies counted, {subject} loses to the CPU up to {lost[-1]}×{lost[-1]}{limit}."
    )
