"""The last stage for a single object, which draws a matte on the guide's own pixels."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from torchsal._ops.resampling import enlarge, pixel_shuffle, resize
from torchsal.nn.refiner.classes import Given, ballots_of
from torchsal.nn.refiner.colours import class_moments, colour_classifier, edge_strength, missing_share
from torchsal.nn.refiner.trunk import Trunk
from torchsal.nn.refiner.votes import Poll, stride_of


class MatteStage(nn.Module):
    """Weighs the given logits, the change so far and two local colour classifiers."""

    def __init__(self, width: int, dilations: list[int]) -> None:
        super().__init__()
        self.trunk = Trunk(6, 8, width, dilations, 8)

    def forward(self, given: Given, poll: Poll, pixels: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """From the guide's colours at twice the size of ``poll``, and at its size.

        Returns:
            At each place, the change as a linear function of the colour: its offset and its slopes.
        """
        rows, columns = pixels.size(2), pixels.size(3)
        first = resize(torch.cat([given.logits, given.ballots, given.sureness[:, 1:]], 1), rows, columns)
        base, first_ballots, first_square = first.split(1, 1)
        change = enlarge(poll.change, rows, columns)
        ballots = ballots_of(base + change)
        current = avg_pool2d(base, 2) + poll.change

        moments = avg_pool2d(class_moments(cells, current.sigmoid()), 2)
        near, near_separation = colour_classifier(moments)
        far, far_separation = colour_classifier(avg_pool2d(moments, 4))
        near_vote, near_slopes = _classify(near, pixels)
        far_vote, far_slopes = _classify(far, pixels)

        missing = 2 * missing_share(given.ballots, ballots)
        in_pixels = [ballots, _squash(base), missing, near_vote, far_vote, 2 * edge_strength(pixels)]
        in_cells = [_squash(current), poll.votes, poll.turnout, stride_of(given, cells)]
        in_cells += [avg_pool2d(first[:, 1:], 2)]
        in_cells += [
            enlarge(each, cells.size(2), cells.size(3)) for each in [near_separation, far_separation]
        ]
        factors, weights, steps = (
            self.trunk(in_pixels, in_cells, poll.hidden).contiguous().split([2, 2, 4], 1)
        )

        gain, keep = enlarge(factors.tanh(), rows, columns).split(1, 1)
        near_weight, far_weight = enlarge(4 * weights, rows, columns).split(1, 1)
        change = change.addcmul(keep, change).add(pixel_shuffle(steps, 2), alpha=4).addcmul(gain, base)
        change = change.addcmul(near_weight, near_vote).addcmul(far_weight, far_vote)
        slopes = near_slopes * _steepness(near_weight, near_vote)
        slopes = slopes.addcmul(far_slopes, _steepness(far_weight, far_vote))
        # Where a pixel mixes sure logits of both signs, as for detail finer than the stage, they stay.
        share = (1 - (1.25 * (first_square - first_ballots.square())).square()).relu()
        return (change - (slopes * pixels).sum(1, keepdim=True)) * share, slopes * share


def _classify(classifier: Tensor, colours: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's vote, ``1.5 tanh(decision / 1.5)``, and the slopes of the decision in the colours."""
    slopes, offset = enlarge(classifier, colours.size(2), colours.size(3)).split([colours.size(1), 1], 1)
    decision = (slopes * colours).sum(1, keepdim=True) + offset
    return 3 * (decision * (4 / 3)).sigmoid() - 1.5, slopes


def _steepness(weight: Tensor, vote: Tensor) -> Tensor:
    """The slope of the weighted vote in the classifier's decision."""
    return weight.addcmul(weight, vote.square(), value=-4 / 9)


def _squash(logits: Tensor) -> Tensor:
    return logits / (logits.abs() / 2 + 3)
