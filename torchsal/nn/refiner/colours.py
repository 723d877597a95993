"""What the colours of a guide with any number of channels say about an outline that is roughly known."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchsal._ops.linalg import matmul
from torchsal._ops.resampling import enlarge


def opponent_axes(guide: Tensor) -> Tensor:
    """The matrix (G,G) that gives the mean of G channels, then each one's gap to the mean of those before it.

    For RGB these are brightness, red-green and yellow-blue, which cost a fraction of Lab. More gaps than two
    are scaled to weigh as much as two.
    """
    count = guide.size(1)
    index = torch.arange(count, device=guide.device, dtype=guide.dtype)
    rank = index[1:].unsqueeze(1)
    gaps = (index < rank) / rank - (index == rank).to(guide.dtype)
    return torch.cat([guide.new_full([1, count], 1 / count), gaps * (2 / max(count - 1, 2)) ** 0.5])


def mix(maps: Tensor, matrix: Tensor) -> Tensor:
    """Multiply each pixel of (B,G,h,w) by a matrix (G,G)."""
    return matmul(matrix.expand(maps.size(0), -1, -1), maps.flatten(2)).view_as(maps)


def differences(maps: Tensor) -> tuple[Tensor, Tensor]:
    """The step to the next pixel down, and to the next across; 0 at the last."""
    down, across = maps[:, :, 1:] - maps[:, :, :-1], maps[..., 1:] - maps[..., :-1]
    return pad(down, [0, 0, 0, 1]), pad(across, [0, 1])


def guide_features(colours: Tensor) -> list[Tensor]:
    """Brightness, saturation and their edges both ways: six channels, however many the guide has."""
    down, across = differences(colours)
    edges = torch.cat([down[:, :1], across[:, :1]], 1)
    chroma = torch.cat([each[:, 1:].square().sum(1, keepdim=True) for each in [colours, down, across]], 1)
    return [4 * colours[:, :1] - 2, edges / (0.5 * edges.abs() + 0.025), (chroma + 1e-4).log() / 3 + 2.5]


def class_moments(colours: Tensor, belief: Tensor) -> Tensor:
    """What ``colour_classifier`` sums (B,3G+2,h,w), for colours (B,G,h,w) and a belief (B,1,h,w) in [0,1].

    The surest pixels stand for each class, and above all those away from the outline, which may be misplaced.
    """
    beliefs = torch.cat([belief, 1 - belief], 1).clamp(min=1e-4)  # a subnormal power is slow
    sums, count = _box_sums(_box_sums(pad(beliefs, [0, 0, 0, 0, 0, 1], value=1.0))).split([2, 1], 1)
    around = sums / count
    inside, outside = (beliefs.pow(3) * (around.square().pow(3) + 0.03) + 1e-6).split(1, 1)
    inner, outer = inside * colours, outside * colours
    return torch.cat([inside, outside, inner, outer, (inner + outer) * colours], 1)


def colour_classifier(moments: Tensor) -> tuple[Tensor, Tensor]:
    """At each place, Fisher's discriminant between the object's and the background's colours in 3x3 cells.

    Returns:
        Its slopes and offset (B,G+1,h,w), which give about 1 for the object's mean colour and -1 for the
        background's, and how well it tells them apart (B,1,h,w), from 0 to 1.
    """
    count = moments.size(1) // 3
    inside, outside, inner, outer, squares = _box_sums(moments).split([1, 1, count, count, count], 1)
    foreground, background = inner / inside, outer / outside
    variance = (squares - inner * foreground - outer * background) / (inside + outside)
    gap = foreground - background
    slopes = gap / (variance.relu() + 1e-4)
    separation = (slopes * gap).sum(1, keepdim=True)
    slopes = slopes * (2 / (separation + 0.5))
    offset = (slopes * (foreground + background)).sum(1, keepdim=True) * -0.5
    return torch.cat([slopes, offset], 1), separation / (separation + 8)


def edge_strength(colours: Tensor) -> Tensor:
    """The length of the colour gradient (B,1,h,w), compressed to [0,1)."""
    padded = pad(colours, [1, 1, 1, 1], mode="replicate")
    across, down = (
        padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2],
        padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1],
    )
    length = (torch.addcmul(across * across, down, down).sum(1, keepdim=True) + 1e-5).sqrt()
    return length / (length + 0.1)


def area_resize(maps: Tensor, height: int, width: int) -> Tensor:
    """The exact mean of (B,C,H,W) over each pixel of another grid, from running sums."""
    sums = enlarge(pad(maps.cumsum(2), [0, 0, 1, 0]), height + 1, maps.size(3), align_corners=True)
    rows = sums[:, :, 1:] - sums[:, :, :-1]
    sums = enlarge(pad(rows.cumsum(3), [1, 0]), height, width + 1, align_corners=True)
    return (sums[..., 1:] - sums[..., :-1]) * (height * width) / (maps.size(2) * maps.size(3))


def missing_share(wanted: Tensor, belief: Tensor) -> Tensor:
    """How far the fine ``belief`` falls short of the coarse ``wanted`` in each cell, at the fine size."""
    short = wanted - area_resize(belief, wanted.size(2), wanted.size(3))
    return enlarge(short, belief.size(2), belief.size(3))


def _box_sums(maps: Tensor) -> Tensor:
    rows = pad(maps, [1, 1, 1, 1])
    rows = rows[..., :-2, :] + rows[..., 1:-1, :] + rows[..., 2:, :]
    return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
