"""Folders of photos and masks as a LightningDataModule."""

import os
from collections.abc import Iterator
from typing import Any

import torch
from pytorch_lightning import LightningDataModule, Trainer
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from torchsal.data.augment import Augment
from torchsal.data.datasets import SaliencyDataset, TrainingDataset
from torchsal.data.pairs import find_pairs


class SaliencyDataModule(LightningDataModule):
    """Batches of (images, masks): at one size for training, and singly at their own size for scoring.

    The folders are checked at once, so that a faulty file is named before the run starts.

    Args:
        train: the folder of the training set.
        val: the folder of the validation set.
        test: the folder of the test set.
        size: the height and width of training images.
        batch_size: training images a step, in each process.
        augment: random changes to training pairs.
        cache: hold the resized training set in memory.
        workers: loading processes.
    """

    def __init__(
        self,
        train: str | None = None,
        val: str | None = None,
        test: str | None = None,
        size: tuple[int, int] = (224, 224),
        batch_size: int = 16,
        augment: Augment = Augment(),  # noqa: B008 (never changed)
        cache: bool = False,
        workers: int = 0,
    ) -> None:
        super().__init__()
        if min(*size, batch_size) < 1 or workers < 0:
            raise ValueError(
                f"expected size and batch_size > 0 and workers >= 0, got {size, batch_size, workers}"
            )
        folders = {"train": train, "val": val, "test": test}
        self.pairs = {part: find_pairs(folder) for part, folder in folders.items() if folder is not None}
        self.size, self.batch_size, self.augment = size, batch_size, augment
        self.cache, self.workers = cache, workers

    def training_set(self) -> Dataset[Any]:
        """Override this to train on something else."""
        if "train" not in self.pairs:
            raise ValueError("expected a training set: pass its folder as `train`")
        return TrainingDataset(self.pairs["train"], self.size, self.augment, self.cache)

    def train_dataloader(self) -> DataLoader[Any]:
        dataset = self.training_set()
        # The order depends only on the seed and the epoch, so a resumed run sees the same batches.
        seed = int(os.environ.get("PL_GLOBAL_SEED", 0))  # where seed_everything leaves it for every process
        sampler: DistributedSampler[int] = DistributedSampler(dataset, *_processes(self.trainer), seed=seed)
        sampler.set_epoch(self.trainer.current_epoch if self.trainer else 0)
        return DataLoader(
            dataset,
            self.batch_size,
            sampler=sampler,
            num_workers=self.workers,
            persistent_workers=self.workers > 0,
            generator=torch.Generator().manual_seed(hash((seed, sampler.epoch, sampler.rank)) % 2**32),
        )

    def val_dataloader(self) -> DataLoader[Any] | list[DataLoader[Any]]:
        return self._scoring_loader("val")

    def test_dataloader(self) -> DataLoader[Any] | list[DataLoader[Any]]:
        return self._scoring_loader("test")

    def _scoring_loader(self, part: str) -> DataLoader[Any] | list[DataLoader[Any]]:
        if part not in self.pairs:
            return []
        return scoring_loader(SaliencyDataset(self.pairs[part]), self.trainer, self.workers)


class ShareSampler(DistributedSampler[int]):
    """One process's share of a data set. Unlike its base, it repeats nothing to make the shares equal."""

    def __init__(self, dataset: Any, processes: int, rank: int) -> None:
        super().__init__(dataset, processes, rank, shuffle=False)
        if len(dataset) < processes:
            raise ValueError(f"expected an image for each of {processes} processes, got {len(dataset)}")
        self.share = range(rank, len(dataset), processes)

    def __iter__(self) -> Iterator[int]:
        return iter(self.share)

    def __len__(self) -> int:
        return len(self.share)


def scoring_loader(dataset: Dataset[Any], trainer: Trainer | None, workers: int) -> DataLoader[Any]:
    """Each image once over all processes, and one at a time, as their sizes differ."""
    return DataLoader(dataset, sampler=ShareSampler(dataset, *_processes(trainer)), num_workers=workers)


def _processes(trainer: Trainer | None) -> tuple[int, int]:
    return (trainer.world_size, trainer.global_rank) if trainer else (1, 0)
