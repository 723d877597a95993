"""Graphs over superpixels (Jiang section 3.1 and 3.2), and smoothing over them."""

import torch
from torch import Tensor

from torchsal._ops.linalg import decay, matmul
from torchsal._ops.padding import mask_pairs


def knn_affinity(squared_distance: Tensor, allowed: Tensor, k: int, floor: float = 1e-3) -> Tensor:
    r"""Link each node to its k nearest neighbours, giving the edges' weights (...,N,N) (Jiang section 3.1).

    Two nodes are linked if either is among the other's k nearest, with the weight

    $$w_{ij} = \exp\left(-\frac{d_{ij}^2}{\sigma_i \sigma_j}\right)$$

    The local scale $\sigma_i$ is the distance to node i's k-th neighbour, or to its last if it has fewer.
    Neighbours that tie with the k-th are all kept.

    Args:
        squared_distance: the squared distance $d^2$ between each two nodes' features, (...,N,N).
        allowed: bool (...,N,N), symmetric, and true for the pairs that may be linked.
        k: the number of neighbours of each node.
        floor: the least local scale, which duplicate nodes would otherwise bring to 0.
    """
    if k < 1:
        raise ValueError(f"expected at least one neighbour, got {k}")
    count = squared_distance.size(-1)
    candidates = (squared_distance + torch.eye(count, device=allowed.device) * 1e9).masked_fill(~allowed, 1e9)
    nearest = candidates.topk(min(k, count), largest=False, sorted=False)[0]
    radius = (nearest * (nearest < 1e8)).amax(-1, keepdim=True).clamp(min=floor * floor)
    chosen = candidates <= radius
    inverse_sigma = radius.rsqrt()
    return decay(squared_distance * inverse_sigma * inverse_sigma.mT) * (chosen | chosen.mT)


def cluster_representatives(
    affinity: Tensor, count: int, valid: Tensor, merit: Tensor | None = None
) -> Tensor:
    """Cluster a graph's nodes, and mark one member of each cluster (Jiang section 3.2).

    The two clusters with the highest mean affinity are merged, again and again. That takes N - count steps of
    N^2 each.

    Args:
        affinity: the edges' weights (B,N,N), symmetric and with a zero diagonal.
        count: the most clusters to keep.
        valid: bool (B,N), false for nodes that only fill the batch.
        merit: a score of at least 0 for each node (B,N). The member with the highest is marked. By default it
            is the sum of the node's affinities within its cluster.

    Returns:
        Booleans (B,N), true for the marked nodes.
    """
    affinity = mask_pairs(affinity.detach(), valid)
    nodes = affinity.size(-1)
    index = torch.arange(nodes, device=affinity.device)
    sizes, cluster = valid.to(affinity.dtype), index.expand_as(valid)
    pairs = valid.unsqueeze(-1) & valid.unsqueeze(-2) & (index.unsqueeze(-1) != index)
    linkage = affinity.masked_fill(~pairs, -1e9)  # the mean affinity between each two clusters
    for _ in range(nodes - count):
        kept = linkage.amax(-1).argmax(-1, keepdim=True)
        own = linkage.gather(1, kept.unsqueeze(-1).expand(-1, 1, nodes)).squeeze(1)
        merging = sizes.count_nonzero(-1).unsqueeze(-1) > count
        absorbed = torch.where(merging, own.argmax(-1, keepdim=True), kept)
        other = linkage.gather(1, absorbed.unsqueeze(-1).expand(-1, 1, nodes)).squeeze(1)
        size = sizes.gather(1, kept) + sizes.gather(1, absorbed)
        _set_links(linkage, absorbed, torch.full_like(own, -1e9))
        _set_links(linkage, kept, torch.lerp(own, other, sizes.gather(1, absorbed) / size))
        sizes = torch.where(merging, sizes.scatter(1, kept, size).scatter(1, absorbed, 0.0), sizes)
        cluster = torch.where(cluster == absorbed, kept, cluster)
    together = cluster.unsqueeze(-1) == cluster.unsqueeze(-2)
    ties = (affinity * together).sum(-1) if merit is None else merit.detach()
    return (torch.where(together, ties.unsqueeze(-2), -1.0).argmax(-1) == index) & valid


def _set_links(linkage: Tensor, node: Tensor, links: Tensor) -> None:
    """Write ``links`` (B,N) into the row and the column of each graph's ``node`` (B,1)."""
    linkage.scatter_(1, node.unsqueeze(-1).expand(-1, 1, links.size(-1)), links.unsqueeze(1))
    linkage.scatter_(2, node.unsqueeze(-1).expand(-1, links.size(-1), 1), links.unsqueeze(2))


def gaussian_smooth(values: Tensor, cost: Tensor, valid: Tensor) -> Tensor:
    """Give each node a weighted mean (...,N) of all the nodes' values.

    Args:
        values: one number for each node, (...,N).
        cost: how unlike each two nodes are, (...,N,N). Their weight is ``exp(-cost)``.
        valid: bool (...,N), false for nodes that only fill the batch. They have no effect.
    """
    kept = valid.to(values.dtype)
    sums = matmul(decay(cost), torch.stack([values * kept, kept], -1))
    return sums[..., 0] / sums[..., 1].clamp(min=1e-6) * kept
