"""The scores as torchmetrics classes. Their state is a few sums, whatever the number of images."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from torchsal.metrics.functional import CURVES, check_keys, image_statistics, statistic_shapes, summarise


class _ImageMeans(Metric):
    """Averages ``image_statistics`` over images, so that a large image counts no more than a small one."""

    is_differentiable = False
    full_state_update = False
    images: Tensor

    def __init__(self, keys: Iterable[str] | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scores = check_keys(keys)
        self.add_state("images", torch.tensor(0), dist_reduce_fx="sum")
        for name, shape in statistic_shapes(self.scores).items():
            self.add_state(f"sum_{name}", torch.zeros(shape, dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, maps: Tensor, masks: Tensor) -> None:
        """Add maps (B,1,h,w), float in [0,1] or uint8, and their masks (B,1,H,W) bool."""
        self._add(image_statistics(maps, masks, self.scores))

    def _add(self, statistics: Mapping[str, Tensor]) -> None:
        self.images = self.images + len(statistics["mae"])
        for name, each in statistics.items():
            setattr(self, f"sum_{name}", getattr(self, f"sum_{name}") + each.sum(0))

    def _means(self) -> dict[str, Tensor]:
        return {name: getattr(self, f"sum_{name}") / self.images for name in statistic_shapes(self.scores)}


class SaliencyScores(_ImageMeans):
    """Several scores from one pass over each map. ``compute`` gives them by key, with ``images``.

    Args:
        keys: some of ``KEYS``; all by default. ``weighted_f`` costs more than all the others together.
        curves: also give ``CURVES``, each averaged over the images at the thresholds 0 ... 255.

    After an update, ``latest`` holds the same scores for each image of that batch alone.

    >>> scores = SaliencyScores(["mae"])
    >>> scores.update(torch.tensor([[[[1.0, 0.0]]]]), torch.tensor([[[[True, True]]]]))
    >>> scores.compute()
    {'images': tensor(1), 'mae': tensor(0.5000, dtype=torch.float64)}
    """

    def __init__(self, keys: Iterable[str] | None = None, curves: bool = False, **kwargs: Any) -> None:
        super().__init__(keys, **kwargs)
        self.curves = curves
        self._latest: Mapping[str, Tensor] = {}

    def update(self, maps: Tensor, masks: Tensor) -> None:
        """Add maps (B,1,h,w), float in [0,1] or uint8, and their masks (B,1,H,W) bool."""
        self._latest = image_statistics(maps, masks, self.scores)
        self._add(self._latest)

    @property
    def latest(self) -> dict[str, Tensor]:
        return summarise(self._latest, self.scores) if self._latest else {}

    def compute(self) -> dict[str, Tensor]:
        means = self._means()
        curves = {name: means[name] for name in CURVES if self.curves}
        return {"images": self.images, **summarise(means, self.scores), **curves}


class _Score(_ImageMeans):
    key: str
    higher_is_better: bool | None = True
    plot_lower_bound = 0.0
    plot_upper_bound = 1.0

    def __init__(self, **kwargs: Any) -> None:
        super().__init__([self.key], **kwargs)

    def compute(self) -> Tensor:
        return summarise(self._means(), self.scores)[self.key]


class _Curve(_ImageMeans):
    axes: tuple[str, ...]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__([], **kwargs)

    def compute(self) -> tuple[Tensor, ...]:
        means = self._means()
        thresholds = torch.arange(len(means["f"]), device=self.device)
        return (*(means[axis] for axis in self.axes), thresholds)


class MaxF(_Score):
    """The maximum over 256 thresholds of the F-measure averaged over images."""

    key = "max_f"


class MeanF(_Score):
    """The mean over 256 thresholds of the F-measure averaged over images."""

    key = "mean_f"


class MaxFOfMeanPR(_Score):
    """The maximum F-measure when precision and recall are averaged over images first."""

    key = "max_f_of_mean_pr"


class AdaptiveF(_Score):
    """The F-measure at twice the map's mean."""

    key = "adaptive_f"


class AdaptivePrecision(_Score):
    """Precision at twice the map's mean."""

    key = "adaptive_precision"


class AdaptiveRecall(_Score):
    """Recall at twice the map's mean."""

    key = "adaptive_recall"


class VOCOverlap(_Score):
    """Intersection over union at twice the map's mean."""

    key = "voc_overlap"


class IoU(_Score):
    """Intersection over union at 0.5."""

    key = "iou"


class MAE(_Score):
    """The mean absolute difference between map and mask."""

    key = "mae"
    higher_is_better = False


class AUC(_Score):
    """The area under the image-averaged ROC curve."""

    key = "auc"


class SMeasure(_Score):
    """The structure measure (Fan et al., ICCV 2017)."""

    key = "s_measure"


class MaxE(_Score):
    """The maximum over 256 thresholds of the enhanced-alignment measure (Fan et al., IJCAI 2018)."""

    key = "max_e"


class WeightedF(_Score):
    """The weighted F-measure (Margolin et al., CVPR 2014)."""

    key = "weighted_f"


class PRCurve(_Curve):
    """Image-averaged precision, recall, and the thresholds 0 ... 255."""

    axes = ("precision", "recall")


class ROCCurve(_Curve):
    """Image-averaged false and true positive rates, and the thresholds 0 ... 255."""

    axes = ("false_positive_rate", "recall")


class FCurve(_Curve):
    """The image-averaged F-measure, and the thresholds 0 ... 255."""

    axes = ("f",)
