"""A graph over superpixels whose weights are learned."""

import torch
from torch import Tensor, nn

from torchsal._ops.linalg import decay, distances
from torchsal.functional.li.boundaries import boundary_sums
from torchsal.models.parts.superpixel_detector import Nodes
from torchsal.nn import Positive
from torchsal.nn.dense import Dense


class LearnedGraph(nn.Module):
    """Link superpixels that touch, and more weakly all that are alike, by colour and learned features."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = Dense(width, 5, bias=False)  # a bias would cancel in every distance
        self.colour_scales = Positive([15.0, 25.0, 25.0])
        self.link_weights = Positive([1.0, 0.02, 0.005])  # of touching and alike, of alike, and of touching

    def forward(self, nodes: Nodes, hidden: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The embedding (B,N,8); then its distances, the affinities and the contacts, each (B,N,N)."""
        embedding = torch.cat([nodes.colour * self.colour_scales(), self.embed(hidden)], -1)
        distance = distances(embedding)
        pixels = torch.full_like(nodes.labels, 0.5, dtype=hidden.dtype).unsqueeze(1)
        contacts = boundary_sums(pixels, nodes.labels, hidden.size(1)).squeeze(1) / superpixel_side(nodes)
        likeness = decay(distance, 20.0)  # its square must not underflow either
        both, alike, touching = self.link_weights().unbind()
        affinity = torch.addcmul(
            alike * likeness * likeness, contacts.clamp(max=0.5), 2 * both * likeness + 2 * touching
        )
        return embedding, distance, affinity, contacts


def superpixel_side(nodes: Nodes) -> Tensor:
    """The side (B,1,1) of an average superpixel, in working pixels."""
    return nodes.valid.sum(-1, dtype=nodes.colour.dtype).rsqrt().view(-1, 1, 1) * nodes.labels.size(-1)
