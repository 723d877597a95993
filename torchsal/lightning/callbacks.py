"""What ``fit`` adds to the Trainer."""

import math
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.io import TorchCheckpointIO

from torchsal.data.atomic import atomic_write
from torchsal.lightning.parameters import trained_constants
from torchsal.metrics import SCORES
from torchsal.models.weights import save_weights


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning copies a checkpoint in from the system's temporary folder, which a kill can cut short."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic_write(path) as temporary:
            torch.save(checkpoint, temporary)


class EpochSeed(Callback):
    """Seeds each epoch afresh, so that a resumed run draws what an unbroken one would."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        torch.manual_seed(hash((self.seed, trainer.current_epoch, trainer.global_rank)) % 2**32)


class BestWeights(Callback):
    """Writes the weights of the best epoch so far, and prints a line for each epoch."""

    def __init__(self, path: Path, monitor: str) -> None:
        self.path, self.monitor = path, monitor
        self.best = -math.inf
        self.scores: dict[str, float] = {}

    @property
    def state_key(self) -> str:
        return "_BestWeights"  # as checkpoints store it

    def state_dict(self) -> dict[str, Any]:
        return {"monitor": self.monitor, "best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict["monitor"] != self.monitor:
            raise ValueError(
                f"cannot resume monitoring {self.monitor}: the run began with {state_dict['monitor']}"
            )
        self.best = state_dict["best"]

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.scores = {}
        if trainer.current_epoch + 1 == trainer.max_epochs and trainer.check_val_every_n_epoch:
            trainer.check_val_every_n_epoch = 1  # or the last epochs could never be chosen

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        if trainer.global_step == trainer.max_steps:  # Lightning would stop mid-epoch without validating
            trainer.should_stop, trainer.check_val_every_n_epoch = True, 1

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        logged = trainer.callback_metrics.items()
        self.scores = {key[4:]: float(value) for key, value in logged if key.startswith("val/")}
        merit = SCORES[self.monitor].merit(self.scores[self.monitor])
        if merit > self.best:
            self.best = merit
            self._save(trainer, pl_module)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.best == -math.inf:
            self._save(trainer, pl_module)
        loss = trainer.callback_metrics.get("train/loss", math.nan)
        parts = [f"epoch {trainer.current_epoch + 1}: loss {loss:.4f}"]
        parts += [f"{key} {value:.4f}" for key, value in self.scores.items() if key != "images"]
        for name, values in trained_constants(pl_module.get_submodule("model")).items():
            parts.append(f"{name} {' '.join(f'{value:.4g}' for value in values)}")
        pl_module.print(", ".join(parts))

    def _save(self, trainer: Trainer, module: LightningModule) -> None:
        model = module.get_submodule("model")
        if not trainer.is_global_zero:
            return
        if hasattr(model, "recipe"):
            save_weights(model, self.path)
        else:
            with atomic_write(self.path) as temporary:
                torch.save(model.state_dict(), temporary)
