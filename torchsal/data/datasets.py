"""Data sets over the pairs of ``find_pairs``."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.data import Dataset
from torchvision.transforms import v2

from torchsal.data.augment import Augment
from torchsal.data.files.images import read_image
from torchsal.data.masks import read_labels
from torchsal.data.pairs import Pair


class PhotoDataset(Dataset[Tensor]):
    """Photos (3,H,W) float, each at its own size."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Tensor:
        return read_image(self.paths[index])


class SaliencyDataset(Dataset[tuple[Tensor, ...]]):
    """Photos and their masks, each at its own size, for scoring.

    An item is a float photo (3,H,W) in [0,1] and a bool mask (1,H,W).

    Args:
        pairs: the files, from ``find_pairs``.
        ignore: the grey level that marks unlabelled pixels in the masks. If it is given, each item ends with
            a bool tensor (1,H,W) that is true at those pixels.
    """

    def __init__(self, pairs: Sequence[Pair], ignore: int | None = None) -> None:
        self.pairs, self.ignore = pairs, ignore

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        pair = self.pairs[index]
        if pair.image is None:
            raise ValueError(f"no photo for {pair.mask}")
        labels = read_labels(pair.mask, self.ignore)
        return read_image(pair.image), *(plane for plane in labels if plane is not None)


class TrainingDataset(SaliencyDataset):
    """Photos and their masks, augmented and brought to one size so that they can be batched.

    An item is a float photo (3,h,w) and a float mask (1,h,w), which holds the share of each pixel that the
    object covers.

    Args:
        pairs: the files, from ``find_pairs``.
        size: the height h and the width w.
        augment: the random changes to make. By default there are none.
        cache: decode the files once, and hold them in memory. That takes 4 bytes for each pixel of
            ``augment.source_size(size)``, or 5 with ``ignore``.
        ignore: the grey level that marks unlabelled pixels in the masks. If it is given, the mask is a share
            of each pixel's labelled part, and each item ends with a bool tensor (1,h,w) of the pixels to
            ignore. Those are only the pixels with no label at all, so that a thin scribble survives
            shrinking.
    """

    def __init__(
        self,
        pairs: Sequence[Pair],
        size: tuple[int, int],
        augment: Augment | None = None,
        cache: bool = False,
        ignore: int | None = None,
    ) -> None:
        super().__init__(pairs, ignore)
        self.size = size
        self.augment = augment or Augment(flip=0)
        self.cached: Tensor | None = None
        if cache:  # filled now, so that forked workers share it
            planes = 4 if ignore is None else 5
            self.cached = torch.empty(len(pairs), *self.augment.source_size(size), planes, dtype=torch.uint8)
            self.cached = self.cached.permute(0, 3, 1, 2)  # uint8 resizes fastest with channels last
            for index in range(len(pairs)):
                self.cached[index] = self._read(index)

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        planes = self._read(index) if self.cached is None else self.cached[index]
        image, labels = self.augment(planes, self.size)
        if self.ignore is None:
            return image, labels
        foreground, labelled = labels.split(1)
        return image, (foreground / labelled.clamp(min=1e-6)).clamp_(max=1), labelled == 0

    def _read(self, index: int) -> Tensor:
        image, mask, *ignored = super().__getitem__(index)
        size = list(self.augment.source_size(self.size))
        labels = [flags.byte().mul_(255) for flags in (mask, *(~plane for plane in ignored))]
        return torch.cat(
            [v2.functional.resize(plane, size) for plane in (image.mul_(255).round_().byte(), *labels)]
        )
