"""Lightning with its default logger, progress bar and checkpoints."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(64, 1)

    def training_step(self, batch):
        loss = torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.001)


lightning.seed_everything(0)
rows = torch.randn(2048, 64)
loader = DataLoader(TensorDataset(rows, rows.sum(1, keepdim=True)), batch_size=32)
lightning.Trainer(max_epochs=2).fit(Regression(), loader)
