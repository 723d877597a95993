"""Random changes that keep a photo and its mask aligned."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torchvision.transforms import v2


@dataclass
class Augment:
    """Random changes to a training photo, which keep its mask aligned. A value of 0 turns a change off.

    Args:
        flip: the probability of a left-right flip.
        crop: the largest share of each side that a random crop removes, up to 0.75.
        brightness: the largest relative change of brightness.
        contrast: the largest relative change of contrast.
        saturation: the largest relative change of saturation.
        hue: the largest turn of hue, up to 0.5. It costs more than all the others together.
        shuffle_channels: the probability of permuting red, green and blue, which is a cheap change of hue.
        grey: the probability of taking all colour away.
    """

    flip: float = 0.5
    crop: float = 0.0
    brightness: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    hue: float = 0.0
    shuffle_channels: float = 0.0
    grey: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            limit = {"crop": 0.75, "hue": 0.5}.get(name, 1)
            if not 0 <= value <= limit:
                raise ValueError(f"expected an augmentation {name} from 0 to {limit}, got {value}")
        self._jitter = v2.ColorJitter(self.brightness, self.contrast, self.saturation, self.hue)

    def source_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """Give the height and width from which even the tightest crop need not be enlarged.

        Args:
            size: the height and width of the result.
        """
        return round(size[0] / (1 - self.crop)), round(size[1] / (1 - self.crop))

    def __call__(self, pair: Tensor, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
        """Change one photo and its masks at random.

        Args:
            pair: a uint8 photo and M masks, stacked as (3+M,H,W).
            size: the height h and width w of the result.

        Returns:
            The photo (3,h,w) and the masks (M,h,w), as floats in [0,1].
        """
        flip, shuffle, *draws = torch.rand(6).tolist()
        for side, removed, offset in ((1, *draws[:2]), (2, *draws[2:])):
            spare = int(pair.shape[side] * self.crop * removed)
            pair = pair.narrow(side, round(spare * offset), pair.shape[side] - spare)
        pair = v2.functional.resize(pair, list(size)).contiguous()
        if flip < self.flip:
            pair = v2.functional.horizontal_flip(pair)
        image, mask = pair.float().div_(255).tensor_split([3])
        if shuffle < self.shuffle_channels:
            image = image[torch.randperm(3)]
        if self.grey and torch.rand(()) < self.grey:
            image = v2.functional.rgb_to_grayscale(image, 3)
        return self._jitter(image), mask
