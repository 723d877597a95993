"""A small network over superpixels, for what only training can supply."""

import torch
from torch import Tensor, nn

from torchsal._ops.linalg import decay, matmul, squared_distances
from torchsal.functional.superpixels.pooling import pool
from torchsal.models.parts.superpixel_detector import Nodes
from torchsal.nn import Positive
from torchsal.nn.dense import Dense


class SuperpixelNetwork(nn.Module):
    """Features (B,N,outputs) of each superpixel's look, place and cues, beside those of its like and of all.

    ``scale`` shrinks the first outputs, so that an untrained correction changes little.
    """

    def __init__(self, cues: int, outputs: int, width: int = 24, scale: float = 0.01) -> None:
        super().__init__()
        self.likeness = Positive([8.0, 20.0, 20.0])
        self.describe = nn.Sequential(Dense(21 + cues, width), nn.ReLU())
        self.correct = nn.Sequential(Dense(3 * width, width), nn.ReLU(), Dense(width, outputs, scale))

    def forward(self, colours: Tensor, nodes: Nodes, cues: Tensor) -> Tensor:
        """``colours`` is the working image in Lab or a like space, and ``cues`` is (B,N,cues)."""
        kept = nodes.valid.to(colours.dtype).unsqueeze(-1)
        scaled = nodes.colour * self.likeness()
        alike = decay(squared_distances(scaled)) * kept.mT
        mass = alike.sum(-1, keepdim=True) + 1e-3
        share = kept / kept.sum(1, keepdim=True)

        place = torch.cat([4 * nodes.position, 8 * nodes.position.square(), nodes.sides.mT.clamp(max=1)], -1)
        mean_colour = (nodes.colour * share).sum(1, keepdim=True)
        look = [
            4 * nodes.colour[..., :1] - 2,
            8 * nodes.colour[..., 1:],
            6 * (nodes.colour - mean_colour),
        ]
        extra = [
            self._texture(colours, nodes),
            (mass * share.amax(1, keepdim=True)).log() / 2 + 1,
            2 * cues - 1,
        ]
        state = self.describe(torch.cat(look + [place] + extra, -1))  # noqa: RUF005
        whole = (state * share).sum(1, keepdim=True).expand_as(state)
        return self.correct(torch.cat([state, matmul(alike, state) / mass, whole], -1))

    def _texture(self, colours: Tensor, nodes: Nodes) -> Tensor:
        """The log of each channel's mean step (B,N,6) across and down, read at every other pixel."""
        here = colours[..., :-1:2, :-1:2]
        steps = torch.cat([colours[..., :-1:2, 1::2] - here, colours[..., 1::2, :-1:2] - here], 1).abs()
        return (pool(steps, nodes.labels[:, :-1:2, :-1:2], nodes.valid.size(1))[0] + 2e-3).log() + 4
