"""A training run and the folder that it writes."""

import math
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

from pytorch_lightning import LightningDataModule, Trainer, seed_everything
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger

from torchsal.data.files.finding import expand_home
from torchsal.data.files.folders import locked
from torchsal.lightning.callbacks import PROVISIONAL, BestWeights, EpochSeed, FiniteStart, WholeCheckpoints
from torchsal.lightning.datamodule import SaliencyDataModule
from torchsal.lightning.feature_cache import FeatureCache
from torchsal.lightning.module import SaliencyModule
from torchsal.lightning.trainer import running_trainer
from torchsal.metrics import SCORES
from torchsal.models.weights.format import read_archive

WEIGHTS, CHECKPOINT = "weights.pt", "last.ckpt"
SAME_SCORE = 0.02  # further than another machine or version moves the score of the same weights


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
    """Train, and return the path of the best weights, which are the starting ones if no epoch beats them.

    ``out`` gets weights.pt, last.ckpt (after each epoch) and logs/. For a model that ``create_model`` did
    not make, weights.pt is a plain state dict.

    Args:
        module: the model, with its loss and optimiser.
        data: the training set and, optionally, the validation set.
        out: a folder that holds no earlier run, unless that run is resumed.
        monitor: the validation score that chooses the best epoch. Without validation, the last is kept.
        seed: the random seed of the order of the images, augmentation and dropout.
        resume: continue from last.ckpt, if there is one.
        **trainer_options: those of ``pytorch_lightning.Trainer``. Loggers, callbacks and plugins are added
            to the run's own.
    """
    out = expand_home(out)
    ranking = [key for key in module.val_scores.scores if SCORES[key].higher_is_better is not None]
    if monitor not in ranking:
        raise ValueError(f"expected to monitor one of {', '.join(ranking)}, got {monitor!r}")
    seed_everything(seed, verbose=False)
    best = BestWeights(out / WEIGHTS, monitor, _validation(data, trainer_options))
    with (
        running_trainer(**_options(out, seed, best, trainer_options)) as trainer,
        locked(out, ", then resume the run") if trainer.is_global_zero else nullcontext(),
    ):
        check_run_folder(out, resume)
        checkpoint = out / CHECKPOINT if (out / CHECKPOINT).exists() else None
        if checkpoint:
            stored = read_archive(checkpoint)
            module.check_resumable(stored)
            trainer.num_sanity_val_steps = 0  # the start has its score
            if state := stored.get("callbacks", {}).get(best.KEY):
                _carry_best_over(state, best, trainer, module, data)
        trainer.fit(module, datamodule=data, ckpt_path=checkpoint, weights_only=True)
    return out / WEIGHTS


def check_run_folder(out: Path, resume: bool) -> None:
    """Refuse a folder in which training would replace an earlier result."""
    if (out / CHECKPOINT).exists() or ((out / WEIGHTS).exists() and (out / PROVISIONAL).exists()):
        if not resume:
            raise FileExistsError(f"{out} holds an earlier run: resume it, or choose another folder")
    elif (out / WEIGHTS).exists():
        raise FileExistsError(f"{out} holds {WEIGHTS} but no {CHECKPOINT} to resume: choose another folder")


def as_list(items: Any) -> list[Any]:
    """The Trainer takes its callbacks, loggers and plugins as a list, singly or as None."""
    return list(items) if isinstance(items, (list, tuple)) else [] if items is None else [items]


def _options(out: Path, seed: int, best: BestWeights, given: dict[str, Any]) -> dict[str, Any]:
    options = {"gradient_clip_val": 1.0, "max_epochs": -1 if "max_steps" in given else 10} | given
    options["num_sanity_val_steps"] = -1  # which scores the start
    if (loggers := given.get("logger")) is not False:
        options["logger"] = [CSVLogger(out, name="logs"), *as_list(None if loggers is True else loggers)]
    options["plugins"] = [WholeCheckpoints(), *as_list(given.get("plugins"))]
    last = ModelCheckpoint(
        out, Path(CHECKPOINT).stem, save_on_train_epoch_end=True, enable_version_counter=False
    )
    callbacks = as_list(given.get("callbacks"))
    if not any(isinstance(callback, FeatureCache) for callback in callbacks):
        callbacks.append(FeatureCache(optional=True))
    options["callbacks"] = [EpochSeed(seed), FiniteStart(), best, last, *callbacks]
    return options


def _validation(data: LightningDataModule, options: dict[str, Any]) -> str | None:
    """What must stay the same for two epochs' scores to be comparable, where it can be known."""
    if not (
        isinstance(data, SaliencyDataModule)
        and type(data).val_dataloader is SaliencyDataModule.val_dataloader
    ):
        return None
    return f"{data.validation_fingerprint()}, limited to {options.get('limit_val_batches')}"


def _carry_best_over(
    stored: dict[str, Any],
    best: BestWeights,
    trainer: Trainer,
    module: SaliencyModule,
    data: LightningDataModule,
) -> None:
    """Refuse to resume where new scores could not be compared with the best so far."""
    if stored["monitor"] != best.monitor:
        raise ValueError(f"cannot resume monitoring {best.monitor}: the run began with {stored['monitor']}")
    same = True
    if best.validation and stored.get("validation"):
        same = best.validation == stored["validation"]
    elif best.path.exists() and stored["best"] > -math.inf:
        # The set is not known by its files, so see whether it gives the best weights their score again.
        kept = read_archive(best.path)
        module.model.load_state_dict(kept["state_dict"] if hasattr(module.model, "recipe") else kept)
        trainer.validate(module, datamodule=data, verbose=False)
        score = float(trainer.callback_metrics.get(f"val/{best.monitor}", math.nan))
        best.rescored = SCORES[best.monitor].merit(score)
        same = abs(best.rescored - stored["best"]) <= SAME_SCORE
    if not same:
        raise ValueError(
            "cannot resume with another validation set, whose scores say nothing of the best so far:"
            f" start a new run from {best.path}"
        )
    if not best.path.exists():
        best.rescored = -math.inf
