"""The hidden state is not detached, so each backward pass goes through all the earlier chunks.

Fix: Add up the losses and make one backward pass, which gives the same gradients.
Source: https://github.com/pytorch/pytorch/issues/2769
"""

import torch
from _rate import SLOW, measure
from torch import nn

lstm = nn.LSTM(32, 128)
head = nn.Linear(128, 1)
optimizer = torch.optim.Adam([*lstm.parameters(), *head.parameters()])
series = torch.randn(320, 16, 32)
targets = torch.randn(320, 16, 1)
chunks = list(zip(series.split(16), targets.split(16), strict=True))


def train_with_history():
    optimizer.zero_grad()
    hidden = None
    for x, y in chunks:
        output, hidden = lstm(x, hidden)
        loss = nn.functional.mse_loss(head(output), y)
        loss.backward(retain_graph=True)  # slow
    optimizer.step()
    return len(chunks)


def train_in_one_pass():
    optimizer.zero_grad()
    hidden, losses = None, []
    for x, y in chunks:
        output, hidden = lstm(x, hidden)
        losses.append(nn.functional.mse_loss(head(output), y))
    sum(losses).backward()
    optimizer.step()
    return len(chunks)


measure(train_with_history if SLOW else train_in_one_pass)
