"""The trained part of ``HarmonicRefiner``: three small stages that draw an outline, from coarse to fine."""

from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pixel_shuffle

from torchsal.functional.linalg import matmul
from torchsal.functional.maps import enlarge, resize
from torchsal.functional.outlines import class_moments, colour_classifier, edge_strength, missing_share

WEIGHTS = Path(__file__).parent / "outline_network.pt"


class _Outline(NamedTuple):
    """What a stage hands on, at its own size."""

    change: Tensor  # (B,1,h,w), to the logits
    hidden: Tensor  # (B,C,h/2,w/2)
    base: Tensor  # (B,1,h,w), the given logits
    gain: Tensor  # (B,1,h,w), the slope of the change in the given logits
    slopes: Tensor  # (B,3,h,w), and in the colours


class OutlineNetwork(nn.Module):
    """The change (B,1,H,W) that puts bilinearly enlarged logits on the outlines of a photo.

    Two stages work on squares of side ``first`` and twice that, and the third at about half the photo's
    height and width, up to 1024. It leaves at each place a linear function of the logit and the colour, which
    is then applied to the photo's own pixels.
    """

    axes: Tensor

    def __init__(self, first: int = 96) -> None:
        super().__init__()
        self.first = first
        self.stages = nn.ModuleList(
            [_Stage(32, [1, 2, 4, 1], 32), _Stage(32, [1, 2], 16), _Stage(16, [1, 1], 0)]
        )
        opponent = torch.tensor([[0.33, 0.34, 0.33], [1.0, -1.0, 0.0], [0.5, 0.5, -1.0]])
        self.register_buffer("axes", opponent, persistent=False)

    def load_shipped(self) -> Self:
        self.load_state_dict(torch.load(WEIGHTS, weights_only=True))
        return self

    def last_side(self, length: int) -> int:
        """The third stage's side along one of the photo's. Free sizes slow export, so no other varies."""
        return 2 * min(length // 5 + 32, 512)

    def forward(self, logits: Tensor, start: Tensor, images: Tensor, kept: Tensor) -> Tensor:
        """From logits (B,1,h,w), a first change to them at any size, and images (B,3,H,W) in [0,1].

        The share ``kept`` of the result is that first change as it is.
        """
        height, width, axes = images.size(2), images.size(3), self.axes.to(images.dtype)
        colours = [_mix(resize(images, self.last_side(height), self.last_side(width)), axes)]
        for side in [2 * self.first, self.first, self.first // 2]:
            colours.insert(0, resize(colours[0], side, side))

        small = resize(start, self.first, self.first)
        outline = _Outline(small, small.new_zeros(1, 1, 1, 1), small, small, small)
        for index, stage in enumerate(self.stages):
            outline = stage(logits, outline.change, outline.hidden, colours[index + 1], colours[index])

        rows, columns = colours[-1].size(2), colours[-1].size(3)
        seen = _seen(logits, rows, columns) * (1 - kept)
        offset = outline.change - outline.gain * outline.base
        offset = offset - (outline.slopes * colours[-1]).sum(1, keepdim=True)
        change = enlarge((offset * seen).add_(enlarge(start * kept, rows, columns)), height, width)
        change.addcmul_(enlarge(outline.gain * seen, height, width), enlarge(logits, height, width))
        slopes = _mix(outline.slopes * seen, axes.T)
        for slope, channel in zip(slopes.split(1, 1), images.split(1, 1)):  # noqa: B905 (for TorchScript)
            change.addcmul_(enlarge(slope, height, width), channel)
        return change


class _Stage(nn.Module):
    """Weighs the given logits, the change so far and two local colour classifiers, on cells of 2x2 pixels."""

    def __init__(self, width: int, dilations: list[int], next_width: int) -> None:
        super().__init__()
        self.pixels = _Convolution(8, width, 2, stride=2)
        self.cells = _Convolution(4, width, 1)
        self.layers = nn.ModuleList(_Convolution(width, width, 3, dilation=each) for each in dilations)
        self.out = _Convolution(width, 8 + next_width, 1)

    def forward(
        self, logits: Tensor, change: Tensor, hidden: Tensor, colours: Tensor, coarser: Tensor
    ) -> _Outline:
        """The stage works at the size of ``colours``, and fits its classifiers on the square ``coarser``."""
        rows, columns, side = colours.size(2), colours.size(3), coarser.size(2)
        base, change = resize(logits, rows, columns), enlarge(change, rows, columns)
        current, given = base + change, logits.sigmoid()
        belief = current.sigmoid()

        moments = resize(class_moments(coarser, resize(belief, side, side)), side // 2, side // 2)
        near, near_separation = colour_classifier(moments)
        far, far_separation = colour_classifier(resize(moments, side // 6 + 1, side // 6 + 1))
        near, far = enlarge(near, rows, columns), enlarge(far, rows, columns)
        near_vote, far_vote = _vote(near, colours), _vote(far, colours)

        pixels = [_squash(current), 2 * belief - 1, _squash(base), resize(2 * given - 1, rows, columns)]
        pixels += [4 * missing_share(given, belief), near_vote, far_vote, 2 * edge_strength(colours)]
        doubt = resize(4 * given * (1 - given), side // 2, side // 2)
        stride = (logits.new_ones([]) * rows * columns / logits.size(2) / logits.size(3)).log() / 4
        far_separation = enlarge(far_separation, side // 2, side // 2)
        cells = torch.cat([near_separation, far_separation, doubt, stride.clamp(-1, 2).expand_as(doubt)], 1)
        cells = enlarge(cells, rows // 2, columns // 2)

        state = (
            self.pixels(torch.cat(pixels, 1)) + self.cells(cells) + enlarge(hidden, rows // 2, columns // 2)
        )
        for layer in self.layers:
            state = state + layer(state.relu())
        out = self.out(state.relu())

        weights = out[:, :4].to(base.dtype).contiguous()
        weights = torch.cat([weights[:, :2].tanh(), 4 * weights[:, 2:]], 1)
        gain, keep, near_weight, far_weight = enlarge(weights, rows, columns).split(1, 1)
        change = change.addcmul(keep, change).add(pixel_shuffle(out[:, 4:8].to(base.dtype), 2), alpha=4)
        change = change.addcmul(gain, base).addcmul(near_weight, near_vote).addcmul(far_weight, far_vote)
        slopes = near[:, :3] * (near_weight * _vote_slope(near_vote))
        slopes = slopes.addcmul(far[:, :3], far_weight * _vote_slope(far_vote))
        return _Outline(change, out[:, 8:], base, gain, slopes)


class _Convolution(nn.Module):
    """Its weights are buffers, so that training a network around the refiner leaves them as they ship."""

    weight: Tensor
    bias: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(outputs, inputs, kernel, kernel))
        self.register_buffer("bias", torch.zeros(outputs))
        self.stride, self.dilation, self.padding = stride, dilation, dilation * ((kernel - 1) // 2)

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.contiguous(memory_format=torch.channels_last)
        weight, bias = self.weight.to(maps.dtype), self.bias.to(maps.dtype)
        return conv2d(maps, weight, bias, self.stride, self.padding, self.dilation)


def _seen(logits: Tensor, rows: int, columns: int) -> Tensor:
    """1, falling to 0 where a pixel of the stage mixes sure logits of both signs, which are left as they are.

    That is so for detail finer than the stage, and between two coarse cells that differ abruptly.
    """
    belief = logits.sigmoid()
    variance = resize(belief.square(), rows, columns) - resize(belief, rows, columns).square()
    return (1 - (variance / 0.2).square()).relu()


def _mix(colours: Tensor, matrix: Tensor) -> Tensor:
    return matmul(matrix.expand(colours.size(0), 3, 3), colours.flatten(2)).view_as(colours)


def _vote(classifier: Tensor, colours: Tensor) -> Tensor:
    decision = (classifier[:, :3] * colours).sum(1, keepdim=True) + classifier[:, 3:]
    return 1.5 * (decision / 1.5).tanh()


def _vote_slope(vote: Tensor) -> Tensor:
    return 1 - (vote / 1.5).square()


def _squash(logits: Tensor) -> Tensor:
    return logits / (logits.abs() / 2 + 3)
