"""A stage that doubles the resolution, as each pixel takes the votes of nearby cells that look like it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from torchsal._ops.linalg import matmul
from torchsal._ops.resampling import enlarge, pixel_shuffle, resize
from torchsal.nn.refiner.classes import Given, ballots_of, leads, length
from torchsal.nn.refiner.colours import differences, guide_features
from torchsal.nn.refiner.trunk import Trunk, channels_last


class Poll(NamedTuple):
    """What a stage hands on. Its pixels are the cells of the next."""

    change: Tensor  # (B,C,h,w), to the logits
    votes: Tensor  # (B,C,h,w)
    turnout: Tensor  # (B,1,h,w), near 0 where no cell looks like the pixel
    hidden: Tensor | None  # (B,D,h/2,w/2)


class VotingStage(nn.Module):
    """Its trunk decides who votes and who listens, but never sees which class is which.

    So it runs once for any number of classes. Only a cell's winner gets its vote, and votes only add.
    """

    def __init__(self, width: int, dilations: list[int], next_width: int) -> None:
        super().__init__()
        self.trunk = Trunk(6, 11, width, dilations, 26 + next_width)

    def forward(self, given: Given, poll: Poll, pixels: Tensor, cells: Tensor) -> Poll:
        """From the guide's colours at twice the size of ``poll``, and at its size."""
        rows, columns = cells.size(2), cells.size(3)
        lead = leads(poll.change + resize(given.logits, rows, columns))
        ballots, first_ballots = ballots_of(lead), channels_last(resize(given.ballots, rows, columns))
        first_margin, first_square = resize(given.sureness, rows, columns).split(1, 1)
        down, across = differences(ballots)
        features = [length(ballots), length(lead).log1p(), first_margin.log1p(), length(down), length(across)]
        features += [
            2 * (first_square - first_ballots.square().sum(1, keepdim=True)),
            stride_of(given, cells),
        ]
        features += [length(ballots - first_ballots), length(ballots - poll.votes), length(poll.votes)]
        out = self.trunk(guide_features(pixels), features + [poll.turnout], poll.hidden)  # noqa: RUF005

        keep, gate, embedding = pixel_shuffle(out[:, :20], 2).split([1, 1, 3], 1)
        voice, sharpness, centres = out[:, 20:26].split([1, 2, 3], 1)
        brightness, chroma = (9 * sharpness.sigmoid()).exp().split(1, 1)
        precisions = [brightness, chroma.expand_as(cells)[:, 1:], torch.ones_like(centres)]
        votes, turnout = count_votes(
            torch.cat([pixels, embedding], 1),
            torch.cat([cells, centres], 1),
            torch.cat(precisions, 1),
            ballots,
            (2 * voice).sigmoid(),
        )
        gate = softplus(2 * gate) * enlarge(first_margin + 2, 2 * rows, 2 * columns)
        change = (enlarge(poll.change, 2 * rows, 2 * columns) * (2 * keep).sigmoid()).addcmul(gate, votes)
        return Poll(change, votes, turnout.log() / 4, out[:, 26:])


def stride_of(given: Given, cells: Tensor) -> Tensor:
    """The logarithm (B,1,h,w) of how many ``cells`` each given logit covers."""
    ratio = cells.new_full([], cells.size(2) * cells.size(3)) / (given.logits.size(2) * given.logits.size(3))
    return (ratio.log() / 3).clamp(-2, 2).expand_as(cells[:, :1])


def count_votes(
    pixels: Tensor, cells: Tensor, precisions: Tensor, ballots: Tensor, voices: Tensor
) -> tuple[Tensor, Tensor]:
    """Each pixel's weighted mean (B,C,2h,2w) of nearby cells' ``ballots`` (B,C,h,w), and the weights' sum.

    A cell's weight is its voice (B,1,h,w), times a window that ends 2.75 cells away, times a Gaussian with
    the cell's own ``precisions`` (B,D,h,w) between its features (B,D,h,w) and the pixel's (B,D,2h,2w).
    """
    batch, rows, columns = cells.size(0), cells.size(2) // 2, cells.size(3) // 2
    # Each block of 4x4 pixels hears the 6x6 cells around it, by two small matrix products.
    scaled = precisions * cells
    keys = torch.cat([precisions, -2 * scaled, (scaled * cells).sum(1, keepdim=True)], 1) / -math.log(2)
    queries = torch.cat([pixels.square(), pixels, torch.ones_like(pixels[:, :1])], 1)
    queries = queries.unflatten(3, [columns, 4]).unflatten(2, [rows, 4]).permute(0, 2, 4, 3, 5, 1)
    powers = matmul(queries.flatten(3, 4).flatten(0, 2), _windows(keys).mT).add_(_window_powers(cells))
    weights = powers.clamp(min=-40.0).exp2_()  # underflow would make the products many times slower
    sums = matmul(weights, _windows(torch.cat([ballots * voices, voices], 1)))
    votes, turnout = sums.split([ballots.size(1), 1], 2)
    turnout = turnout + 1e-3
    votes = votes * turnout.reciprocal()
    return _from_blocks(votes, batch, rows, columns), _from_blocks(turnout, batch, rows, columns)


def _from_blocks(blocks: Tensor, batch: int, rows: int, columns: int) -> Tensor:
    """(B rows columns,16,C) as maps (B,C,4 rows,4 columns)."""
    blocks = blocks.unflatten(1, [4, 4]).unflatten(0, [batch, rows, columns])
    return blocks.transpose(2, 3).flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)


def _windows(cells: Tensor) -> Tensor:
    """The cells (B,D,h,w) around each block, (B h/2 w/2,36,D), with zeros beyond the image."""
    padded = pad(cells.permute(0, 2, 3, 1), [0, 0, 2, 2, 2, 2])
    steps = torch.arange(6, device=cells.device)
    rows = 2 * torch.arange(cells.size(2) // 2, device=cells.device).view(-1, 1, 1, 1) + steps.view(-1, 1)
    columns = 2 * torch.arange(cells.size(3) // 2, device=cells.device).view(-1, 1, 1) + steps
    index = rows * padded.size(2) + columns
    found = padded.flatten(1, 2).index_select(1, index.flatten())
    return found.unflatten(1, [index.size(0) * index.size(1), 36]).flatten(0, 1)


def _window_powers(like: Tensor) -> Tensor:
    """The log2 (16,36) of a window that ends within every pixel's 6x6 cells, so no block shows."""
    places = torch.arange(6, device=like.device, dtype=like.dtype)
    gaps = places - (places[:4].unsqueeze(1) / 2 + 1.75)
    powers = (1 - (gaps / 2.75).square()).clamp(min=1e-12).log2()
    return (powers.view(4, 1, 6, 1) + powers.view(4, 1, 6)).flatten(2).flatten(0, 1)
