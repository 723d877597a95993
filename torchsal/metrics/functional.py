"""Scores of a data set: statistics of each image, then a summary of their means."""

from collections.abc import Iterable, Mapping

from torch import Tensor

from torchsal.metrics.comparison import Comparison
from torchsal.metrics.scores import CURVE_STATISTICS, SCORES, check_keys


def image_statistics(
    maps: Tensor,
    masks: Tensor,
    keys: Iterable[str] | None = None,
    *,
    ignore: Tensor | None = None,
    min_max: bool = True,
) -> dict[str, Tensor]:
    """Each image's ``CURVES`` (B,256) and whatever else the scores need, in float64.

    They are on the device of the maps; or on the CPU for maps on Apple's MPS, which has no float64.

    Args:
        maps: the predicted maps (B,1,h,w), as floats in [0,1] or as uint8. Each is resized bilinearly to its
            mask and rounded to 8 bits.
        masks: the true masks (B,1,H,W), as booleans.
        keys: the scores that are wanted, from ``KEYS``; all by default.
        ignore: booleans (B,1,H,W), true for the pixels that no score may see, such as void labels or padding.
        min_max: true scales each map to fill [0,1] first, as the field does.
    """
    needed = [statistic for key in check_keys(keys) for statistic in SCORES[key].statistics]
    batch = Comparison(maps, masks, ignore, min_max)
    return {statistic.__name__: statistic(batch) for statistic in dict.fromkeys([*CURVE_STATISTICS, *needed])}


def summarise(means: Mapping[str, Tensor], keys: Iterable[str] | None = None) -> dict[str, Tensor]:
    """Turn statistics into scores. Leading dimensions are kept.

    Args:
        means: the result of ``image_statistics``, with each entry averaged over the images.
        keys: the scores that are wanted, from ``KEYS``; all by default.
    """
    return {
        key: SCORES[key].summary(*(means[statistic.__name__] for statistic in SCORES[key].statistics))
        for key in check_keys(keys)
    }


def saliency_scores(
    maps: Tensor,
    masks: Tensor,
    keys: Iterable[str] | None = None,
    *,
    ignore: Tensor | None = None,
    min_max: bool = True,
) -> dict[str, Tensor]:
    """Score one batch as if it were a whole data set, giving each score by its key.

    Args:
        maps: the predicted maps (B,1,h,w), as floats in [0,1] or as uint8. Each is resized bilinearly to its
            mask and rounded to 8 bits.
        masks: the true masks (B,1,H,W), as booleans.
        keys: the scores that are wanted, from ``KEYS``; all by default.
        ignore: booleans (B,1,H,W), true for the pixels that no score may see, such as void labels or padding.
        min_max: true scales each map to fill [0,1] first, as the field does.

    >>> import torch
    >>> masks = torch.tensor([[[[True, True, False, False]]]])
    >>> saliency_scores(torch.tensor([[[[1.0, 0.0, 0.0, 0.0]]]]), masks, ["mae", "iou"])
    {'mae': tensor(0.2500, dtype=torch.float64), 'iou': tensor(0.5000, dtype=torch.float64)}
    """
    keys = check_keys(keys)
    statistics = image_statistics(maps, masks, keys, ignore=ignore, min_max=min_max)
    return summarise({name: each.mean(0) for name, each in statistics.items()}, keys)
