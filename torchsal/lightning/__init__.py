"""Training and evaluation on PyTorch Lightning."""

import warnings

from torchsal.lightning.datamodule import SaliencyDataModule
from torchsal.lightning.evaluation import evaluate
from torchsal.lightning.losses import SaliencyLoss
from torchsal.lightning.module import SaliencyModule
from torchsal.lightning.self_training import PhotoDataModule, SelfTraining
from torchsal.lightning.training import fit

__all__ = [
    "PhotoDataModule",
    "SaliencyDataModule",
    "SaliencyLoss",
    "SaliencyModule",
    "SelfTraining",
    "evaluate",
    "fit",
]

# Lightning itself causes this warning in every run, under the user's own Trainer too.
warnings.filterwarnings("ignore", r"`isinstance\(treespec, LeafSpec\)`", FutureWarning, "pytorch_lightning")
