"""Between pixels and the regions of a label map."""

import torch
from torch import Tensor

from torchsal._ops.checks import check_maps
from torchsal._ops.linalg import at_least_float32


def pool(features: Tensor, labels: Tensor, count: int, reduce: str = "mean") -> tuple[Tensor, Tensor]:
    """Reduce the pixels of each region to one vector.

    Args:
        features: the pixels' values (B,C,H,W).
        labels: each pixel's region (B,H,W), numbered from 0.
        count: the number of regions N.
        reduce: how to combine them: ``"mean"``, ``"sum"`` or ``"max"``.

    Returns:
        The regions' features (B,N,C), 0 for an empty one, and their areas in pixels (B,N).

    >>> pool(torch.tensor([[[[1.0, 3.0, 7.0]]]]), torch.tensor([[[0, 0, 1]]]), 2)[0].flatten()
    tensor([2., 7.])
    """
    check_maps(features, "features")
    index = check_labels(labels, features, "labels").flatten(1).unsqueeze(1)
    values = at_least_float32(features).flatten(2)
    empty = values.new_zeros(values.size(0), values.size(1), count)
    areas = values.new_zeros(values.size(0), 1, count).scatter_add(
        2, index, values.new_ones([1]).expand_as(index)
    )
    if reduce == "max":
        pooled = empty.scatter_reduce(2, index.expand_as(values), values, "amax", include_self=False)
    elif reduce == "mean" or reduce == "sum":
        pooled = empty.scatter_add(2, index.expand_as(values), values)
        pooled = pooled / areas.clamp(min=1) if reduce == "mean" else pooled
    else:
        raise ValueError(f"expected reduce to be 'mean', 'sum' or 'max', got '{reduce}'")
    return pooled.mT.contiguous().to(features.dtype), areas.squeeze(1)


def unpool(values: Tensor, labels: Tensor) -> Tensor:
    """Paint each region's values on its pixels, giving (B,C,H,W).

    Args:
        values: one vector for each region, (B,N,C).
        labels: each pixel's region (B,H,W), numbered from 0.
    """
    index = labels.flatten(1).unsqueeze(1).expand(-1, values.size(-1), -1)
    return values.mT.gather(2, index).unflatten(2, [labels.size(1), labels.size(2)])


def renumber(labels: Tensor) -> tuple[Tensor, int]:
    """Number each image's regions (B,H,W) from 0, as its rows meet them; also give the largest count."""
    ordered, pixels = labels.flatten(1).sort(dim=-1, stable=True)
    ranks = torch.nn.functional.pad((ordered[:, 1:] != ordered[:, :-1]).cumsum(-1), [1, 0])
    count = int(ranks[:, -1].max()) + 1
    first = ranks.new_full([ranks.size(0), count], ranks.size(1)).scatter_reduce(1, ranks, pixels, "amin")
    numbers = first.argsort(-1).argsort(-1).gather(1, ranks)
    return torch.empty_like(ranks).scatter(1, pixels, numbers).view_as(labels), count


def check_labels(labels: Tensor, maps: Tensor, name: str) -> Tensor:
    """Require an integer label map (B,H,W) or (B,1,H,W) for ``maps``; return it as long (B,H,W)."""
    if not isinstance(labels, Tensor):
        raise TypeError(f"expected {name} as a tensor (B,H,W), got {type(labels).__name__}")
    if labels.is_floating_point():
        raise TypeError(f"expected {name} of an integer dtype, got {labels.dtype}")
    flat = labels.squeeze(1) if labels.dim() == 4 else labels
    expected = [maps.size(0), maps.size(2), maps.size(3)]
    if list(flat.shape) != expected:
        raise ValueError(f"expected {name} of shape (B,H,W) = {expected}, got shape {list(labels.shape)}")
    return flat.long()
