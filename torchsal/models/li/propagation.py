"""Li's last step, manifold propagation (section 4.1), and the graph that it runs on."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from torchsal._ops.linalg import decay, distances
from torchsal._ops.maps import stretch
from torchsal._ops.relaxation import step
from torchsal.models.li.options import PropagationOptions
from torchsal.models.parts.superpixel_detector import Nodes, weighted_sides
from torchsal.nn import HarmonicSolve, Positive


class Layout(NamedTuple):
    """How much superpixels count, and how far they touch the border and each other, from 0 to 1."""

    mass: Tensor  # (B,N), about 1 for one of average size
    sides: Tensor  # (B,4,N)
    touching: Tensor  # (B,N,N)


def layout_of(nodes: Nodes, contacts: Tensor, bottom_weight: float, by_size: bool) -> Layout:
    """With ``by_size``, areas and lengths count, so that a pixel that changes hands changes little."""
    mass, full = torch.ones_like(nodes.area), torch.ones_like(contacts[:, :1, :1])
    if by_size:
        average = nodes.area.sum(-1, keepdim=True) / nodes.valid.sum(-1, keepdim=True)
        mass, full = (nodes.area + 1) / average, 4 * average.sqrt().unsqueeze(-1)
    sides = weighted_sides((nodes.sides / full).clamp(max=1), bottom_weight)
    return Layout(mass, sides, (contacts / full).clamp(max=1))


class Propagation(nn.Module):
    """The harmonic function nearest to a map (B,N), over superpixels that touch and look alike."""

    def __init__(self, options: PropagationOptions) -> None:
        super().__init__()
        sigma = list(options.sigma) if isinstance(options.sigma, Sequence) else [options.sigma] * 3
        if len(sigma) not in (3, 4):
            raise ValueError(f"expected one sigma, or those of L, a, b and perhaps texture, got {sigma}")
        self.sigma = Positive(sigma)
        self.link_floor = Positive(options.link_floor)
        self.border_links = float(options.border_links)
        self.far_links = Positive(options.far_links) if options.far_links else None
        self.fidelity = Positive(options.fidelity)
        self.border_seeds = Positive([options.border_seeds] * 4) if options.border_seeds else None
        self.requery = bool(options.requery)
        self.solve = HarmonicSolve()

    def forward(self, values: Tensor, trust: Tensor, texture: Tensor, nodes: Nodes, layout: Layout) -> Tensor:
        """``trust`` (B,N) is the log of a factor on each fidelity, and ``texture`` is (B,N,1)."""
        sigma, on_border = self.sigma(), layout.sides.amax(1, keepdim=True)
        likeness = decay(distances(torch.cat([nodes.colour, texture], -1)[..., : sigma.size(0)] / sigma))
        links = torch.maximum(layout.touching, self.border_links * on_border * on_border.mT)
        affinity = links * (likeness + self.link_floor())
        if self.far_links is not None:
            affinity = torch.addcmul(affinity, likeness, self.far_links())
        fidelity = self.fidelity() * layout.mass * trust.clamp(-8.0, 8.0).exp()
        confidence = fidelity
        if self.border_seeds is not None:  # a second opinion, that the border is 0
            confidence = confidence + (layout.sides * self.border_seeds().unsqueeze(-1)).amax(1)
        share = fidelity / confidence
        score = self.solve(affinity, (values * share).unsqueeze(-1), confidence, nodes.valid).squeeze(-1)
        if self.requery:  # as in manifold ranking's second stage
            ranks = stretch(score, nodes.valid)
            mean = (ranks * nodes.area).sum(-1, keepdim=True) / nodes.area.sum(-1, keepdim=True)
            queries = step(ranks - mean, 0.05)
            score = self.solve(affinity, (queries * share).unsqueeze(-1), confidence, nodes.valid).squeeze(-1)
        return score
