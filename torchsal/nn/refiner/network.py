"""The trained part of ``HarmonicRefiner``: small stages that draw an outline, from coarse to fine."""

from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pixel_shuffle

from torchsal._ops.linalg import matmul
from torchsal._ops.resampling import enlarge, resize
from torchsal._ops.runtime import is_transformed
from torchsal.nn.refiner.outlines import class_moments, colour_classifier, edge_strength, missing_share

WEIGHTS = {count: Path(__file__).parent / f"outline_network_{count}.pt" for count in (1, 3)}  # by stages


class _Given(NamedTuple):
    """The caller's logits, and what every stage reads of them."""

    logits: Tensor  # (B,1,h,w)
    belief: Tensor  # (B,1,h,w), their sigmoid
    doubt: Tensor  # (B,1,h,w), 1 at a belief of one half, and 0 at a sure one


class _Vote(NamedTuple):
    """What a local colour classifier says of each pixel."""

    value: Tensor  # (B,1,h,w), from -1.5 to 1.5
    slopes: Tensor  # (B,3,h,w), of its decision in the colours


class _Outline(NamedTuple):
    """What a stage hands on, at its own size."""

    change: Tensor  # (B,1,h,w), to the logits
    hidden: Tensor  # (B,C,h/2,w/2)
    base: Tensor  # (B,1,h,w), the given logits
    base_belief: Tensor  # (B,1,h,w), the given belief
    gain: Tensor  # (B,1,h,w), the slope of the change in the given logits
    votes: list[_Vote]
    weights: list[Tensor]  # (B,1,h,w), of each vote in the change


