"""The U-shaped network of ``compact``."""

import torch
from torch import Tensor, nn

from torchsal._ops.maps import pixel_positions
from torchsal._ops.resampling import enlarge, pixel_shuffle
from torchsal.models.parts.attention import AttentionBlock

WIDTHS = (32, 64, 128)  # at a quarter, an eighth and a sixteenth of the size


class Network(nn.Module):
    """RGB (B,3,h,w), with sides that are multiples of 16, to logits (B,1,h/2,w/2).

    Its convolutions are dense and 3x3, which a CPU runs near its peak. It has no batch statistics: those of
    its training are folded into the weights.
    """

    def __init__(self, depth: int = 5) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.quarter = nn.Sequential(_convolution(12, fine, 2), _convolution(fine, fine))
        self.eighth = nn.Sequential(_convolution(fine, middle, 2), _Residual(middle))
        self.sixteenth = nn.Sequential(_convolution(middle, coarse, 2), _Residual(coarse))
        self.position = nn.Linear(4, coarse)
        self.blocks = nn.Sequential(
            *(AttentionBlock(coarse, light=False) for _ in range(depth)), nn.LayerNorm(coarse)
        )
        self.to_eighth, self.merge_eighth = nn.Conv2d(coarse, middle, 1), _convolution(middle, middle)
        self.to_quarter, self.merge_quarter = nn.Conv2d(middle, fine, 1), _convolution(fine, fine)
        self.logits = nn.Conv2d(fine, 4, 3, padding=1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the features (B,128,h/16,w/16) that describe the objects."""
        blocks = _levelled(images).unflatten(3, [-1, 2]).unflatten(2, [-1, 2])
        # This is pixel_unshuffle, which gives an empty batch the wrong shape.
        inputs = blocks.permute(0, 1, 3, 5, 2, 4).flatten(1, 3).to(self.logits.weight.dtype)
        quarter = self.quarter(inputs.contiguous(memory_format=torch.channels_last))
        eighth = self.eighth(quarter)
        cells = self.sixteenth(eighth)
        position = 2 * pixel_positions(cells[:1])
        position = self.position(torch.cat([position, position.square()], 1).permute(0, 2, 3, 1))
        cells = self.blocks(cells.permute(0, 2, 3, 1) + position).permute(0, 3, 1, 2)
        eighth = self.merge_eighth(eighth + enlarge(self.to_eighth(cells), eighth.size(2), eighth.size(3)))
        quarter = quarter + enlarge(self.to_quarter(eighth), quarter.size(2), quarter.size(3))
        return pixel_shuffle(self.logits(self.merge_quarter(quarter)), 2), cells


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = nn.Sequential(_convolution(width, width), nn.Conv2d(width, width, 3, padding=1))

    def forward(self, maps: Tensor) -> Tensor:
        return (maps + self.change(maps)).relu_()


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.ReLU(True))


def _levelled(images: Tensor) -> Tensor:
    """A dark or washed-out photo looks like a well-lit one. The floor keeps a blank wall's noise faint."""
    centred = images - images.mean([1, 2, 3], keepdim=True)
    return centred * (centred.square().mean([1, 2, 3], keepdim=True) + 4e-4).rsqrt()
