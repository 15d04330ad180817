import itertools
import json
import sys

import numpy
import torch
from torch.testing import assert_close
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

code = json.load(sys.stdin)

summed, as_list, least, most = code["torch.python-reduction"]
x = torch.rand(3, 4, 2)
assert_close(eval(summed), sum(x))
x = torch.tensor([[2.0], [torch.nan], [0.0]])
for reduce in (min, max, any, all):
    assert reduce(eval(as_list)) == reduce(x)
x = torch.tensor([1.0, 3.0, 3.0, 1.0], requires_grad=True)
for reduce, advised in ((min, least), (max, most)):
    assert_close(torch.autograd.grad(eval(advised), x), torch.autograd.grad(reduce(x), x))

(converted,) = code["torch.tensor-from-list"]
for items in ([0.1, 0.2], [2**60 + 1], [numpy.ones(2)], [numpy.ones(2, "float32")], [True]):
    now = torch.tensor(items)
    device, dtype = now.device, now.dtype
    assert_close(eval(converted), now, rtol=0, atol=0)

(context,) = code["torch.gradients-in-inference"]
with eval(context):
    features = torch.nn.Linear(2, 2).eval()(torch.ones(1, 2))
torch.nn.Linear(2, 1)(features).sum().backward()  # a trained head must accept them


def gradient(*, in_one_pass):
    weight, state, losses = torch.tensor(0.5, requires_grad=True), 1.0, []
    for _ in range(3):
        state = torch.tanh(weight * state + 1)
        losses.append(state**2)
        if not in_one_pass:
            losses[-1].backward(retain_graph=True)
    if in_one_pass:
        eval(code["torch.growing-graph"][0])
    return weight.grad


assert_close(gradient(in_one_pass=True), gradient(in_one_pass=False))

(whole_batches,) = code["torch.loader-in-memory"]
rows = TensorDataset(torch.rand(10, 2), torch.arange(10))
for options in ({}, {"shuffle": True, "drop_last": True}, {"generator": torch.default_generator}):
    loader, epochs = DataLoader(rows, 4, **options), []
    for each in (loader, eval(whole_batches)):
        torch.manual_seed(0)
        epochs.append([*each, *each])
    assert_close(*epochs)


class Stream(IterableDataset):
    def __iter__(self):
        get_worker, share = code["job.input"]
        scope = {"torch": torch, "itertools": itertools, "items": range(7)}
        exec(get_worker, scope)
        return eval(share, scope)


assert sorted(DataLoader(Stream(), batch_size=None, num_workers=2)) == list(range(7))
