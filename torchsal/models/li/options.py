"""The options of each stage of Li's method: our default, then its value under ``preset="paper"``.

That is the printed value where the paper gives one, and otherwise one that was chosen on DUTS-val.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from torchsal.models.limits import Between
from torchsal.models.options import MethodOptions, option
from torchsal.models.parts.superpixel_detector import SuperpixelOptions


@dataclass(frozen=True, kw_only=True)
class VertexOptions(SuperpixelOptions):
    """Section 3: the superpixels, which are the hypergraph's vertices, and their features."""

    size: int = option(112, paper=96)
    grid: int = option(14, paper=16)
    slic_steps: int = option(1, paper=3)
    feature_scales: Sequence[float] = option(
        (0.17, 1.2, 0.8, 0.06, 0.11, 0.5, 0.28, 0.06),
        "the factors on l, a, b and hue, and then on their square roots, before clustering.",
        paper=(0.3, 1.0, 1.0, 0.5) * 2,
    )
    position_scale: float = option(0.9, "the factor on y and x beside them; 0 leaves them out.", paper=0.0)
    texture_scale: float = option(0.055, "the factor on the log of the mean Sobel gradient.", paper=0.0)
    stretch_colours: bool = option(False, "first scale each colour feature to [0,1].", paper=True)
    hue_margin: float = option(0.02, "hue fades to 0 so near to grey and to pure red, where it would jump.")


@dataclass(frozen=True, kw_only=True)
class HyperedgeOptions(VertexOptions):
    """Eq. 4, 7 and 8: mean shift groups the vertices into hyperedges."""

    bandwidths: Sequence[float] = option(
        (0.063, 0.133), "the radius gamma of mean shift at each scale.", paper=(0.07, 0.14, 0.28, 0.4)
    )
    shift_steps: int = option(1, "how many steps of mean shift to take.", paper=3)
    queries: int = option(
        0, "so many vertices are shifted, and each mode is a hyperedge; with 0, each has its own.", paper=64
    )
    temperature: float = option(0.1, "how soft the relaxed steps are; 0 is exact.", unless=("hard", True))


@dataclass(frozen=True, kw_only=True)
class HypergraphOptions(HyperedgeOptions):
    """Eq. 5 and 9: the saliency of those hyperedges, and of their vertices."""

    omega_e: Sequence[float] = option(
        (1.0, 2.5),
        "each scale's weight. If this list or ``bandwidths`` is shorter, it is interpolated.",
        paper=(1.0, 1.2, 1.4, 1.6),
    )
    band: Literal["mask", "contacts"] = option(
        "contacts", "a hyperedge's outline: eq. 9's mask, or the contacts that it cuts.", paper="mask"
    )
    weak_edge: float = option(0.55, "what a pixel of the outline counts if it is no strong edge.", paper=0.0)
    border_weight: float = option(875.0, "the weight of the penalty rho for holding the border.", paper=1.0)
    bottom_weight: float = option(0.12, "how much the bottom side counts as border.", paper=1.0)
    per_length: bool = option(False, "divide a hyperedge's score by the length of its outline.")
    rectify: bool = option(True, "clamp a hyperedge's score at 0.", paper=False)


@dataclass(frozen=True, kw_only=True)
class WindowOptions(MethodOptions):
    """Eq. 1 to 3: an LS-SVM tells each patch from those around it."""

    window_scales: Sequence[int] = option((32,), "the image's side at each scale.", paper=(12, 16, 24))
    stride: Literal[2, 4, 6, 8] = option(4, "the distance in pixels between patches.", paper=2)
    reach: Literal[1, 2, 3] = option(1, "the surround is the patches up to so many strides away.", paper=3)
    window_c: float = option(0.1, "the C of eq. 1; a larger one fits the labels more closely.", paper=0.3)
    sign_temperature: float = option(0.1, "the width of the relaxed sign in eq. 3.", unless=("hard", True))


