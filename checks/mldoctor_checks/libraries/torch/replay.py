"""A job's layer or embedding table at its own shapes on the CPU, as it is and with a fix."""

from typing import Any, Dict, List, Optional

import torch

from mldoctor_worker import native
from mldoctor_worker.timing import Workload

MOST_STEPS = 2e9  # multiplications in one call; a larger batch is tried on fewer samples
MOST_ELEMENTS = 1e8  # of one tensor
MOST_TABLE_ELEMENTS = 3e7  # each side holds a table, and one its gradient too
BATCH = 32

_seen: Dict[str, Any] = {}


def use(seen: Dict[str, Any]) -> Optional[str]:
    """Take the values that --deep saw. Returns the operation in words, if it can be rebuilt."""
    if "torch.table" in seen:
        return _use_table(seen["torch.lookups"], *seen["torch.table"])
    shape, weight = list(seen.get("torch.input", ())), list(seen.get("torch.weight", ()))
    is_convolution = len(weight) == len(shape) == 4 and shape[1] % weight[1] == 0
    if len(weight) == 2 and shape[-1:] == weight[:1] and shape[-1] != weight[1]:
        weight.reverse()  # x @ w, where a linear layer has w transposed
    is_linear = len(weight) == 2 and shape[-1:] == weight[1:]
    if seen.get("torch.device") != "cpu" or not (is_convolution or is_linear):
        return None
    steps = (
        torch.Size(weight).numel() * torch.Size(shape).numel() / shape[1 if is_convolution else -1]
    )
    if len(shape) > 1:
        shape[0] = max(1, min(shape[0], int(shape[0] * MOST_STEPS / steps)))
    if max(torch.Size(shape).numel(), torch.Size(weight).numel()) > MOST_ELEMENTS:
        return None
    _seen.update(seen, shape=shape, weight=weight)
    kind = "convolution" if is_convolution else "linear layer"
    sizes = ("×".join(map(str, sides)) for sides in (shape, weight))
    return "a {} {}, input {}, weights {}".format(seen["torch.dtype"], kind, *sizes)


def _use_table(lookups: int, rows: int, width: int) -> str:
    rows = max(1, min(rows, int(MOST_TABLE_ELEMENTS / width)))
    _seen.update(table=(rows, width), lookups=lookups)
    return "a training step that reads {} rows of a {}×{} table".format(lookups, rows, width)


def _table(*, is_sparse: bool) -> Workload:
    table = torch.nn.Embedding(*_seen["table"], sparse=is_sparse)
    optimizer = torch.optim.SGD(table.parameters(), lr=0.01)
    rows = torch.randint(table.num_embeddings, (_seen["lookups"],))

    def run() -> None:
        optimizer.zero_grad()
        table(rows).sum().backward()
        optimizer.step()

    return run, 1


def _layer(
    *,
    dtype: Optional[str] = None,
    shape: Optional[List[int]] = None,
    threads: Optional[int] = None,
    is_contiguous: bool = False,
    work: int = 1,
) -> Workload:
    kind, sides = getattr(torch, dtype or _seen["torch.dtype"]), _seen["weight"]
    given, weight = torch.rand(shape or _seen["shape"]).to(kind), torch.rand(sides).to(kind)
    if _seen["torch.strided"] and not is_contiguous and shape is None:
        given = torch.empty_strided(given.shape, _seen["torch.strides"], dtype=kind).copy_(given)

    def run() -> Any:
        torch.set_num_threads(threads or _seen["torch.threads"])  # both sides share this process
        if len(sides) == 2:
            return torch.nn.functional.linear(given, weight)
        groups = given.shape[1] // sides[1]
        return torch.nn.functional.conv2d(given, weight, padding=sides[2] // 2, groups=groups)

    return run, work


def as_is(size: int) -> Workload:
    return _table(is_sparse=False) if "table" in _seen else _layer()


def sparse_gradients(size: int) -> Workload:
    return _table(is_sparse=True)


def as_float32(size: int) -> Workload:
    return _layer(dtype="float32")


def contiguous(size: int) -> Workload:
    return _layer(is_contiguous=True)


def all_threads(size: int) -> Workload:
    return _layer(threads=native.USABLE_CORES)


def batches(size: int) -> Workload:
    shape = _seen["shape"]
    larger = [BATCH * shape[0], *shape[1:]] if len(shape) > 1 else [BATCH, *shape]
    return _layer(shape=larger, work=BATCH)


def without_padding(size: int) -> Workload:
    *rows, width = _seen["shape"]
    tokens = torch.Size(rows).numel() * (100 - _seen["transformers.padding"]) // 100
    return _layer(shape=[max(1, tokens), width])
