"""A training run and the folder that it writes."""

import math
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningDataModule, LightningModule, Trainer, seed_everything
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.plugins.io import TorchCheckpointIO

from torchsal.data.files import atomic_write
from torchsal.lightning.module import SaliencyModule
from torchsal.lightning.parameters import trained_constants
from torchsal.lightning.trainer import running_trainer
from torchsal.models.weights import read_archive, save_weights

WEIGHTS, CHECKPOINT = "weights.pt", "last.ckpt"
TRAINER_DEFAULTS = {"gradient_clip_val": 1.0, "num_sanity_val_steps": 0}


def fit(
    module: SaliencyModule,
    data: LightningDataModule,
    out: str | PathLike[str],
    *,
    monitor: str = "max_f",
    seed: int = 0,
    resume: bool = False,
    **trainer_options: Any,
) -> Path:
    """Train, and return the path of the best weights.

    ``out`` gets weights.pt, last.ckpt (after each epoch) and logs/. For a model that ``create_model`` did
    not make, weights.pt is a plain state dict.

    Args:
        module: the model, with its loss and optimiser.
        data: the training set and, optionally, the validation set.
        out: a folder that holds no earlier run, unless that run is resumed.
        monitor: the validation score that chooses the best epoch. Without validation, the last is kept.
        seed: for the order of the images, augmentation and dropout.
        resume: continue from last.ckpt, if there is one.
        **trainer_options: those of ``pytorch_lightning.Trainer``.
    """
    out = Path(out)
    if monitor not in module.val_scores.scores:
        raise ValueError(f"expected to monitor one of {', '.join(module.val_scores.scores)}, got {monitor!r}")
    check_run_folder(out, resume)
    checkpoint = out / CHECKPOINT if (out / CHECKPOINT).exists() else None
    if checkpoint:
        module.check_resumable(read_archive(checkpoint))
    seed_everything(seed, verbose=False)
    options = TRAINER_DEFAULTS | {"logger": CSVLogger(out, name="logs")} | trainer_options
    options.setdefault("max_epochs", -1 if "max_steps" in options else 10)
    options["plugins"] = [_WholeCheckpoints(), *_as_list(options.get("plugins"))]
    options["callbacks"] = [
        _EpochSeed(seed),
        _BestWeights(out / WEIGHTS, monitor),
        ModelCheckpoint(
            out, Path(CHECKPOINT).stem, save_on_train_epoch_end=True, enable_version_counter=False
        ),
        *_as_list(options.get("callbacks")),
    ]
    with running_trainer(**options) as trainer:
        trainer.fit(module, datamodule=data, ckpt_path=checkpoint, weights_only=True)
    return out / WEIGHTS


def check_run_folder(out: Path, resume: bool) -> None:
    """Refuse a folder in which training would replace an earlier result."""
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"expected a folder to write to, but {out} is a file")
    if (out / CHECKPOINT).exists():
        if not resume:
            raise FileExistsError(f"{out} holds an earlier run: resume it, or choose another folder")
    elif (out / WEIGHTS).exists():
        raise FileExistsError(f"{out} holds {WEIGHTS} but no {CHECKPOINT} to resume: choose another folder")


def _as_list(items: Any) -> list[Any]:
    return items if isinstance(items, list) else [] if items is None else [items]


class _WholeCheckpoints(TorchCheckpointIO):
    """Lightning copies a checkpoint in from the system's temporary folder, which a kill can cut short."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic_write(path) as temporary:
            torch.save(checkpoint, temporary)


class _EpochSeed(Callback):
    """Seeds each epoch afresh, so that a resumed run draws what an unbroken one would."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        torch.manual_seed(hash((self.seed, trainer.current_epoch, trainer.global_rank)) % 2**32)


class _BestWeights(Callback):
    """Writes the weights of the best epoch so far, and prints a line for each epoch."""

    def __init__(self, path: Path, monitor: str) -> None:
        self.path, self.monitor = path, monitor
        self.best = -math.inf
        self.scores: dict[str, float] = {}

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

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        logged = trainer.callback_metrics.items()
        self.scores = {key[4:]: float(value) for key, value in logged if key.startswith("val/")}
        merit = self.scores[self.monitor] * (-1 if self.monitor == "mae" else 1)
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
