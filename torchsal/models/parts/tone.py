"""From a score to a map."""

import torch
from torch import Tensor, nn

from torchsal._ops.maps import stretch
from torchsal.nn import Fraction, Positive


class ToneCurve(nn.Module):
    """Stretch scores (B,N) to [0,1] along a learnable S-curve, or linearly at ``sharpness`` 0."""

    def __init__(self, sharpness: float, midpoint: float = 0.55) -> None:
        super().__init__()
        self.sharpness = Positive(sharpness) if sharpness else None
        self.midpoint = Fraction(midpoint) if sharpness else None

    def forward(self, scores: Tensor, valid: Tensor) -> Tensor:
        linear = stretch(scores, valid)
        if self.sharpness is not None and self.midpoint is not None:
            return stretch(torch.sigmoid((linear - self.midpoint()) * self.sharpness()), valid)
        return linear
