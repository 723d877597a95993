"""Folders of photos and masks as a LightningDataModule."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import torch
from pytorch_lightning import LightningDataModule, Trainer
from torch import Tensor
from torch.utils.data import ConcatDataset, DataLoader, Dataset, DistributedSampler, default_collate

from torchsal.data.augment import Augment
from torchsal.data.datasets import PhotoDataset, SaliencyDataset, TrainingDataset
from torchsal.data.files.finding import expand_home, find_images
from torchsal.data.labelled_sets import Data, LabelledSet, hold_out
from torchsal.data.pairs import Pair
from torchsal.lightning.workers import ShareSampler, worker_options

type Loaders = DataLoader[Any] | list[DataLoader[Any]]


class SaliencyDataModule(LightningDataModule):
    """Batches of (images, masks): at one size for training, and singly at their own size for scoring.

    The folders are checked at once, so that a faulty file is named before the run starts. A set with a level
    to ignore gives (images, masks, ignored).

    Args:
        train: the training set, or several to join. A set is a folder, or text such as PHOTOS,masks=FOLDER.
        val: the validation set, or several.
        test: the test set, or several.
        size: the height and width of training images.
        batch_size: the number of training images in a step, in each process.
        augment: random changes to training pairs.
        cache: hold the resized training set in memory.
        workers: the number of processes that load the files; 0 loads them in the main one.
        masks: the training set's masks, if its folder holds the photos alone.
        ignore: the grey level or palette index of unlabelled mask pixels, for the sets that name none.
        holdout: if there is no validation set, the share of the training set that becomes one.
        predict: a folder of photos for ``trainer.predict``, which takes them in the order of ``photos``.
    """

    def __init__(
        self,
        train: Data | Sequence[Data] | None = None,
        val: Data | Sequence[Data] | None = None,
        test: Data | Sequence[Data] | None = None,
        size: tuple[int, int] = (224, 224),
        batch_size: int = 16,
        augment: Augment = Augment(),  # noqa: B008 (never changed)
        cache: bool = False,
        workers: int = 0,
        masks: str | PathLike[str] | None = None,
        ignore: int | None = None,
        holdout: float = 0.0,
        predict: str | PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        if min(*size, batch_size) < 1 or workers < 0:
            raise ValueError(
                f"expected size and batch_size > 0 and workers >= 0, got {size, batch_size, workers}"
            )
        if not 0 <= holdout < 1:
            raise ValueError(f"expected a holdout from 0 to below 1, got {holdout}")
        self.sets: dict[str, dict[LabelledSet, list[Pair]]] = {}
        for part, given in (("train", train), ("val", val), ("test", test)):
            sets = LabelledSet.parse_all(given, masks if part == "train" else None, ignore)
            self.sets[part] = {one: one.pairs() for one in sets}
        if holdout and not self.sets["val"]:
            for one, pairs in self.sets["train"].items():
                self.sets["train"][one], validation = hold_out(pairs, holdout)
                self.sets["val"][replace(one, only=frozenset(pair.name for pair in validation))] = validation
        self.photos = [] if predict is None else find_images(expand_home(predict))
        self.size, self.batch_size, self.augment = size, batch_size, augment
        self.cache, self.workers = cache, workers

    @property
    def pairs(self) -> dict[str, list[Pair]]:
        """All the pairs of "train", "val" and "test", for those that have any."""
        return {
            part: [pair for own in sets.values() for pair in own] for part, sets in self.sets.items() if sets
        }

    def validation_fingerprint(self) -> str:
        """A hash of the validation sets' contents, which stays the same when their folders move."""
        digest = hashlib.sha256()
        for one, pairs in self.sets["val"].items():
            digest.update(repr((len(pairs), one.ignore)).encode())
            for path in (path for pair in pairs for path in (pair.image, pair.mask) if path):
                digest.update(path.read_bytes())
        return digest.hexdigest()

    def training_set(self) -> Dataset[Any]:
        """Override this to train on something else."""
        parts = [
            TrainingDataset(pairs, self.size, self.augment, self.cache, one.ignore)
            for one, pairs in self.sets["train"].items()
        ]
        if not parts:
            raise ValueError("expected a training set: pass its folder as `train`")
        return ConcatDataset(parts) if len(parts) > 1 else parts[0]

    def train_dataloader(self) -> DataLoader[Any]:
        dataset = self.training_set()
        # The order depends only on the seed and the epoch, so a resumed run sees the same batches.
        seed = int(os.environ.get("PL_GLOBAL_SEED", 0))  # where seed_everything leaves it for every process
        sampler: DistributedSampler[int] = DistributedSampler(dataset, *_processes(self.trainer), seed=seed)
        sampler.set_epoch(self.trainer.current_epoch if self.trainer else 0)
        mixed = len({one.ignore is None for one in self.sets["train"]}) > 1
        return DataLoader(
            dataset,
            self.batch_size,
            sampler=sampler,
            collate_fn=_collate_with_ignored if mixed else None,
            generator=torch.Generator().manual_seed(hash((seed, sampler.epoch, sampler.rank)) % 2**32),
            **worker_options(self.workers),
        )

    def val_dataloader(self) -> Loaders:
        return self._scoring_loaders("val")

    def test_dataloader(self) -> Loaders:
        return self._scoring_loaders("test")

    def predict_dataloader(self) -> DataLoader[Any]:
        if not self.photos:
            raise ValueError("expected photos to predict: pass a folder that holds some as `predict`")
        return DataLoader(PhotoDataset(self.photos), **worker_options(self.workers))

    def _scoring_loaders(self, part: str) -> Loaders:
        """Each image once over all processes, and one at a time, as their sizes differ."""
        datasets = [SaliencyDataset(pairs, one.ignore) for one, pairs in self.sets[part].items()]
        loaders = [
            DataLoader(
                dataset,
                sampler=ShareSampler(dataset, *_processes(self.trainer)),
                **worker_options(self.workers),
            )
            for dataset in datasets
        ]
        return loaders[0] if len(loaders) == 1 else loaders


def _collate_with_ignored(items: list[tuple[Tensor, ...]]) -> Any:
    """Fully labelled photos beside scribbled ones."""
    return default_collate([(*item, torch.zeros_like(item[1], dtype=torch.bool))[:3] for item in items])


def _processes(trainer: Trainer | None) -> tuple[int, int]:
    return (trainer.world_size, trainer.global_rank) if trainer else (1, 0)
