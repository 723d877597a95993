"""Several methods on one data set, in a Trainer's test loop, reading each photo and mask once."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, get_worker_info

from torchsal.data import read_image, read_map
from torchsal.data.decoding import count_pixels
from torchsal.data.masks import read_labels
from torchsal.data.pairs import Pair
from torchsal.lightning.datamodule import ShareSampler
from torchsal.lightning.report import RANKED_BY, Report
from torchsal.lightning.workers import worker_options
from torchsal.metrics import image_statistics
from torchsal.models.detector import Detector

GROUP_PHOTOS, GROUP_PIXELS = 8, 5_000_000  # the most that go through a detector as one batch
PIXELS_IN_FLIGHT = 40_000_000


@dataclass
class Task:
    """One set to score, and the folder for its report. ``Pair.maps`` follow the methods that are folders."""

    pairs: Sequence[Pair]
    ignore: int | None
    protocol: Mapping[str, Any]
    out: Path


@dataclass
class _Sample:
    index: int
    image: Tensor | None
    mask: Tensor
    ignored: Tensor | None
    maps: list[Tensor]


class _Groups(Dataset[Iterable[_Sample]]):
    def __init__(self, task: Task, groups: Sequence[Sequence[int]], photos: bool) -> None:
        self.task, self.groups, self.photos = task, groups, photos

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, group: int) -> Iterable[_Sample]:
        samples = map(self.sample, self.groups[group])
        return list(samples) if get_worker_info() else samples  # else the thread that scores them reads them

    def sample(self, index: int) -> _Sample:
        pair = self.task.pairs[index]
        image = read_image(pair.image) if self.photos and pair.image else None
        mask, ignored = read_labels(pair.mask, self.task.ignore)
        return _Sample(index, image, mask, ignored, [read_map(path) for path in pair.maps])


class Scoring(LightningModule):
    """Writes the report of ``task``. A method that is None is the next of each pair's saved maps."""

    def __init__(
        self,
        methods: Mapping[str, nn.Module | None],
        task: Task,
        keys: Sequence[str],
        min_max: bool,
        workers: int,
    ) -> None:
        super().__init__()
        self.methods, self.task, self.keys, self.min_max, self.workers = methods, task, keys, min_max, workers
        self.models = nn.ModuleList(model for model in methods.values() if model is not None)
        self.saved = [name for name, model in methods.items() if model is None]
        # Each process fills its own images' rows, so a sum over the processes joins them.
        pixel, images = torch.ones(1, 1, 1, 1), len(task.pairs)
        example = image_statistics(pixel, pixel.bool(), (RANKED_BY, *keys))
        self.statistics = {
            method: {name: each.new_zeros(images, *each.shape[1:]) for name, each in example.items()}
            for method in methods
        }
        self.foreground = torch.zeros(images, dtype=torch.float64)
        self.seen = torch.zeros(images)  # the Trainer may be told to stop early

    def test_dataloader(self) -> DataLoader[Any]:
        trainer, pairs = self.trainer, self.task.pairs
        whole = isinstance(trainer.limit_test_batches, float)  # else the limit counts images
        batched = whole and all(isinstance(model, Detector) for model in self.models)
        largest = max(count_pixels(pair.image or pair.mask) for pair in pairs)
        size = max(min(GROUP_PHOTOS, GROUP_PIXELS // largest), 1) if batched else 1
        # The groups do not depend on the processes or threads, so neither does any rounding.
        groups = [range(start, min(start + size, len(pairs))) for start in range(0, len(pairs), size)]
        groups += [range(0)] * (trainer.world_size - len(groups))
        # Autocast is set for one thread, and another module may not be safe to share.
        shared = batched and trainer.strategy.root_device.type == "cpu" and trainer.precision == "32-true"
        side_by_side = (
            max(min(torch.get_num_threads(), PIXELS_IN_FLIGHT // (size * largest)), 1) if shared else 1
        )
        dataset = _Groups(self.task, groups, photos=len(self.models) > 0)
        sampler = ShareSampler(dataset, trainer.world_size, trainer.global_rank)
        return DataLoader(
            dataset, side_by_side, sampler=sampler, collate_fn=_Step, **worker_options(self.workers)
        )

    def test_step(self, step: _Step) -> None:
        groups = step.groups
        if len(groups) < 2:
            self._score(groups[0])
            return
        # The detectors' many small operations gain little from sharing threads, so each group gets its own.
        threads = torch.get_num_threads()
        try:
            with ThreadPoolExecutor(len(groups), initializer=torch.set_num_threads, initargs=(1,)) as pool:
                list(pool.map(torch.inference_mode()(self._score), groups))
        finally:
            torch.set_num_threads(threads)

    def on_test_epoch_end(self) -> None:
        scored = self._joined(self.seen).nonzero().flatten()
        foreground = self._joined(self.foreground)[scored]
        statistics = {
            method: {name: self._joined(each)[scored] for name, each in own.items()}
            for method, own in self.statistics.items()
        }
        if self.trainer.is_global_zero:
            pairs = [self.task.pairs[index] for index in scored.tolist()]
            report = Report(pairs, self.task.ignore, foreground, statistics, self.keys, self.task.protocol)
            report.write(self.task.out, self._map_again)

    def _score(self, samples: Iterable[_Sample]) -> None:
        if not (group := list(samples)):
            return
        for sample in group:
            labelled = sample.mask.numel() - (0 if sample.ignored is None else int(sample.ignored.sum()))
            self.seen[sample.index] = 1
            self.foreground[sample.index] = int(sample.mask.count_nonzero()) / labelled
        for method, table in self.statistics.items():
            sample = group[0]
            try:
                for sample, saliency in zip(group, self._maps(method, group), strict=True):
                    statistics = image_statistics(
                        saliency[None].cpu(),
                        sample.mask[None],
                        (RANKED_BY, *self.keys),
                        ignore=None if sample.ignored is None else sample.ignored[None],
                        min_max=self.min_max,
                    )
                    for name, each in statistics.items():
                        table[name][sample.index] = each[0]
            except ValueError as error:
                raise ValueError(f"{method}, on {self.task.pairs[sample.index].name}: {error}") from error

    def _maps(self, method: str, group: Sequence[_Sample]) -> Iterable[Tensor]:
        model = self.methods[method]
        if model is None:
            return [sample.maps[self.saved.index(method)] for sample in group]
        photos = [sample.image.to(self.device) for sample in group if sample.image is not None]
        images = self.trainer.precision_plugin.convert_input(photos)
        if isinstance(model, Detector):
            return model.maps_of(images)
        outputs = [model(image[None]) for image in images]
        if not all(isinstance(output, Tensor) and output.shape[:-2] == (1, 1) for output in outputs):
            found = tuple(outputs[0].shape) if isinstance(outputs[0], Tensor) else type(outputs[0]).__name__
            raise ValueError(f"expected the model to return maps (B,1,H,W), got {found}")
        return [output[0] for output in outputs]

    def _map_again(self, method: str, pair: Pair) -> Tensor:
        """The few maps that the report shows are made a second time, so that none has to be kept."""
        sample = _Groups(self.task, [], photos=True).sample(self.task.pairs.index(pair))
        with self.trainer.precision_plugin.forward_context():
            (saliency,) = self._maps(method, [sample])
        return saliency.float().cpu() / (1 if saliency.is_floating_point() else 255)

    def _joined(self, rows: Tensor) -> Tensor:
        if self.trainer.world_size == 1:
            return rows
        return self.trainer.strategy.reduce(rows.to(self.device, copy=True), reduce_op="sum").cpu()


class _Step:
    """Groups of samples, in a form that Lightning neither moves nor casts: only the photos need that."""

    def __init__(self, groups: list[Iterable[_Sample]]) -> None:
        self.groups = groups
