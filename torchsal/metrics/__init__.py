"""Scores of saliency maps against masks, as torchmetrics classes and as the functions under them.

Every class is used as ``SaliencyScores`` is: call ``update(maps, masks)`` for each batch, and then
``compute()``. Each also takes ``min_max=False``, which scores the maps without first scaling them to fill
[0,1], and the options of ``torchmetrics.Metric``.
"""

from torchsal.metrics.bootstrap import paired_bootstrap
from torchsal.metrics.classes import (
    AUC,
    MAE,
    AdaptiveE,
    AdaptiveF,
    AdaptivePrecision,
    AdaptiveRecall,
    BoundaryIoU,
    FCurve,
    IoU,
    MaxE,
    MaxF,
    MaxFOfMeanPR,
    MeanE,
    MeanF,
    PRCurve,
    ROCCurve,
    SaliencyScores,
    SMeasure,
    VOCOverlap,
    WeightedF,
)
from torchsal.metrics.functional import image_statistics, saliency_scores, summarise
from torchsal.metrics.scores import CURVES, KEYS, SCORES

__all__ = [
    "AUC",
    "CURVES",
    "KEYS",
    "MAE",
    "SCORES",
    "AdaptiveE",
    "AdaptiveF",
    "AdaptivePrecision",
    "AdaptiveRecall",
    "BoundaryIoU",
    "FCurve",
    "IoU",
    "MaxE",
    "MaxF",
    "MaxFOfMeanPR",
    "MeanE",
    "MeanF",
    "PRCurve",
    "ROCCurve",
    "SMeasure",
    "SaliencyScores",
    "VOCOverlap",
    "WeightedF",
    "image_statistics",
    "paired_bootstrap",
    "saliency_scores",
    "summarise",
]
