"""Which class wins where. One channel stands for two classes: an object, and its background at 0."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from torchsal._ops.resampling import resize


class Given(NamedTuple):
    """The caller's logits, and what every stage reads of them."""

    logits: Tensor  # (B,C,h,w)
    ballots: Tensor  # (B,C,h,w)
    sureness: Tensor  # (B,2,h,w): the winner's lead, and the square of its ballot


def leads(logits: Tensor) -> Tensor:
    """By how much each class of (B,C,h,w) is ahead of all others, or 0. An object's lead has a sign."""
    return logits if logits.size(1) == 1 else (logits - logits.topk(2, 1)[0][:, 1:]).relu()


def ballots_of(lead: Tensor) -> Tensor:
    """``tanh(lead / 2)``, by way of the sigmoid, which costs a third as much."""
    return 2 * lead.sigmoid() - 1


def length(maps: Tensor) -> Tensor:
    """The L1 norm over the classes, which is the same for an object as for the two classes it stands for."""
    return maps.abs().sum(1, keepdim=True)


def summarise(logits: Tensor, lead: Tensor) -> Given:
    margin = length(lead)
    return Given(logits, ballots_of(lead), torch.cat([margin, ballots_of(margin).square()], 1))


def spread(wins: Tensor) -> Tensor:
    """1 in the 3x3 cells around any that is above 0, and otherwise 0."""
    return max_pool2d(wins.detach().sign(), 3, 1, 1)


def candidates(lead: Tensor, rows: int, columns: int) -> Tensor:
    """1 where a class wins in or beside a cell of a grid (B,C,rows,columns), and otherwise 0."""
    return spread(resize(lead.detach(), rows, columns))


def without_slivers(logits: Tensor, lead: Tensor, allowed: Tensor) -> Tensor:
    """Lower the classes that are not ``allowed`` until interpolation cannot make them win.

    A class that is second on both sides of an outline would win between the cells, unless it is below the
    winners of both.
    """
    lowest_winner = torch.where(spread(lead) > 0, logits, 1e9).amin(1, keepdim=True)
    return torch.where(allowed > 0, logits, logits.minimum(lowest_winner - 0.01))
