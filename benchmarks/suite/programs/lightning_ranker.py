"""Trains a ranking model with Lightning, and logs a metric that it works out in NumPy."""

import sys

import lightning
import numpy as np
import torch
from meter import Meter
from torch import Tensor, nn

FIXED = "--fixed" in sys.argv


def rank_quality(scores: Tensor, clicks: Tensor) -> float:
    order = np.argsort(-scores.detach().cpu().numpy(), axis=1, kind="stable")
    gains = np.take_along_axis(clicks.cpu().numpy(), order, axis=1)
    return float((gains / np.log2(np.arange(2, gains.shape[1] + 2))).mean())


class Ranker(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Sequential(nn.Linear(64, 1024), nn.ReLU(), nn.Linear(1024, 1000))

    def training_step(self, batch: Tensor, index: int) -> Tensor:
        clicks = (batch[:, :1] > torch.rand(1000, device=self.device)).float()
        scores = self.net(batch)
        if not FIXED or index == 0:
            self.log("quality", rank_quality(scores, clicks))
        return nn.functional.binary_cross_entropy_with_logits(scores, clicks)

    def on_train_batch_end(self, *args: object) -> None:
        meter.step()

    def on_train_epoch_end(self) -> None:
        meter.end_epoch()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters())


lightning.seed_everything(0)
meter = Meter(torch.cuda.synchronize)
batches = torch.utils.data.DataLoader(torch.rand(60, 256, 64), batch_size=None)
lightning.Trainer(max_epochs=2, devices=1, logger=False).fit(Ranker(), batches)
meter.show()
