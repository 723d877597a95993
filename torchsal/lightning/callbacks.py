"""What ``fit`` adds to the Trainer."""

import math
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.io import TorchCheckpointIO

from torchsal.data.files.folders import save_whole
from torchsal.lightning.parameters import trained_constants
from torchsal.metrics import SCORES
from torchsal.models.weights.format import pack_weights

# Marks weights whose run has no checkpoint yet, so that it may start again without replacing a result.
PROVISIONAL = ".provisional"


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning copies a checkpoint in from the system's temporary folder, which a kill can cut short."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        save_whole(checkpoint, Path(path))
        Path(path).with_name(PROVISIONAL).unlink(missing_ok=True)


class EpochSeed(Callback):
    """Seeds each epoch afresh, so that a resumed run draws what an unbroken one would."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        torch.manual_seed(hash((self.seed, trainer.current_epoch, trainer.global_rank)) % 2**32)


class FiniteStart(Callback):
    """Stops a run whose very first loss is not finite. A later one is only skipped."""

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        if trainer.global_step <= 1 and outputs and not outputs["loss"].isfinite():
            raise ValueError(
                f"the first step's loss is {outputs['loss']}, as the model's maps are not finite;"
                f" check its weights, and that it works in the precision {trainer.precision}"
            )


class BestWeights(Callback):
    """Writes the weights of the best epoch so far, and prints a line for each epoch.

    The start is epoch 0, and is scored by a sanity check over the whole validation set.

    Args:
        path: where the weights go.
        monitor: the validation score that ranks the epochs.
        validation: what identifies the validation set, if anything does.
    """

    KEY = "_BestWeights"  # as checkpoints store it

    def __init__(self, path: Path, monitor: str, validation: str | None) -> None:
        self.path, self.monitor, self.validation = path, monitor, validation
        self.best = -math.inf  # a merit, so more is better
        self.rescored: float | None = None  # on resuming, takes the place of the stored best
        self.start: float | None = None
        self.best_epoch: int | None = None
        self.scores: dict[str, float] = {}
        self.unwritten: Any = None  # the start's weights wait until the run has shown that it can train

    @property
    def state_key(self) -> str:
        return self.KEY

    def state_dict(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("monitor", "validation", "best", "start", "best_epoch")
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict["best"] if self.rescored is None else self.rescored
        self.start, self.best_epoch = state_dict.get("start"), state_dict.get("best_epoch")

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.scores = {}
        if trainer.current_epoch + 1 == trainer.max_epochs and trainer.check_val_every_n_epoch:
            trainer.check_val_every_n_epoch = 1  # or the last epochs could never be chosen

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any) -> None:
        if trainer.global_step == trainer.max_steps:  # Lightning would stop mid-epoch without validating
            trainer.should_stop, trainer.check_val_every_n_epoch = True, 1

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != "fit":
            return
        logged = trainer.callback_metrics.items()
        self.scores = {key[4:]: float(value) for key, value in logged if key.startswith("val/")}
        merit = SCORES[self.monitor].merit(self.scores[self.monitor])
        if trainer.sanity_checking:
            self.start = self.best = merit
            self.best_epoch, self.unwritten = 0, deepcopy(_weights(pl_module))
            for logger in trainer.loggers:
                logger.log_metrics({f"start/{key}": value for key, value in self.scores.items()}, step=0)
            self._print_epoch(pl_module, "epoch 0: the start")
        elif merit > self.best:
            self._write(trainer, _weights(pl_module))
            self.best, self.best_epoch = merit, trainer.current_epoch + 1

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.unwritten is not None:
            self._write(trainer, self.unwritten)
        elif self.best == -math.inf:
            self._write(trainer, _weights(pl_module))
        loss = trainer.callback_metrics.get("train/loss", math.nan)
        self._print_epoch(pl_module, f"epoch {trainer.current_epoch + 1}: loss {loss:.4f}")

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        pl_module.print(f"wrote {self.path}{outcome(self.state_dict())}")

    def _print_epoch(self, module: LightningModule, heading: str) -> None:
        parts = [f"{key} {value:.4f}" for key, value in self.scores.items() if key in SCORES]
        for name, values in trained_constants(module.get_submodule("model")).items():
            parts.append(f"{name} {' '.join(f'{value:.4g}' for value in values)}")
        module.print(", ".join([heading, *parts]))

    def _write(self, trainer: Trainer, weights: Any) -> None:
        self.unwritten = None
        if trainer.is_global_zero:
            if not self.path.exists():
                self.path.with_name(PROVISIONAL).touch()
            save_whole(weights, self.path)


def outcome(state: dict[str, Any]) -> str:
    """What a run gained, from the state of its ``BestWeights``, as the end of a sentence."""
    if state["best"] == -math.inf:
        return ""
    monitor, value = state["monitor"], SCORES[state["monitor"]].merit  # a merit's merit is the score
    if state.get("start") is None:
        return f": {monitor} {value(state['best']):.4f}"
    kept = f"epoch {state['best_epoch']}" if state["best_epoch"] else "no epoch beat the start, which is kept"
    return f": {monitor} {value(state['start']):.4f} before, {value(state['best']):.4f} after ({kept})"


def _weights(module: LightningModule) -> Any:
    model = module.get_submodule("model")
    if hasattr(model, "recipe"):
        return pack_weights(model)
    state = model.state_dict()
    for name, value in state.items():
        if isinstance(value, torch.Tensor) and value.isnan().any():
            raise ValueError(f"the model has NaN in {name}")
    return state
