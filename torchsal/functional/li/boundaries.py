"""What lies along the boundaries of a label map: contacts, strong edges and the image border."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchsal._ops.linalg import clear_diagonal_, matmul
from torchsal._ops.relaxation import step


def sobel_magnitude(maps: Tensor) -> Tensor:
    """The Sobel gradient's length (B,1,H,W) over all channels of (B,C,H,W), per pixel of distance."""
    padded = pad(maps, [1, 1, 1, 1], mode="replicate")
    across = padded[..., 2:] - padded[..., :-2]
    down = padded[..., 2:, :] - padded[..., :-2, :]
    dx = (across[..., 2:, :] + across[..., :-2, :]).add(across[..., 1:-1, :], alpha=2)
    dy = (down[..., 2:] + down[..., :-2]).add(down[..., 1:-1], alpha=2)
    return (torch.addcmul(dx * dx, dy, dy).sum(1, keepdim=True) + 1e-12).sqrt() / 8


def strong_edges(maps: Tensor, share: float = 0.1, temperature: float = 0.0) -> Tensor:
    """Mark the pixels with the longest Sobel gradient, giving Li's $I_g^*$ (B,1,H,W).

    The threshold is never so low that a flat area passes.

    Args:
        maps: an image (B,C,H,W), such as its Lab colours.
        share: the share of the pixels that get 1.
        temperature: the width of the step from 0 to 1, relative to the threshold; 0 is exact.
    """
    return strongest(sobel_magnitude(maps), share, temperature)


def strongest(magnitude: Tensor, share: float, temperature: float) -> Tensor:
    """``strong_edges`` for a gradient's length (B,1,H,W) that is already known."""
    pixels = magnitude.size(-2) * magnitude.size(-1)
    longest = magnitude.flatten(1).topk(min(int(share * pixels) + 1, pixels), sorted=False)[0]
    threshold = longest.amin(1).clamp(min=1e-4)
    return step(magnitude / threshold.view(-1, 1, 1, 1) - 1, temperature)


def band_sums(maps: Tensor, labels: Tensor, incidence: Tensor, scales: int) -> Tensor:
    r"""Sum maps along the outline of every hyperedge, in one pass over the pixels for each scale.

    That is $\|\text{maps} \circ M_g(e)\|_1$ in Li eq. 9. The band $M_g(e)$ is the binary mask of the pixels
    in $e$ that have one of their four neighbours outside it.

    Args:
        maps: the values to sum (B,C,H,W), at least 0.
        labels: each pixel's vertex (B,H,W).
        incidence: each vertex's share in each hyperedge (B,N,SxQ), scale by scale. Its shares sum to 1 at
            each scale.
        scales: the number of scales S.

    Returns:
        The sums (B,C,SxQ).
    """
    count = incidence.size(1)
    members = incidence.unflatten(2, [scales, -1]).transpose(1, 2)
    apart = (1 - matmul(members, members.mT)) * (1 - torch.eye(count, device=maps.device))
    padded = pad(labels.unsqueeze(1), [1, 1, 1, 1], mode="replicate").squeeze(1)
    beside = [padded[:, :-2, 1:-1], padded[:, 2:, 1:-1], padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]]
    pairs = (labels.unsqueeze(1) * count + torch.stack(beside, 1)).flatten(1).unsqueeze(1)
    in_band = apart.flatten(2).gather(2, pairs.expand(-1, scales, -1)).unflatten(2, [4, -1]).amax(2)
    masked = in_band.unsqueeze(2) * maps.flatten(2).unsqueeze(1)
    by_vertex = masked.new_zeros(maps.size(0), scales, maps.size(1), count)
    by_vertex = by_vertex.scatter_add(3, labels.flatten(1)[:, None, None].expand_as(masked), masked)
    return matmul(by_vertex, members).transpose(1, 2).flatten(2)


def boundary_sums(maps: Tensor, labels: Tensor, count: int) -> Tensor:
    """Sum ``maps`` (B,C,H,W) along the boundary between each two regions of ``labels`` (B,H,W).

    Each pair of 4-neighbours in different regions adds both its pixels, so a pixel can count several times.
    That makes the sums additive, as a graph's weights; ``band_sums`` counts each pixel once.

    Args:
        maps: the values to sum (B,C,H,W).
        labels: each pixel's region (B,H,W), numbered from 0.
        count: the number of regions N.

    Returns:
        (B,C,N,N), symmetric, with a zero diagonal.
    """
    across = labels[..., :-1] * count + labels[..., 1:]
    down = labels[..., :-1, :] * count + labels[..., 1:, :]
    pairs = torch.cat([across.flatten(1), down.flatten(1)], 1).unsqueeze(1)
    bands = [(maps[..., :-1] + maps[..., 1:]).flatten(2), (maps[..., :-1, :] + maps[..., 1:, :]).flatten(2)]
    values = torch.cat(bands, 2)
    sums = maps.new_zeros(maps.size(0), maps.size(1), count * count)
    sums = sums.scatter_add(2, pairs.expand_as(values), values).unflatten(2, [count, count])
    return clear_diagonal_(sums + sums.mT)


def border_lengths(labels: Tensor, count: int) -> Tensor:
    """Count each region's pixels on the top, bottom, left and right side of the image, giving (B,4,N).

    Args:
        labels: each pixel's region (B,H,W), numbered from 0.
        count: the number of regions N.
    """
    sides = [labels[:, 0], labels[:, -1] + count, labels[:, :, 0] + 2 * count, labels[:, :, -1] + 3 * count]
    index = torch.cat(sides, 1)
    lengths = index.new_zeros(index.size(0), 4 * count).scatter_add(1, index, torch.ones_like(index))
    return lengths.unflatten(1, [4, count])
