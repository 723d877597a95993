"""Training and evaluation on PyTorch Lightning."""

from torchsal.lightning.datamodule import SaliencyDataModule
from torchsal.lightning.evaluation import evaluate
from torchsal.lightning.losses import SaliencyLoss
from torchsal.lightning.module import SaliencyModule
from torchsal.lightning.training import fit

__all__ = ["SaliencyDataModule", "SaliencyLoss", "SaliencyModule", "evaluate", "fit"]
