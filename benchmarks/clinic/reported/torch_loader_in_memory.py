"""A DataLoader fetches and collates the rows of an in-memory TensorDataset one by one.

Fix: Index the tensors with a whole batch of shuffled row numbers.
Source: https://github.com/pytorch/pytorch/issues/106704
"""

import torch
from _rate import SLOW, measure
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

BATCH = 1024
features = torch.randn(32_768, 24)
labels = torch.randint(3, (len(features),))
loader = DataLoader(TensorDataset(features, labels), batch_size=BATCH, shuffle=True)
model = nn.Sequential(nn.Linear(24, 64), nn.ReLU(), nn.Linear(64, 3))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


def step(x, y):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(x), y).backward()
    optimizer.step()


def epoch_from_loader():
    for x, y in loader:  # slow
        step(x, y)
    return len(features)


def epoch_by_indexing():
    for rows in torch.randperm(len(features)).split(BATCH):
        step(features[rows], labels[rows])
    return len(features)


measure(epoch_from_loader if SLOW else epoch_by_indexing)
