"""A training run and the folder that it writes."""

from os import PathLike
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningDataModule, seed_everything
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger

from torchsal.lightning.callbacks import BestWeights, EpochSeed, WholeCheckpoints
from torchsal.lightning.module import SaliencyModule
from torchsal.lightning.trainer import running_trainer
from torchsal.models.weights import read_archive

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
    options["plugins"] = [WholeCheckpoints(), *as_list(options.get("plugins"))]
    options["callbacks"] = [
        EpochSeed(seed),
        BestWeights(out / WEIGHTS, monitor),
        ModelCheckpoint(
            out, Path(CHECKPOINT).stem, save_on_train_epoch_end=True, enable_version_counter=False
        ),
        *as_list(options.get("callbacks")),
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


def as_list(items: Any) -> list[Any]:
    """The Trainer takes its callbacks and plugins as a list, singly or as None."""
    return items if isinstance(items, list) else [] if items is None else [items]
