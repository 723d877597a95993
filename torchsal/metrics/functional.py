"""Scores of a data set: statistics of each image, then a summary of their means."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from torchsal.metrics.levels import LEVELS, level_counts, level_values, quantise
from torchsal.metrics.structure import quadrant_counts, s_measure
from torchsal.metrics.thresholds import confusion_at, confusion_curve, f_measure
from torchsal.metrics.weighted import weighted_f_measure

KEYS = (
    "max_f",
    "mean_f",
    "adaptive_f",
    "max_f_of_mean_pr",
    "voc_overlap",
    "iou",
    "adaptive_precision",
    "adaptive_recall",
    "voc_overlap_std",
    "mae",
    "auc",
    "s_measure",
    "max_e",
    "weighted_f",
)
CURVES = ("precision", "recall", "false_positive_rate", "f")  # each over the thresholds 0 ... 255

_ALWAYS = ("adaptive_f", "adaptive_precision", "adaptive_recall", "voc_overlap", "voc_overlap_squared")


def check_keys(keys: Iterable[str] | None) -> tuple[str, ...]:
    """The chosen scores, or all of them."""
    chosen = KEYS if keys is None else (keys,) if isinstance(keys, str) else tuple(keys)
    for key in chosen:
        if key not in KEYS:
            raise ValueError(f"unknown score {key!r}; expected one of {', '.join(KEYS)}")
    return chosen


def statistic_shapes(keys: Iterable[str] | None = None) -> dict[str, tuple[int, ...]]:
    """What ``image_statistics`` gives for one image."""
    keys = check_keys(keys)
    scalars = (*_ALWAYS, "iou", "mae", *(key for key in ("s_measure", "weighted_f") if key in keys))
    curves = (*CURVES, "e") if "max_e" in keys else CURVES
    return {**dict.fromkeys(scalars, ()), **dict.fromkeys(curves, (LEVELS,))}


def image_statistics(maps: Tensor, masks: Tensor, keys: Iterable[str] | None = None) -> dict[str, Tensor]:
    """Each image's scores (B,) and curves (B,256), in float64.

    Args:
        maps: (B,1,h,w), float in [0,1] or uint8. Each is resized bilinearly to its mask, rounded to 8 bits
            and min-max scaled.
        masks: (B,1,H,W) bool.
        keys: the scores that are wanted. ``s_measure``, ``max_e`` and ``weighted_f`` are skipped unless
            named; the others all come from one histogram.
    """
    keys = check_keys(keys)
    pairs = list(zip(quantise(maps, masks)[:, 0], masks[:, 0], strict=True))
    count = quadrant_counts if "s_measure" in keys else level_counts
    parts = torch.stack([count(*pair) for pair in pairs]).view(len(pairs), -1, 2, LEVELS)
    counts = parts.sum(1)
    values = level_values(counts)
    shares = counts / counts.sum((1, 2), keepdim=True)

    curve = confusion_curve(counts, values)
    mean = (counts.sum(1) * values).sum(1) / counts.sum((1, 2))
    adaptive = confusion_at(counts, values, (2 * mean[:, None]).clamp(max=1))
    statistics = {
        "precision": curve.precision(),
        "recall": curve.recall(),
        "false_positive_rate": curve.false_positive_rate(),
        "adaptive_precision": adaptive.precision()[:, 0],
        "adaptive_recall": adaptive.recall()[:, 0],
        "voc_overlap": adaptive.iou()[:, 0],
        "iou": confusion_at(counts, values, values.new_full((1,), 0.5)).iou()[:, 0],
        "mae": (shares[:, 0] * values + shares[:, 1] * (1 - values)).sum(1),
    }
    statistics["f"] = f_measure(statistics["precision"], statistics["recall"])
    statistics["adaptive_f"] = f_measure(statistics["adaptive_precision"], statistics["adaptive_recall"])
    statistics["voc_overlap_squared"] = statistics["voc_overlap"] ** 2
    if "max_e" in keys:
        statistics["e"] = curve.e_measure()
    if "s_measure" in keys:
        statistics["s_measure"] = s_measure(parts, values)
    if "weighted_f" in keys:
        scores = [weighted_f_measure(*pair, value) for pair, value in zip(pairs, values, strict=True)]
        statistics["weighted_f"] = values.new_tensor(scores)
    return statistics


def summarise(means: Mapping[str, Tensor], keys: Iterable[str] | None = None) -> dict[str, Tensor]:
    """Scores from ``image_statistics`` averaged over the images; leading dimensions are kept."""
    hit_rate, false_alarm_rate = (F.pad(means[name], (0, 1)) for name in ("recall", "false_positive_rate"))
    scores = {
        **means,
        "max_f": means["f"].amax(-1),
        "mean_f": means["f"].mean(-1),
        "max_f_of_mean_pr": f_measure(means["precision"], means["recall"]).amax(-1),
        "voc_overlap_std": (means["voc_overlap_squared"] - means["voc_overlap"] ** 2).clamp(min=0).sqrt(),
        "auc": torch.trapezoid(hit_rate.flip(-1), false_alarm_rate.flip(-1)),
    }
    if "e" in means:
        scores["max_e"] = means["e"].amax(-1)
    return {key: scores[key] for key in check_keys(keys)}


def saliency_scores(maps: Tensor, masks: Tensor, keys: Iterable[str] | None = None) -> dict[str, Tensor]:
    """The scores of one batch, taken as a whole data set. Arguments are those of ``image_statistics``.

    >>> masks = torch.tensor([[[[True, True, False, False]]]])
    >>> saliency_scores(torch.tensor([[[[1.0, 0.0, 0.0, 0.0]]]]), masks, ["mae", "iou"])
    {'mae': tensor(0.2500, dtype=torch.float64), 'iou': tensor(0.5000, dtype=torch.float64)}
    """
    keys = check_keys(keys)
    return summarise({name: each.mean(0) for name, each in image_statistics(maps, masks, keys).items()}, keys)
