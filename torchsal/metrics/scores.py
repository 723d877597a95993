"""Every score, each specified once: what it measures on an image, and how the means become a number."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from torchsal.metrics.boundary import boundary_iou
from torchsal.metrics.comparison import Comparison
from torchsal.metrics.structure import s_measure
from torchsal.metrics.thresholds import f_measure
from torchsal.metrics.weighted import weighted_f

type Statistic = Callable[
    [Comparison], Tensor
]  # gives (B,) or (B,256), which is kept under the function's name


class Score(NamedTuple):
    """The metric classes, validation, the report and its tables all follow this specification.

    Attributes:
        heading: its name in a table.
        statistics: what is measured on each image.
        summary: the score, from each statistic's mean over the images. It keeps leading dimensions.
        higher_is_better: None for a score that cannot rank methods.
        per_image: whether it says something of a single image.
    """

    heading: str
    statistics: Sequence[Statistic]
    summary: Callable[..., Tensor] = torch.clone
    higher_is_better: bool | None = True
    per_image: bool = True

    def merit(self, value: float) -> float:
        """The value, signed so that more is better."""
        return value if self.higher_is_better else -value


def precision(batch: Comparison) -> Tensor:
    return batch.curve.precision()


def recall(batch: Comparison) -> Tensor:
    return batch.curve.recall()


def false_positive_rate(batch: Comparison) -> Tensor:
    return batch.curve.false_positive_rate()


def f(batch: Comparison) -> Tensor:
    return batch.curve.f_measure()


def e(batch: Comparison) -> Tensor:
    return batch.curve.e_measure()


def adaptive_precision(batch: Comparison) -> Tensor:
    return batch.adaptive.precision()


def adaptive_recall(batch: Comparison) -> Tensor:
    return batch.adaptive.recall()


def adaptive_f(batch: Comparison) -> Tensor:
    return batch.adaptive.f_measure()


def adaptive_e(batch: Comparison) -> Tensor:
    return batch.adaptive.e_measure()


def voc_overlap(batch: Comparison) -> Tensor:
    return batch.adaptive.iou()


def voc_overlap_squared(batch: Comparison) -> Tensor:
    return batch.adaptive.iou() ** 2


def iou(batch: Comparison) -> Tensor:
    return batch.half.iou()


def mae(batch: Comparison) -> Tensor:
    background, foreground = (batch.counts / batch.counts.sum((1, 2), keepdim=True)).unbind(1)
    return (background * batch.values + foreground * (1 - batch.values)).sum(1)


def _peak(curve: Tensor) -> Tensor:
    return curve.amax(-1)


def _mean(curve: Tensor) -> Tensor:
    return curve.mean(-1)


def _peak_f(precisions: Tensor, recalls: Tensor) -> Tensor:
    return _peak(f_measure(precisions, recalls))


def _deviation(mean: Tensor, mean_square: Tensor) -> Tensor:
    return (mean_square - mean**2).clamp(min=0).sqrt()


def _area(heights: Tensor, places: Tensor) -> Tensor:
    return torch.trapezoid(F.pad(heights, (0, 1)).flip(-1), F.pad(places, (0, 1)).flip(-1))


SCORES = {
    "max_f": Score("max F", [f], _peak),
    "mean_f": Score("mean F", [f], _mean),
    "adaptive_f": Score("adaptive F", [adaptive_f]),
    "max_f_of_mean_pr": Score("max F of mean PR", [precision, recall], _peak_f, per_image=False),
    "voc_overlap": Score("VOC overlap", [voc_overlap]),
    "iou": Score("IoU", [iou]),
    "adaptive_precision": Score("precision", [adaptive_precision]),
    "adaptive_recall": Score("recall", [adaptive_recall]),
    "voc_overlap_std": Score(
        "overlap SD", [voc_overlap, voc_overlap_squared], _deviation, higher_is_better=None, per_image=False
    ),
    "mae": Score("MAE", [mae], higher_is_better=False),
    "auc": Score("AUC", [recall, false_positive_rate], _area),
    "s_measure": Score("S", [s_measure]),
    "max_e": Score("max E", [e], _peak),
    "mean_e": Score("mean E", [e], _mean),
    "adaptive_e": Score("adaptive E", [adaptive_e]),
    "weighted_f": Score("weighted F", [weighted_f]),
    "boundary_iou": Score("boundary IoU", [boundary_iou]),
}
KEYS = tuple(SCORES)
CURVE_STATISTICS = (precision, recall, false_positive_rate, f)  # each over the thresholds 0 ... 255
CURVES = tuple(statistic.__name__ for statistic in CURVE_STATISTICS)


def check_keys(keys: Iterable[str] | None) -> tuple[str, ...]:
    """The chosen scores, or all of them."""
    chosen = tuple(SCORES if keys is None else [keys] if isinstance(keys, str) else dict.fromkeys(keys))
    for key in chosen:
        if key not in SCORES:
            raise ValueError(f"unknown score {key!r}; expected one of {', '.join(SCORES)}")
    return chosen
