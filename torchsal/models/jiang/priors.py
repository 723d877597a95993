"""Jiang's combined prior map (section 3.3.2)."""

import torch
from torch import Tensor, nn

from torchsal._ops.maps import shrink, stretch_maps
from torchsal.functional.jiang.priors import centre_prior, colour_prior
from torchsal.models.jiang.options import PriorOptions
from torchsal.models.registry import SHIPPED
from torchsal.nn import Positive

HISTOGRAMS = SHIPPED / "colour-histograms.pt"


class HighLevelPrior(nn.Module):
    """The weighted mean (B,1,h,w) of the centre, colour and face priors, each stretched to [0,1].

    Where no face is marked, the face prior takes no share, unless ``count_empty`` averages its zeros in.
    """

    histograms: Tensor

    def __init__(self, options: PriorOptions) -> None:
        super().__init__()
        weights = options.centre_prior, options.colour_prior, options.face_prior
        self.weights = Positive([float(weight) for weight in weights if weight > 0])
        self.centre_spread = Positive(options.centre_spread) if options.centre_prior else None
        self.colour_sigma = Positive(options.colour_sigma) if options.colour_prior else None
        self.face, self.count_empty = bool(options.face_prior), bool(options.count_empty)
        self.register_buffer("histograms", torch.empty(2, options.colour_bins, options.colour_bins))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        fine, bins = torch.load(HISTOGRAMS, weights_only=True), self.histograms.size(-1)
        self.histograms.copy_(fine.view(2, bins, -1, bins, fine.size(-1) // bins).sum((2, 4)))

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