@dataclass(frozen=True, kw_only=True)
class BorderOptions(MethodOptions):
    """Section 2's global form: an LS-SVM tells the superpixels from those on the border."""

    border_svm: float = option(20.0, "its weight beside 1 for centre-surround; 0 leaves it out.", paper=0.0)
    border_scales: Sequence[float] = option(
        (1.1, 3.1, 2.8, 0.0, 0.0, 0.2),
        "the factors on its features L, a, b, y, x and texture; 0 leaves one out.",
        unless=("border_svm", 0),
    )
    novelty: float = option(0.05, "how far it favours what is unlike all else.", unless=("border_svm", 0))


@dataclass(frozen=True, kw_only=True)
class PropagationOptions(MethodOptions):
    """Section 4.1: manifold propagation of the fused map."""

    by_size: bool = option(True, "superpixels count by their area, and contacts by their length.")
    sigma: float | Sequence[float] = option(
        (0.06, 0.025, 0.04, 0.4),
        "the distance in L, a, b (in hundreds) and texture over which a link falls by e; or one for L, a, b.",
        paper=(0.043, 0.03, 0.03),
    )
    link_floor: float = option(0.008, "the least weight between touching superpixels.", paper=0.003)
    border_links: float = option(10.0, "the weight of links among all border superpixels.", paper=50.0)
    far_links: float = option(0.0016, "the weight of links among all that are alike.", paper=0.0)
    fidelity: float = option(0.00035, "how firmly the propagation holds to the fused map.", paper=1e-4)
    border_seeds: float = option(0.0, "how hard it pulls the border to 0.")
    requery: bool = option(False, "propagate again, from the superpixels above the mean.", paper=True)


@dataclass(frozen=True, kw_only=True)
class CHMOptions(PropagationOptions, BorderOptions, WindowOptions, HypergraphOptions):
    """Every stage, and how their maps are fused."""

    hypergraph_weight: float = option(1.1, "the hypergraph map's weight, beside 1 for the SVM's.", paper=0.55)
    sharpness: float = option(14.0, "the steepness of the final S-curve; 0 leaves the map linear.", paper=0.0)
    learned_prior: bool = option(False, "a small network corrects the fused map; it needs training.")


@dataclass(frozen=True, kw_only=True)
class HypergraphAloneOptions(HypergraphOptions):
    """The defaults that suit the hypergraph when nothing is fused with it."""

    feature_scales: Sequence[float] = (0.27, 0.38, 0.33, 0.14, 0.26, 0.18, 0.13, 0.15)
    position_scale: float = 0.4
    texture_scale: float = 0.06
    stretch_colours: bool = True
    bandwidths: Sequence[float] = (0.07, 0.12)
    omega_e: Sequence[float] = (1.0, 1.1)
    weak_edge: float = 0.13
    border_weight: float = 500.0
    bottom_weight: float = 0.45


@dataclass(frozen=True, kw_only=True)
class LocalSVMOptions(WindowOptions):
    """The same for the centre-surround LS-SVM."""

    window_scales: Sequence[int] = option((16, 24, 32), paper=(16, 24, 32))
    reach: Literal[1, 2, 3] = 3
    window_c: float = option(0.03, paper=0.03)


@dataclass(frozen=True, kw_only=True)
class GlobalSVMOptions(MethodOptions):
    """Section 2's global form on its own, with patches as the samples."""

    size: Annotated[int, Between(12, 256)] = option(64, "the working size, with a patch every 4 pixels.")
    kernel: Literal["linear", "rbf"] = option("rbf", "how patches are compared.", paper="linear")
    c: float = option(40.0, "the C of eq. 1; a larger one fits the labels more closely.", paper=3.0)
    gamma: float = option(2.0, "the RBF kernel's bandwidth.", unless=("kernel", "linear"))
    inner_weight: float = option(0.3, "the inner patches' total weight, beside 1 for the border's.")
