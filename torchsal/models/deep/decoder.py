"""The small trained network between a backbone's features and ``HarmonicRefiner``."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from torchsal._ops.maps import pixel_positions
from torchsal._ops.resampling import enlarge, pixel_shuffle, resize
from torchsal.models.parts.attention import AttentionBlock, channels_first, channels_last
from torchsal.nn import SaliencyContext


class Context(nn.Module):
    """Merges feature maps on the grid of the first, and weighs each cell against the whole image."""

    def __init__(self, channels: Sequence[int], width: int, depth: int, block: bool, hard: bool) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(count, width) for count in channels)
        self.position = nn.Linear(4, width)
        self.blocks = nn.Sequential(*(AttentionBlock(width, light=True) for _ in range(depth)))
        self.norm = nn.LayerNorm(width)
        self.guess = nn.Conv2d(width, 1, 1) if block else None
        self.block = SaliencyContext(width, grid=14, hard=hard) if block else None

    def forward(self, features: list[Tensor]) -> Tensor:
        """Maps (B,C,h,w) of any sizes give (B,width,h,w)."""
        cells = self.attend(features)
        if self.block is not None and self.guess is not None:
            return self.block(cells, self.guess(cells))
        return cells

    def attend(self, features: list[Tensor]) -> Tensor:
        position = pixel_positions(features[0]) * 2
        cells = self.position(channels_last(torch.cat([position, position.square()], 1)))
        for index, projection in enumerate(self.projections):
            projected = projection(channels_last(features[index]))
            projected = F.layer_norm(projected, list(projected.shape[1:]))  # backbones differ in scale
            cells = cells + channels_last(enlarge(channels_first(projected), cells.size(1), cells.size(2)))
        return channels_first(self.norm(self.blocks(cells)))


class Detail(nn.Module):
    """Unfolds each cell into 8x8 logits, helped by the image and by any finer feature maps."""

    def __init__(self, width: int, fine_channels: Sequence[int], channels: int) -> None:
        super().__init__()
        self.unfold = nn.Conv2d(width, 16 * channels, 1)
        self.stem = nn.Conv2d(3, channels, 4, stride=2, padding=1)
        self.skips = nn.ModuleList(nn.Conv2d(count, channels, 1) for count in fine_channels)
        self.mix = nn.Conv2d(channels, channels, 3, padding=1)
        self.spread = nn.Conv2d(channels, channels, 3, padding=2, dilation=2)
        self.logits = nn.Conv2d(channels, 4, 3, padding=1)

    def forward(self, cells: Tensor, fine: list[Tensor], images: Tensor) -> Tensor:
        maps = pixel_shuffle(self.unfold(cells), 4)
        side = maps.size(-1)
        colours = (resize(images, 2 * side, 2 * side) * 4 - 2).to(cells.dtype)
        maps = maps + self.stem(colours.contiguous(memory_format=torch.channels_last))
        for index, skip in enumerate(self.skips):
            projected = skip(fine[index])
            maps = maps + enlarge(F.group_norm(projected, 1), side, side) * 0.5
        maps = maps + self.spread(self.mix(maps.relu()).relu())
        return pixel_shuffle(self.logits(maps.relu()), 2)


class Head(nn.Module):
    """A narrow ``Context`` and ``Detail``, from feature maps and their images to logits."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.context = Context(channels, width=64, depth=2, block=False, hard=False)
        self.detail = Detail(64, [], 16)

    def forward(self, features: list[Tensor], images: Tensor) -> Tensor:
        return self.detail(self.context(features), features[:0], images)
