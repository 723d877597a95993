"""Graphs over superpixels (Jiang section 3.1 and 3.2), and smoothing over them."""

import torch
from torch import Tensor

from torchsal.functional.harmonic import mask_pairs
from torchsal.functional.linalg import decay, matmul


def knn_affinity(squared_distance: Tensor, allowed: Tensor, k: int, floor: float = 1e-3) -> Tensor:
    """``w_ij = exp(-d_ij^2 / (sigma_i sigma_j))`` where either node is among the other's k nearest.

    sigma_i is the distance to node i's k-th neighbour, or to its last if it has fewer. Neighbours that tie with
    the k-th are all kept.

    Args:
        squared_distance: between the nodes' features, (...,N,N).
        allowed: bool (...,N,N), the symmetric pairs that may be linked.
        k: neighbours a node.
        floor: the least sigma, which duplicates would bring to 0.
    """
    count = squared_distance.size(-1)
    candidates = (squared_distance + torch.eye(count, device=allowed.device) * 1e9).masked_fill(~allowed, 1e9)
    nearest = candidates.topk(min(k, count), largest=False, sorted=False)[0]
    radius = (nearest * (nearest < 1e8)).amax(-1, keepdim=True).clamp(min=floor * floor)
    chosen = candidates <= radius
    inverse_sigma = radius.rsqrt()
    return decay(squared_distance * inverse_sigma * inverse_sigma.mT) * (chosen | chosen.mT)


def cluster_representatives(affinity: Tensor, count: int, valid: Tensor) -> Tensor:
    """Merge nodes by average linkage until ``count`` clusters remain, and mark one member of each.

    That member is the one most strongly tied to its cluster. It takes N - count steps of N^2 each.

    Args:
        affinity: symmetric (B,N,N) with a zero diagonal.
        count: the most clusters to keep.
        valid: bool (B,N).

    Returns:
        bool (B,N).
    """
    affinity = mask_pairs(affinity.detach(), valid)
    nodes = affinity.size(-1)
    index = torch.arange(nodes, device=affinity.device)
    above_diagonal = index.unsqueeze(-1) < index
    links, sizes, cluster = affinity, valid.to(affinity.dtype), index.expand_as(valid)
    for _ in range(nodes - count):
        pair_sizes = sizes.unsqueeze(-1) * sizes.unsqueeze(-2)
        average = torch.where(above_diagonal & (pair_sizes > 0), links / pair_sizes, -1.0)
        best = average.flatten(1).argmax(-1, keepdim=True)
        merging = (sizes > 0).sum(-1, keepdim=True) > count
        kept, absorbed = best // nodes, torch.where(merging, best % nodes, best // nodes)
        target = torch.where(index == absorbed, kept, index)
        links = torch.zeros_like(links).scatter_add(1, target.unsqueeze(-1).expand_as(links), links)
        links = torch.zeros_like(links).scatter_add(2, target.unsqueeze(-2).expand_as(links), links)
        sizes = torch.zeros_like(sizes).scatter_add(1, target, sizes)
        cluster = target.gather(1, cluster)
    together = cluster.unsqueeze(-1) == cluster.unsqueeze(-2)
    ties = (affinity * together).sum(-1)
    return (torch.where(together, ties.unsqueeze(-2), -1.0).argmax(-1) == index) & valid


def gaussian_smooth(values: Tensor, cost: Tensor, valid: Tensor) -> Tensor:
    """Average ``values`` (...,N) over the ``valid`` nodes with weights ``exp(-cost)``, for a cost (...,N,N)."""
    kept = valid.to(values.dtype)
    sums = matmul(decay(cost), torch.stack([values * kept, kept], -1))
    return sums[..., 0] / sums[..., 1].clamp(min=1e-6) * kept
