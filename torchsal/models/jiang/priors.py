"""Jiang's combined prior map (section 3.3.2)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from torchsal._ops.maps import shrink, stretch_maps
from torchsal.functional.jiang.priors import centre_prior, colour_prior
from torchsal.models.registry import SHIPPED
from torchsal.nn import Positive

HISTOGRAMS = SHIPPED / "colour-histograms.pt"


class HighLevelPrior(nn.Module):
    """The weighted mean (B,1,h,w) of the centre, colour and face priors, each stretched to [0,1].

    Where no face is marked, the face prior takes no share, unless ``count_empty`` averages its zeros in.
    """

    histograms: Tensor

    def __init__(
        self,
        weights: Sequence[float],
        centre_spread: float,
        colour_sigma: float,
        bins: int,
        count_empty: bool,
    ) -> None:
        """``weights`` are those of the centre, colour and face prior; 0 turns one off."""
        super().__init__()
        self.centre, self.colour, self.face = (weight > 0 for weight in weights)
        self.weights = Positive([weight for weight in weights if weight > 0])
        self.centre_spread = Positive(centre_spread) if self.centre else None
        self.colour_sigma = Positive(colour_sigma) if self.colour else None
        self.count_empty = bool(count_empty)
        fine = torch.load(HISTOGRAMS, weights_only=True)
        self.register_buffer("histograms", fine.view(2, bins, -1, bins, fine.size(-1) // bins).sum((2, 4)))

    def forward(self, working: Tensor, faces: Tensor | None) -> Tensor:
        maps = []
        if self.centre_spread is not None:
            maps.append(centre_prior(working, self.centre_spread()))
        if self.colour_sigma is not None:
            maps.append(colour_prior(working, self.histograms, self.colour_sigma()))
        if self.face:
            maps.append(
                torch.zeros_like(working[:, :1])
                if faces is None
                else shrink(faces, "faces", working, working.size(-1))
            )
        priors = stretch_maps(torch.cat(maps, 1))
        weights = self.weights().view(-1, 1, 1)
        if not self.count_empty:
            weights = weights * (priors.amax([-2, -1], keepdim=True) > 0)
        return (priors * weights).sum(1, keepdim=True) / weights.sum(-3, keepdim=True).clamp(min=1e-9)
