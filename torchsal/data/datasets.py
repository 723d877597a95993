"""Data sets over the pairs of ``find_pairs``."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils.data import Dataset
from torchvision.transforms import v2

from torchsal.data.augment import Augment
from torchsal.data.images import read_image
from torchsal.data.masks import read_mask
from torchsal.data.pairs import Pair


class SaliencyDataset(Dataset[tuple[Tensor, Tensor]]):
    """Photos (3,H,W) float and masks (1,H,W) bool, each at its own size."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self.pairs = pairs

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        pair = self.pairs[index]
        if pair.image is None:
            raise ValueError(f"no photo for {pair.mask}")
        return read_image(pair.image), read_mask(pair.mask)


class TrainingDataset(SaliencyDataset):
    """Augmented photos and masks at one size. A mask is float: the share of each pixel that is foreground.

    With ``cache``, the files are decoded once and held at 4 bytes a pixel of ``augment.source_size(size)``.
    """

    def __init__(
        self,
        pairs: Sequence[Pair],
        size: tuple[int, int],
        augment: Augment | None = None,
        cache: bool = False,
    ) -> None:
        super().__init__(pairs)
        self.size = size
        self.augment = augment or Augment(flip=0)
        self.cached: Tensor | None = None
        if cache:  # filled now, so that forked workers share it
            self.cached = torch.empty(len(pairs), *self.augment.source_size(size), 4, dtype=torch.uint8)
            self.cached = self.cached.permute(0, 3, 1, 2)  # uint8 resizes fastest with channels last
            for index in range(len(pairs)):
                self.cached[index] = self._read(index)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        return self.augment(self._read(index) if self.cached is None else self.cached[index], self.size)

    def _read(self, index: int) -> Tensor:
        image, mask = super().__getitem__(index)
        size = list(self.augment.source_size(self.size))
        planes = (image.mul_(255).round_().byte(), mask.byte().mul_(255))
        return torch.cat([v2.functional.resize(plane, size) for plane in planes])
