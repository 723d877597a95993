"""Li's two LS-SVM detectors (section 2)."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from torchsal._ops.maps import stretch, stretch_maps
from torchsal._ops.resampling import enlarge, resize
from torchsal.functional.li.windows import centre_surround_saliency, patches
from torchsal.models.detector import Detector
from torchsal.models.li.options import BorderOptions, GlobalSVMOptions, LocalSVMOptions, WindowOptions
from torchsal.models.li.propagation import Layout
from torchsal.models.options import takes
from torchsal.models.parts.appearance import FeatureScales
from torchsal.models.parts.superpixel_detector import Nodes
from torchsal.models.registry import register
from torchsal.nn import LSSVM, Positive


class CentreSurround(nn.Module):
    """Li eq. 3, averaged over several scales: (B,C,H,W) to (B,1,H,W)."""

    def __init__(self, options: WindowOptions) -> None:
        super().__init__()
        if not options.window_scales:
            raise ValueError("expected at least one of window_scales")
        self.scales, self.stride, self.reach = list(options.window_scales), options.stride, options.reach
        self.c = Positive(options.window_c)
        self.temperature = 0.0 if options.hard else float(options.sign_temperature)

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


class BorderCue(nn.Module):
    """``BorderContrast`` as a map (B,N), with superpixels as its samples."""

    def __init__(self, options: BorderOptions) -> None:
        super().__init__()
        self.feature_scales = FeatureScales(options.border_scales, 6)
        self.contrast = BorderContrast(130.0, "rbf", gamma=0.16, inner_weight=0.0015, novelty=options.novelty)
        self.weight = Positive(options.border_svm)

    def forward(self, nodes: Nodes, texture: Tensor, layout: Layout) -> Tensor:
        features = self.feature_scales.scale([nodes.colour, nodes.position, texture])
        border = layout.sides.amax(1)
        distance = self.contrast(features, border, (1 - border) * layout.mass * nodes.valid)
        return self.weight() * stretch(distance, nodes.valid)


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
    """``svm``: how well each 8x8 patch can be told from those around it."""

    @takes(LocalSVMOptions)
    def __init__(self, options: LocalSVMOptions) -> None:
        super().__init__(size=64)
        self.windows = CentreSurround(options)

    def score(self, working: Tensor) -> Tensor:
        return self.windows(working)


@register("svm-global")
class GlobalSVM(PatchDetector):
    """``svm-global``: how far each 8x8 patch lies from those on the border."""

    @takes(GlobalSVMOptions)
    def __init__(self, options: GlobalSVMOptions) -> None:
        super().__init__(options.size)
        self.border = BorderContrast(options.c, options.kernel, options.gamma, options.inner_weight)

    def score(self, working: Tensor) -> Tensor:
        lattice = patches(working, 4)
        inner = pad(torch.ones_like(lattice[:, 1:-1, 1:-1, 0]), [1, 1, 1, 1]).flatten(1)
        distance = self.border(lattice.flatten(1, 2), 1 - inner, inner)
        return distance.unflatten(1, [1, lattice.size(1), lattice.size(2)])
