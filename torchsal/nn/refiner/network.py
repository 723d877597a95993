"""The trained part of ``HarmonicRefiner``: three stages, each at twice the resolution of the last."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from torchsal._ops.resampling import resize
from torchsal.nn.refiner.classes import Given, ballots_of
from torchsal.nn.refiner.matte import MatteStage
from torchsal.nn.refiner.trunk import channels_last
from torchsal.nn.refiner.votes import Poll, VotingStage

WEIGHTS = Path(__file__).parent / "outline_network.pt"


class OutlineNetwork(nn.Module):
    """Two rounds of votes, and then a third for classes or a matte for an object.

    Args:
        trainable: whether the weights are parameters. Otherwise they are buffers of the same names.
    """

    def __init__(self, trainable: bool = False) -> None:
        super().__init__()
        self.coarse = VotingStage(32, [1, 2, 4, 1], 24)
        self.middle = VotingStage(24, [1, 2, 1], 16)
        self.fine = VotingStage(16, [1, 2], 0)
        self.matte = MatteStage(16, [1, 2])
        self.trainable = trainable
        if trainable:
            for module in self.modules():
                for name, weight in list(module.named_buffers(recurse=False)):
                    setattr(module, name, nn.Parameter(weight))

    def load_shipped(self) -> Self:
        if not torch.empty(0).is_meta:
            self.load_state_dict(torch.load(WEIGHTS, weights_only=True))
        return self

    def side(self, length: int) -> int:
        """The side of the guide's working copy along one of its own. It is the graph's only free size."""
        return 16 * min(length // 48 + 2, 44)

    def of_classes(self, given: Given, start: Tensor, colours: Tensor) -> Tensor:
        """What to add (B,C,h,w) to classes' logits, from a first change and the working copy (B,G,h,w)."""
        poll, cells = self._vote_twice(given, start, colours)
        change = self.fine(given, poll, colours, cells).change
        return change + self.matte.trunk.idle() if self.trainable else change

    def of_object(self, given: Given, start: Tensor, colours: Tensor) -> tuple[Tensor, Tensor]:
        """The same for one object, as an offset (B,1,h,w) and slopes (B,G,h,w) in the colours."""
        poll, cells = self._vote_twice(given, start, colours)
        offset, slopes = self.matte(given, poll, colours, cells)
        return offset + self.fine.trunk.idle() if self.trainable else offset, slopes

    def _vote_twice(self, given: Given, start: Tensor, colours: Tensor) -> tuple[Poll, Tensor]:
        half = avg_pool2d(colours, 2)
        quarter = avg_pool2d(half, 2)
        eighth = avg_pool2d(quarter, 2)
        start = channels_last(resize(start, eighth.size(2), eighth.size(3)))
        poll = Poll(start, ballots_of(start), torch.zeros_like(start[:, :1]), None)
        return self.middle(given, self.coarse(given, poll, quarter, eighth), half, quarter), half
