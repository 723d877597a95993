"""The scores as torchmetrics classes. Their state is a few sums, whatever the number of images."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from torchsal.metrics.functional import image_statistics, summarise
from torchsal.metrics.scores import CURVES, SCORES, check_keys


class _ImageMeans(Metric):
    """Averages ``image_statistics`` over images, so that a large image counts no more than a small one."""

    is_differentiable = False
    full_state_update = False
    images: Tensor

    def __init__(self, keys: Iterable[str] | None, min_max: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scores, self.min_max = check_keys(keys), min_max
        self.add_state("images", torch.tensor(0), dist_reduce_fx="sum")
        pixel = torch.ones(1, 1, 1, 1, device="cpu")
        example = image_statistics(pixel, pixel.bool(), self.scores)
        self.statistics = tuple(example)
        for name, each in example.items():
            self.add_state(f"sum_{name}", torch.zeros(each.shape[1:], dtype=each.dtype), dist_reduce_fx="sum")
        self._latest: Mapping[str, Tensor] = {}

    def update(self, maps: Tensor, masks: Tensor, ignore: Tensor | None = None) -> None:
        """Add maps (B,1,h,w), float in [0,1] or uint8, with their bool masks and ignored pixels (B,1,H,W)."""
        self._latest = image_statistics(maps, masks, self.scores, ignore=ignore, min_max=self.min_max)
        self.images = self.images + len(maps)
        for name, each in self._latest.items():
            setattr(self, f"sum_{name}", getattr(self, f"sum_{name}") + each.sum(0))

    def _apply(self, fn: Callable[[Tensor], Tensor], *arguments: Any, **options: Any) -> Any:
        # Apple's MPS has no float64, so the sums stay on the CPU, where the statistics are computed too.
        return self if fn(self.images).is_mps else super()._apply(fn, *arguments, **options)

    def _means(self) -> dict[str, Tensor]:
        return {name: getattr(self, f"sum_{name}") / self.images for name in self.statistics}


class SaliencyScores(_ImageMeans):
    """Several scores from one pass over each map. ``compute`` gives them by key, with ``images``.

    Args:
        keys: some of ``KEYS``; all by default. ``weighted_f`` costs more than all the others together.
        curves: also give ``CURVES``, each averaged over the images at the thresholds 0 ... 255.
        min_max: scale each map to fill [0,1], as the field does. Every class here takes it.

    After an update, ``latest`` holds the same scores for each image of that batch alone.

    >>> scores = SaliencyScores(["mae"])
    >>> scores.update(torch.tensor([[[[1.0, 0.0]]]]), torch.tensor([[[[True, True]]]]))
    >>> scores.compute()
    {'images': tensor(1), 'mae': tensor(0.5000, dtype=torch.float64)}
    """

    def __init__(
        self, keys: Iterable[str] | None = None, curves: bool = False, min_max: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(keys, min_max, **kwargs)
        self.curves = curves

    @property
    def latest(self) -> dict[str, Tensor]:
        return summarise(self._latest, self.scores) if self._latest else {}

    def compute(self) -> dict[str, Tensor]:
        means = self._means()
        curves = {name: means[name] for name in CURVES if self.curves}
        return {"images": self.images, **summarise(means, self.scores), **curves}


class _Score(_ImageMeans):
    key: str
    plot_lower_bound = 0.0
    plot_upper_bound = 1.0

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.higher_is_better = SCORES[cls.key].higher_is_better

    def __init__(self, min_max: bool = True, **kwargs: Any) -> None:
        super().__init__([self.key], min_max, **kwargs)

    def compute(self) -> Tensor:
        return summarise(self._means(), self.scores)[self.key]


class _Curve(_ImageMeans):
    axes: tuple[str, ...]

    def __init__(self, min_max: bool = True, **kwargs: Any) -> None:
        super().__init__([], min_max, **kwargs)

    def compute(self) -> tuple[Tensor, ...]:
        means = self._means()
        thresholds = torch.arange(len(means["f"]), device=self.images.device)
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


class AUC(_Score):
    """The area under the image-averaged ROC curve."""

    key = "auc"


class SMeasure(_Score):
    """The structure measure (Fan et al., ICCV 2017)."""

    key = "s_measure"


class MaxE(_Score):
    """The maximum over 256 thresholds of the enhanced-alignment measure (Fan et al., IJCAI 2018)."""

    key = "max_e"


class MeanE(_Score):
    """The mean over 256 thresholds of the enhanced-alignment measure."""

    key = "mean_e"


class AdaptiveE(_Score):
    """The enhanced-alignment measure at twice the map's mean."""

    key = "adaptive_e"


class BoundaryIoU(_Score):
    """Intersection over union of the inner bands of map and mask (Cheng et al., CVPR 2021).

    A band is a region less its erosion by a square whose radius is 0.5% of the image's diagonal.
    """

    key = "boundary_iou"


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
