"""A PyTorch loop with loader workers, which resumes from its checkpoint. It also runs under torchrun."""

import os
from pathlib import Path

import torch
from torch.utils.data import DataLoader, TensorDataset

is_distributed, rank = "RANK" in os.environ, int(os.environ.get("RANK", 0))
torch.manual_seed(0)
rows = torch.randn(2048, 64)
loader = DataLoader(TensorDataset(rows, rows.sum(1, keepdim=True)), batch_size=64, num_workers=2)
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.Tanh(), torch.nn.Linear(256, 1))
checkpoint, first_epoch = Path("checkpoints/last.pt"), 0
if checkpoint.exists():
    saved = torch.load(checkpoint)
    model.load_state_dict(saved["model"])
    first_epoch = saved["epoch"] + 1
trained = model
if is_distributed:
    torch.distributed.init_process_group("gloo")
    trained = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for epoch in range(first_epoch, first_epoch + 3):
    for inputs, targets in loader:
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(trained(inputs), targets)
        loss.backward()
        optimizer.step()
    os.write(1, f"rank {rank} epoch {epoch} loss {loss.item():.4f}\n".encode())
    if rank == 0:
        checkpoint.parent.mkdir(exist_ok=True)
        # The padding makes it too large for the mirror's first copy.
        state = {"model": model.state_dict(), "epoch": epoch, "padding": torch.zeros(17 << 20)}
        torch.save(state, checkpoint)
if is_distributed:
    torch.distributed.destroy_process_group()