class OutlineNetwork(nn.Module):
    """The change (B,1,H,W) that puts bilinearly enlarged logits on the outlines of a photo.

    The last stage works at about half the photo's height and width, up to 1024. It leaves at each place a
    linear function of the logit and the colour, which is then applied to the photo's own pixels. Of three
    stages, the first two work on squares of side ``first`` and twice that.
    """

    axes: Tensor

    def __init__(self, first: int = 96, stages: int = 3) -> None:
        super().__init__()
        self.first, self.margin = first, 32 if stages == 3 else 16
        self.stages = nn.ModuleList(
            [_Stage(32, [1, 2, 4, 1], 32), _Stage(32, [1, 2], 16), _Stage(16, [1, 1], 0)]
            if stages == 3
            else [_Stage(16, [1, 2], 0)]
        )
        opponent = torch.tensor([[0.33, 0.34, 0.33], [1.0, -1.0, 0.0], [0.5, 0.5, -1.0]])
        self.register_buffer("axes", opponent, persistent=False)

    def load_shipped(self) -> Self:
        self.load_state_dict(torch.load(WEIGHTS[len(self.stages)], weights_only=True))
        return self

    def last_side(self, length: int) -> int:
        """The last stage's side along one of the photo's. Free sizes slow export, so no other varies."""
        return 2 * min(length // 5 + self.margin, 512)

    def forward(self, logits: Tensor, start: Tensor, images: Tensor, kept: Tensor) -> Tensor:
        """From logits (B,1,h,w), a first change to them at any size, and images (B,3,H,W) in [0,1].

        The share ``kept`` of the result is that first change as it is.
        """
        height, width, axes = images.size(2), images.size(3), self.axes.to(images.dtype)
        colours = [_mix(resize(images, self.last_side(height), self.last_side(width)), axes)]
        for side in [2 * self.first, self.first, self.first // 2][: len(self.stages)]:
            colours.insert(0, resize(colours[0], side, side))

        belief = logits.sigmoid()
        given = _Given(logits, belief, 4 * belief * (1 - belief))
        small = start if len(self.stages) == 1 else resize(start, self.first, self.first)
        outline = _Outline(
            small, small.new_zeros(1, 1, 1, 1), small, small, small, [_Vote(small, small)], [small]
        )
        for index, stage in enumerate(self.stages):
            outline = stage(given, outline.change, outline.hidden, colours[index + 1], colours[index])

        rows, columns = colours[-1].size(2), colours[-1].size(3)
        seen = _seen(outline.base_belief, resize(given.doubt, rows, columns)) * (1 - kept)
        slopes = _colour_slopes(outline.votes, outline.weights)
        offset = outline.change.addcmul(outline.gain, outline.base, value=-1)
        offset = offset - (slopes * colours[-1]).sum(1, keepdim=True)
        change = enlarge(enlarge(start * kept, rows, columns).addcmul(offset, seen), height, width)
        change = _add_product(
            change, enlarge(outline.gain * seen, height, width), enlarge(logits, height, width)
        )
        slopes = _mix(slopes * seen, axes.T)
        for slope, channel in zip(slopes.split(1, 1), images.split(1, 1)):  # noqa: B905 (for TorchScript)
            change = _add_product(change, enlarge(slope, height, width), channel)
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
        self, given: _Given, change: Tensor, hidden: Tensor, colours: Tensor, coarser: Tensor
    ) -> _Outline:
        """The stage works at the size of ``colours``, and fits its classifiers on the square ``coarser``."""
        rows, columns, side = colours.size(2), colours.size(3), coarser.size(2)
        base, base_belief = resize(given.logits, rows, columns), resize(given.belief, rows, columns)
        change = enlarge(change, rows, columns)
        current = base + change
        belief = current.sigmoid()

        moments = resize(class_moments(coarser, resize(belief, side, side)), side // 2, side // 2)
        near, near_separation = colour_classifier(moments)
        far, far_separation = colour_classifier(resize(moments, side // 6 + 1, side // 6 + 1))
        votes = [_vote(near, colours), _vote(far, colours)]

        pixels = [_squash(current), 2 * belief - 1, _squash(base), 2 * base_belief - 1]
        pixels += [4 * missing_share(given.belief, belief), votes[0].value, votes[1].value]
        pixels += [2 * edge_strength(colours)]
        doubt = resize(given.doubt, side // 2, side // 2)
        stride = doubt.new_full([], rows * columns) / (given.logits.size(2) * given.logits.size(3))
        cells = [near_separation, enlarge(far_separation, side // 2, side // 2), doubt]
        cells += [(stride.log() / 4).clamp(-1, 2).expand_as(doubt)]

        context = enlarge(self.cells(torch.cat(cells, 1)) + hidden, rows // 2, columns // 2)
        state = self.pixels(torch.cat(pixels, 1)) + context
        for layer in self.layers:
            state = state + layer(state.relu())
        out = self.out(state.relu())

        factors, weights, steps = out[:, :8].to(base.dtype).contiguous().split([2, 2, 4], 1)
        gain, keep = enlarge(factors.tanh(), rows, columns).split(1, 1)
        near_weight, far_weight = enlarge(4 * weights, rows, columns).split(1, 1)
        change = change.addcmul(keep, change).add(pixel_shuffle(steps, 2), alpha=4).addcmul(gain, base)
        change = change.addcmul(near_weight, votes[0].value).addcmul(far_weight, votes[1].value)
        return _Outline(change, out[:, 8:], base, base_belief, gain, votes, [near_weight, far_weight])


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
        if not is_transformed(maps):  # vmap has no such layout
            maps = maps.contiguous(memory_format=torch.channels_last)
        weight, bias = self.weight.to(maps.dtype), self.bias.to(maps.dtype)
        return conv2d(maps, weight, bias, self.stride, self.padding, self.dilation)


def _seen(belief: Tensor, doubt: Tensor) -> Tensor:
    """1, falling to 0 where a pixel of the stage mixes sure logits of both signs, which are left as they are.

    That is so for detail finer than the stage, and between two coarse cells that differ abruptly.
    """
    variance = (belief * (1 - belief)).sub(doubt, alpha=0.25)
    return (1 - (variance * 5).square()).relu()


def _add_product(total: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """In place, as the maps are as large as the photo; but vmap would then loop over the samples."""
    return total.addcmul(first, second) if is_transformed(total) else total.addcmul_(first, second)


def _mix(colours: Tensor, matrix: Tensor) -> Tensor:
    return matmul(matrix.expand(colours.size(0), 3, 3), colours.flatten(2)).view_as(colours)


def _vote(classifier: Tensor, colours: Tensor) -> _Vote:
    """``1.5 tanh(decision / 1.5)``, by way of the sigmoid, which costs a third as much."""
    slopes, decision = enlarge(classifier, colours.size(2), colours.size(3)).split([3, 1], 1)
    decision = (slopes * colours).sum(1, keepdim=True) + decision
    return _Vote(3 * (decision * (4 / 3)).sigmoid() - 1.5, slopes)


def _colour_slopes(votes: list[_Vote], weights: list[Tensor]) -> Tensor:
    """The slopes (B,3,h,w) in the colours of the two votes' weighted sum."""
    near, far = [weights[i].addcmul(weights[i], votes[i].value.square(), value=-4 / 9) for i in range(2)]
    return (votes[0].slopes * near).addcmul(votes[1].slopes, far)


def _squash(logits: Tensor) -> Tensor:
    return logits / (logits.abs() / 2 + 3)
