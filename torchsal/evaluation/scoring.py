"""Several methods on one data set, reading each photo and mask once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from torchsal.apps.batching import maps_of
from torchsal.data import Pair, read_image, read_map
from torchsal.data.masks import read_labels
from torchsal.evaluation.report import RANKED_BY, Report
from torchsal.evaluation.tasks import Task
from torchsal.metrics import image_statistics


class Sample(NamedTuple):
    row: int
    image: Tensor | None
    mask: Tensor
    ignored: Tensor | None
    maps: list[Tensor]


def read_sample(task: Task, with_photo: bool, row: int) -> Sample:
    pair = task.pairs[row]
    image = read_image(pair.image) if with_photo and pair.image else None
    return Sample(row, image, *read_labels(pair.mask, task.ignore), [read_map(path) for path in pair.maps])


class Scorer:
    """A table of statistics for each method, in which ``score`` fills the rows of some images.

    Args:
        methods: by name, a model; or None, for the next of each pair's saved maps.
        prepare: gives a photo the models' device and dtype.
    """

    def __init__(
        self, methods: Mapping[str, nn.Module | None], task: Task, prepare: Callable[[Tensor], Tensor]
    ) -> None:
        self.methods, self.task, self.prepare = methods, task, prepare
        self.saved = [name for name, model in methods.items() if model is None]
        self.keys = (RANKED_BY, *task.keys)
        pixel, images = torch.ones(1, 1, 1, 1), len(task.pairs)
        example = image_statistics(pixel, pixel.bool(), self.keys)
        self.statistics = {
            method: {name: each.new_zeros(images, *each.shape[1:]) for name, each in example.items()}
            for method in methods
        }
        self.foreground = torch.zeros(images, dtype=torch.float64)
        self.seen = torch.zeros(images)  # a run may be told to stop early

    def score(self, samples: Iterable[Sample]) -> None:
        if not (batch := list(samples)):
            return
        for sample in batch:
            labelled = sample.mask.numel() - (0 if sample.ignored is None else int(sample.ignored.sum()))
            self.seen[sample.row] = 1
            self.foreground[sample.row] = int(sample.mask.count_nonzero()) / labelled
        for method, table in self.statistics.items():
            sample = batch[0]
            try:
                for sample, saliency in zip(batch, self._maps(method, batch), strict=True):
                    statistics = image_statistics(
                        saliency[None].cpu(),
                        sample.mask[None],
                        self.keys,
                        ignore=None if sample.ignored is None else sample.ignored[None],
                        min_max=self.task.min_max,
                    )
                    for name, each in statistics.items():
                        table[name][sample.row] = each[0]
            except ValueError as error:
                raise ValueError(f"{method}, on {self.task.pairs[sample.row].name}: {error}") from error

    def report(self, total: Callable[[Tensor], Tensor]) -> Report:
        """Each process has filled its own rows, so their ``total`` over the processes joins them."""
        rows = total(self.seen).nonzero().flatten()
        statistics = {
            method: {name: total(each)[rows] for name, each in table.items()}
            for method, table in self.statistics.items()
        }
        pairs = [self.task.pairs[row] for row in rows.tolist()]
        return Report(self.task._replace(pairs=pairs), total(self.foreground)[rows], statistics)

    def map_again(self, method: str, pair: Pair) -> Tensor:
        """The few maps that the report shows are made a second time, so that none has to be kept."""
        (saliency,) = self._maps(method, [read_sample(self.task, True, self.task.pairs.index(pair))])
        return saliency.float().cpu() / (1 if saliency.is_floating_point() else 255)

    def _maps(self, method: str, batch: Sequence[Sample]) -> list[Tensor]:
        if (model := self.methods[method]) is None:
            return [sample.maps[self.saved.index(method)] for sample in batch]
        return maps_of(model, [self.prepare(sample.image) for sample in batch if sample.image is not None])
