"""Li's two LS-SVM detectors (section 2)."""

from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchsal._ops.maps import stretch_maps
from torchsal._ops.resampling import enlarge, resize
from torchsal.functional.li.windows import centre_surround_saliency, patches
from torchsal.models.detector import Detector
from torchsal.models.options import Between
from torchsal.models.presets import Preset, paper_preset
from torchsal.models.registry import register
from torchsal.nn import LSSVM, Positive


class CentreSurround(nn.Module):
    """Li eq. 3, averaged over several scales: (B,C,H,W) to (B,1,H,W)."""

    def __init__(self, scales: Sequence[int], stride: int, reach: int, c: float, temperature: float) -> None:
        super().__init__()
        if not scales:
            raise ValueError("expected at least one of window_scales")
        self.scales = list(scales)
        self.stride = stride
        self.reach = reach
        self.c = Positive(c)
        self.temperature = float(temperature)

    def forward(self, images: Tensor) -> Tensor:
        total = torch.zeros_like(images[:, :1])
        for side in self.scales:
            small = resize(images, side, side)
            scores = centre_surround_saliency(small, self.c(), self.stride, self.reach, self.temperature)
            total = total + enlarge(scores, images.size(-2), images.size(-1))
        return total / len(self.scales)


class BorderContrast(nn.Module):
    """Each sample's signed distance from the hyperplane that separates the image's border from the rest.

    The border's weights sum to 1. Under an RBF kernel, a sample unlike all others gets only the bias, as the
    border does. ``novelty`` is the weight of one more positive sample, far from all, which lifts that bias.
    """

    def __init__(
        self,
        c: float,
        kernel: Literal["linear", "rbf"],
        gamma: float,
        inner_weight: float,
        novelty: float = 0.0,
    ) -> None:
        super().__init__()
        self.svm = LSSVM(c, kernel, gamma)
        self.inner_weight = Positive(inner_weight)
        self.novelty = Positive(novelty) if novelty else None

    def forward(self, features: Tensor, border: Tensor, inner: Tensor) -> Tensor:
        """Features (B,N,D), and each sample's share (B,N) in the two classes, give distances (B,N)."""
        negatives = border / border.sum(-1, keepdim=True).clamp(min=1e-3)
        positives = self.inner_weight() * inner / inner.sum(-1, keepdim=True).clamp(min=1e-3)
        if self.novelty is not None:
            # Just far enough for the kernel to vanish: float32 would lose the other distances beside more.
            reach = 6 * self.svm.gamma() if self.svm.gamma is not None else features.new_full([], 100.0)
            features = torch.cat(
                [features, (features.amax(1, keepdim=True) + reach.to(features.dtype)).detach()], 1
            )
            positives = torch.cat([positives, self.novelty().to(inner.dtype).expand_as(inner[:, :1])], 1)
            negatives = pad(negatives, [0, 1])
        # Under a squared loss, a sample in both classes counts as one with the mean label.
        weights = positives + negatives
        labels = (positives - negatives) / weights.clamp(min=1e-12)
        decisions = self.svm(features, labels, weights)
        alpha = self.svm.c() * weights * (labels - decisions)
        squared_norm = (alpha * decisions).sum(-1, keepdim=True)  # |w|^2, since the alphas sum to 0
        return decisions[:, : inner.size(1)] / squared_norm.clamp(min=1e-4).sqrt()


class PatchDetector(Detector):
    """A detector whose ``score`` gives a coarse (B,1,h,w) map of the working image."""

    map_kind = "relative"

    def forward(self, images: Tensor) -> Tensor:
        """Give the saliency maps (B,1,H,W), from 0 to 1.

        Args:
            images: RGB in [0,1], (B,3,H,W).
        """
        return self.explain(images)["map"]

    @torch.jit.export
    def explain(self, images: Tensor) -> dict[str, Tensor]:
        working = self.working_copy(images)
        score = self.score(working)
        return {"score": score, "map": self.finish(stretch_maps(score), working, images)}

    def small_maps(self, working: Tensor) -> Tensor:
        score = self.score(working)
        return self.finish(stretch_maps(score), working, score)

    def score(self, working: Tensor) -> Tensor:
        raise NotImplementedError


@register("svm")
class LocalSVM(PatchDetector):
    """``svm``: how well each 8x8 patch can be told from those around it.

    Args:
        preset: ``"paper"`` takes the overlapping patches as the surround.
        hard: use the exact sign in eq. 3.
        window_scales: the image's side at each scale of the centre-surround SVM.
        stride: the distance in pixels between its patches.
        reach: the surround is the patches up to so many strides away.
        window_c: the C of eq. 1; a larger one fits the labels more closely.
        sign_temperature: the width of the relaxed sign in eq. 3.
    """

    @paper_preset(stride=2)
    def __init__(
        self,
        preset: Preset = "default",
        hard: bool = False,
        *,
        window_scales: Sequence[int] = (16, 24, 32),
        stride: Literal[2, 4, 6, 8] = 4,
        reach: Literal[1, 2, 3] = 3,
        window_c: float = 0.03,
        sign_temperature: float = 0.1,
    ) -> None:
        super().__init__(size=64)
        self.windows = CentreSurround(window_scales, stride, reach, window_c, 0 if hard else sign_temperature)

    def score(self, working: Tensor) -> Tensor:
        return self.windows(working)


@register("svm-global")
class GlobalSVM(PatchDetector):
    """``svm-global``: how far each 8x8 patch lies from those on the border.

    Args:
        preset: ``"paper"`` has a linear kernel.
        hard: changes nothing, as there is no discrete step.
        size: the working size, which has a patch every 4 pixels.
        kernel: how patches are compared: ``"linear"`` or ``"rbf"``.
        c: the C of eq. 1; a larger one fits the labels more closely.
        gamma: the RBF kernel's bandwidth.
        inner_weight: the inner patches' total weight, beside 1 for the border's.
    """

    @paper_preset(kernel="linear", c=3.0)
    def __init__(
        self,
        preset: Preset = "default",
        hard: bool = False,
        *,
        size: Annotated[int, Between(12, 256)] = 64,
        kernel: Literal["linear", "rbf"] = "rbf",
        c: float = 40.0,
        gamma: float = 2.0,
        inner_weight: float = 0.3,
    ) -> None:
        super().__init__(size)
        self.border = BorderContrast(c, kernel, gamma, inner_weight)

    def score(self, working: Tensor) -> Tensor:
        lattice = patches(working, 4)
        inner = pad(torch.ones_like(lattice[:, 1:-1, 1:-1, 0]), [1, 1, 1, 1]).flatten(1)
        distance = self.border(lattice.flatten(1, 2), 1 - inner, inner)
        return distance.unflatten(1, [1, lattice.size(1), lattice.size(2)])
