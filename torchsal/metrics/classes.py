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
        """Add a batch to the running sums.

        Args:
            maps: the predicted maps (B,1,h,w), as floats in [0,1] or as uint8. Each is resized bilinearly to
                its mask and rounded to 8 bits.
            masks: the true masks (B,1,H,W), as booleans.
            ignore: booleans (B,1,H,W), true for the pixels that no score may see, such as void labels or
                padding.
        """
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
    """Compute several scores in one pass over each map.

    ``compute`` gives them by key, with the number of ``images``. After an update, ``latest`` holds the same
    scores for each image of that batch alone.

    Args:
        keys: the scores that are wanted, from ``KEYS``; all by default. ``weighted_f`` costs more than all
            the others together.
        curves: true also gives ``CURVES``, each averaged over the images at the thresholds 0 to 255.
        min_max: true scales each map to fill [0,1] first, as the field does.
        **kwargs: the options of ``torchmetrics.Metric``.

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


class _Single(_ImageMeans):
    """One score or curve.

    Args:
        min_max: true scales each map to fill [0,1] first, as the field does.
        **kwargs: the options of ``torchmetrics.Metric``.
    """

    def __init__(self, min_max: bool = True, **kwargs: Any) -> None:
        """Start with no images; ``update`` adds maps and their masks.

        Args:
            min_max: true scales each map to fill [0,1] first, as the field does.
            **kwargs: the options of ``torchmetrics.Metric``.
        """
        super().__init__([self.key] if isinstance(self, _Score) else [], min_max, **kwargs)


class _Score(_Single):
    key: str
    plot_lower_bound, plot_upper_bound = 0.0, 1.0

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.higher_is_better = SCORES[cls.key].higher_is_better

    def compute(self) -> Tensor:
        return summarise(self._means(), self.scores)[self.key]


class _Curve(_Single):
    axes: tuple[str, ...]

    def compute(self) -> tuple[Tensor, ...]:
        means = self._means()
        thresholds = torch.arange(len(means["f"]), device=self.images.device)
        return (*(means[axis] for axis in self.axes), thresholds)


class MaxF(_Score):
    r"""The best F-measure over 256 thresholds, after averaging it over the images at each.

    With a thresholded map's precision $P$ and recall $R$, and $\beta^2 = 0.3$:

    $$F = \frac{(1 + \beta^2) P R}{\beta^2 P + R}$$
    """

    key = "max_f"


class MeanF(_Score):
    """The F-measure of ``MaxF``, averaged over the images and over all 256 thresholds."""

    key = "mean_f"


class MaxFOfMeanPR(_Score):
    """The best F-measure over 256 thresholds when precision and recall are averaged over the images first.

    It reads higher than ``MaxF``, so compare it only with figures of the same kind.
    """

    key = "max_f_of_mean_pr"


class AdaptiveF(_Score):
    """The F-measure of ``MaxF`` with each map cut at twice its mean, averaged over the images."""

    key = "adaptive_f"


class AdaptivePrecision(_Score):
    """The share of the selected pixels that are object, with each map cut at twice its mean."""

    key = "adaptive_precision"


class AdaptiveRecall(_Score):
    """The share of the object's pixels that are selected, with each map cut at twice its mean."""

    key = "adaptive_recall"


class VOCOverlap(_Score):
    """The intersection over union of ``IoU``, with each map cut at twice its mean (Li's Table 1)."""

    key = "voc_overlap"


class IoU(_Score):
    r"""The intersection over union of each mask $G$ and its map $S$ cut at 0.5, averaged over the images.

    $$\text{IoU} = \frac{|S \cap G|}{|S \cup G|}$$
    """

    key = "iou"


class MAE(_Score):
    r"""The mean absolute error between each map $S$ and its mask $G$, averaged over the images. 0 is perfect.

    $$\text{MAE} = \frac{1}{HW} \sum_{x,y} |S(x,y) - G(x,y)|$$
    """

    key = "mae"


class AUC(_Score):
    """The area under the image-averaged ROC curve."""

    key = "auc"


class SMeasure(_Score):
    """The structure measure (Fan et al., ICCV 2017), from 0 to 1.

    Half of it rewards a map that is high and even on the object, and low and even off it. The other half is
    the structural similarity of map and mask in the four quadrants around the object's centre.
    """

    key = "s_measure"


class MaxE(_Score):
    """The best enhanced-alignment measure over 256 thresholds (Fan et al., IJCAI 2018).

    It rewards the pixels at which the thresholded map and the mask differ from their own means in the same
    way.
    """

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
    """The weighted F-measure (Margolin et al., CVPR 2014), which needs no threshold.

    A miss counts less beside pixels that were found, and a false alarm counts more far from the object.
    """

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
