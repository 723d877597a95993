"""The options of each stage of Jiang's method: our default, then its value under ``preset="paper"``.

That is the printed value where the paper gives one, and otherwise one that was chosen on DUTS-val.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from torchsal.models.options import MethodOptions, option
from torchsal.models.parts.superpixel_detector import SuperpixelOptions


@dataclass(frozen=True, kw_only=True)
class GraphOptions(SuperpixelOptions):
    """Section 3.1: the superpixels, each linked to its nearest neighbours in colour."""

    size: int = option(112, paper=120)
    grid: int = option(14, paper=20)
    compactness: float = option(0.15, paper=0.07)
    slic_steps: int = option(1, paper=3)
    colour_scales: Sequence[float] = option(
        (0.3, 0.7, 0.5), "the factors on L, a and b.", paper=(1.0, 1.0, 1.0)
    )
    texture_scale: float = option(0.06, "the factor on the log of the mean Sobel gradient.", paper=0.0)
    neighbours: int = option(8, "how many of the most alike superpixels each is linked to.")
    radius: float = option(2.5, "how far away those are sought, in superpixel spacings.", paper=3.0)
    least_sigma: float = option(0.07, "the least local scale; nearer features tie.", paper=0.001)


@dataclass(frozen=True, kw_only=True)
class PriorOptions(MethodOptions):
    """Section 3.3.2: the high-level priors."""

    centre_prior: float = option(1.0, "the centre prior's weight; 0 or False turns it off.")
    colour_prior: float = option(1.0, "the colour prior's weight; 0 or False turns it off.")
    face_prior: float = option(3.0, "the face prior's weight; 0 or False turns it off.", paper=1.0)
    count_empty: bool = option(False, "a prior that is all zero still takes its share of the mean.")
    centre_spread: float = option(
        2.0, "the centre prior's sigma_2, in mean squared distances.", paper=4.0, unless=("centre_prior", 0)
    )
    colour_sigma: float = option(0.02, "the colour prior's sigma_3.", unless=("colour_prior", 0))
    colour_bins: Literal[16, 24, 32, 48, 96] = option(96, "the bins along each side of its rg histograms.")
    prior_sigma: float = option(0.1, "the radius of their smoothing, as a share of the side.", paper=0.03)
    learned_prior: bool = option(False, "adds a small network to the priors; it needs training.")


@dataclass(frozen=True, kw_only=True)
class FacilityOptions(MethodOptions):
    """Sections 3.2 and 3.3: the candidate sites, their profits (eq. 5) and the greedy choice (eq. 3)."""

    candidates: int = option(0, "so many sites from clustering; 0 lets every superpixel be one.", paper=99)
    candidate: Literal["profit", "ties"] = option(
        "profit", "a cluster's site has the most profit, or the most ties to it.", unless=("candidates", 0)
    )
    theta: float = option(0.05, "the chance of stepping to the prior node.")
    z: float = option(0.1, "the weight of each edge to the background node.")
    cost: float = option(0.1, "the price lambda of opening a facility.", paper=5.0)
    max_open: int = option(18, "the most regions, K.", paper=24)
    temperature: float = option(
        0.45, "how soft the relaxed steps are; 0 is exact.", paper=0.03, unless=("hard", True)
    )


@dataclass(frozen=True, kw_only=True)
class RegionOptions(MethodOptions):
    """Section 3.4: the saliency of the regions, and the final smoothing."""

    within: bool = option(True, "a region's contrast includes that within itself.")
    prior_power: float = option(1.6, "the power of a region's mean prior, as a third factor.", paper=0.0)
    own_contrast: float = option(0.2, "the power of a superpixel's own contrast, as a fourth.", paper=0.0)
    border: float = option(7.0, "the penalty for holding the border or sharing its colours.", paper=0.0)
    smooth_colour: float = option(0.06, "the final smoothing's sigma in Lab, in hundreds.", paper=0.02)
    smooth_space: float = option(0.15, "its sigma as a share of the side; 0 leaves place out.", paper=0.0)
    sharpness: float = option(14.0, "the steepness of the final S-curve; 0 leaves the map linear.", paper=0.0)


@dataclass(frozen=True, kw_only=True)
class SubmodularOptions(RegionOptions, FacilityOptions, PriorOptions, GraphOptions):
    """Every stage."""
