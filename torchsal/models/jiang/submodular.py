"""Jiang and Davis's whole method."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from torchsal._ops.colour import lab
from torchsal._ops.linalg import squared_distances
from torchsal._ops.maps import shrink, stretch_maps
from torchsal.functional.jiang.contrast import colour_contrast, region_means, spatial_compactness
from torchsal.functional.jiang.graphs import cluster_representatives, gaussian_smooth, knn_affinity
from torchsal.functional.li.boundaries import sobel_magnitude
from torchsal.functional.superpixels.pooling import pool, unpool
from torchsal.models.jiang.priors import HighLevelPrior
from torchsal.models.parts.appearance import FeatureScales, texture
from torchsal.models.parts.superpixel_detector import Nodes, SuperpixelDetector
from torchsal.models.parts.superpixel_network import SuperpixelNetwork
from torchsal.models.parts.tone import ToneCurve
from torchsal.models.presets import Preset, paper_preset
from torchsal.models.registry import register
from torchsal.nn import FacilityLocation, HarmonicProfits, Positive


@register("submodular", shipped="tuned")
class Submodular(SuperpixelDetector):
    """``submodular``: regions from facility location on harmonic profits, scored by contrast and spread.

    Args:
        preset: ``"paper"`` keeps every printed equation and constant.
        hard: run the exact greedy steps.
        size: the side of the square to which the image is shrunk.
        grid: the number of superpixels along each side.
        compactness: the Lab distance, in hundreds, that counts as much as one cell of the grid; a higher one
            gives squarer superpixels.
        slic_steps: how often the superpixels' centres move.
        colour_scales: the factors on L, a and b.
        texture_scale: the factor on the log of the mean Sobel gradient, as a fourth feature; 0 leaves it out.
        neighbours: how many of the most alike superpixels each is linked to.
        radius: the distance within which those are sought, in superpixel spacings.
        least_sigma: the least local scale; features nearer than this tie as neighbours.
        candidates: so many centres from clustering; 0 lets every superpixel be one.
        candidate: which member stands for a cluster: that with the most ``"profit"``, or ``"ties"`` to it.
        theta: the chance of stepping to the prior node.
        z: the weight of each edge to the background node.
        cost: the price lambda of opening a facility.
        max_open: the most regions, K.
        centre_prior: the centre prior's weight; 0 or False turns it off.
        colour_prior: the colour prior's weight; 0 or False turns it off.
        face_prior: the face prior's weight; 0 or False turns it off.
        count_empty: a prior that is all zero, as without a face, still takes its share of the mean.
        centre_spread: the centre prior's sigma_2, in mean squared distances.
        colour_sigma: the colour prior's sigma_3.
        colour_bins: the number of bins along each side of its rg histograms.
        prior_sigma: the radius of the prior's smoothing, as a share of the side.
        within: a region's contrast includes that within itself.
        prior_power: the power of a region's mean prior, as a third factor of its saliency; 0 leaves it out.
        own_contrast: the power of a superpixel's own contrast, as a fourth factor; 0 leaves it out.
        smooth_colour: the final smoothing's sigma in Lab, in hundreds.
        smooth_space: its sigma as a share of the side; 0 smooths by colour alone.
        sharpness: the steepness of the final S-curve; 0 leaves the map linear.
        temperature: how soft the relaxed steps are; 0 is exact.
        learned_prior: adds a small network to the priors; it needs training.
    """

    @paper_preset(
        size=120,
        grid=20,
        compactness=0.07,
        slic_steps=3,
        colour_scales=(0.5, 1.0, 1.0),
        texture_scale=0.0,
        radius=3.0,
        least_sigma=0.001,
        candidates=99,
        cost=5.0,
        centre_spread=4.0,
        prior_sigma=0.03,
        prior_power=0.0,
        own_contrast=0.0,
        smooth_colour=0.01,
        smooth_space=0.0,
        sharpness=0.0,
        temperature=0.03,
    )
    def __init__(
        self,
        preset: Preset = "default",
        hard: bool = False,
        *,
        size: int = 112,
        grid: int = 14,
        compactness: float = 0.15,
        slic_steps: int = 1,
        colour_scales: Sequence[float] = (0.35, 0.6, 0.45),
        texture_scale: float = 0.07,
        neighbours: int = 8,
        radius: float = 2.5,
        least_sigma: float = 0.04,
        candidates: int = 0,
        candidate: Literal["profit", "ties"] = "profit",
        theta: float = 0.05,
        z: float = 0.1,
        cost: float = 0.1,
        max_open: int = 24,
        centre_prior: float = 1.0,
        colour_prior: float = 1.0,
        face_prior: float = 1.0,
        count_empty: bool = False,
        centre_spread: float = 2.0,
        colour_sigma: float = 0.02,
        colour_bins: Literal[16, 24, 32, 48, 96] = 96,
        prior_sigma: float = 0.05,
        within: bool = True,
        prior_power: float = 2.0,
        own_contrast: float = 0.35,
        smooth_colour: float = 0.08,
        smooth_space: float = 0.14,
        sharpness: float = 12.0,
        temperature: float = 0.35,
        learned_prior: bool = False,
    ) -> None:
        if candidates and grid > 40:  # each merge scans every pair
            raise ValueError(f"expected a grid of at most 40 to cluster into candidates, got {grid}")
        super().__init__(size, grid, compactness, slic_steps)
        weights = [float(centre_prior), float(colour_prior), float(face_prior)]
        self.priors = (
            HighLevelPrior(weights, centre_spread, colour_sigma, colour_bins, count_empty)
            if any(weights)
            else None
        )
        self.learned_prior = SuperpixelNetwork(cues=1, outputs=1) if learned_prior else None
        self.prior_sigma = Positive(prior_sigma)
        self.colour_scales = FeatureScales([*colour_scales, texture_scale], 4)
        self.neighbours = neighbours
        self.radius = float(radius)
        self.least_sigma = float(least_sigma)
        self.candidates = candidates
        self.by_profit = candidate == "profit"
        self.profits = HarmonicProfits(theta, z)
        self.facilities = FacilityLocation(cost, max_open, temperature, hard)
        self.within = bool(within)
        self.prior_power = Positive(prior_power) if prior_power else None
        self.own_contrast = Positive(own_contrast) if own_contrast else None
        self.smooth_colour = Positive(smooth_colour)
        self.smooth_space = Positive(smooth_space) if smooth_space else None
        self.tone = ToneCurve(sharpness, 0.55)

    def forward(
        self,
        images: Tensor,
        segments: Tensor | None = None,
        prior: Tensor | None = None,
        faces: Tensor | None = None,
    ) -> Tensor:
        """Give the saliency maps (B,1,H,W), from 0 to 1.

        Args:
            images: RGB in [0,1], (B,3,H,W).
            segments: your own regions (B,H,W), as integer labels, in place of the superpixels. The map then
                follows them exactly.
            prior: your own prior (B,1,h,w), of any size. It is stretched to [0,1], and replaces the three
                priors.
            faces: a map (B,1,h,w), of any size, that marks faces.
        """
        return self.explain(images, segments, prior, faces)["map"]

    @torch.jit.export
    def explain(
        self,
        images: Tensor,
        segments: Tensor | None = None,
        prior: Tensor | None = None,
        faces: Tensor | None = None,
    ) -> dict[str, Tensor]:
        working = self.working_copy(images)
        colours = lab(working)
        nodes = self.nodes(colours, images, segments)
        valid = nodes.valid
        grain = texture(sobel_magnitude(colours), nodes)
        colour_gaps = squared_distances(self.colour_scales.scale([nodes.colour, grain]))
        space_gaps = squared_distances(nodes.position)

        node_prior = self._node_prior(working, colours, nodes, space_gaps, prior, faces)
        affinity = knn_affinity(
            colour_gaps, self._nearby(space_gaps, valid), self.neighbours, self.least_sigma
        )
        profits = self.profits(affinity, node_prior, valid)
        found = self.facilities(profits, valid, self._sites(affinity, profits, valid))
        colour_distance = colour_gaps.clamp(min=1e-12).sqrt()
        saliency = self._region_saliency(found.regions, colour_distance, nodes.position, node_prior)
        score = self._node_saliency(found.regions, saliency, colour_distance, valid)
        score = self._smooth(score, colour_gaps, space_gaps, valid)

        region_of_node = torch.where(found.order[:, :1] < 0, -1, found.regions.argmax(-1))
        centres = nodes.position.gather(1, found.order.clamp(min=0).unsqueeze(-1).expand(-1, -1, 2)) + 0.5
        return {
            "labels": nodes.labels,
            "valid": valid,
            "prior": torch.zeros_like(score) if node_prior is None else node_prior,
            "regions": unpool(region_of_node.unsqueeze(-1), nodes.labels).squeeze(1),
            "order": found.order,
            "centres": centres.masked_fill(found.order.unsqueeze(-1) < 0, -1.0),
            "gains": found.gains,
            "region_saliency": saliency,
            "score": score,
            "map": self.paint(self.tone(score, valid), nodes, working, images),
        }

    def _node_prior(
        self,
        working: Tensor,
        colours: Tensor,
        nodes: Nodes,
        space_gaps: Tensor,
        prior: Tensor | None,
        faces: Tensor | None,
    ) -> Tensor | None:
        if prior is not None:
            if faces is not None:
                raise ValueError("expected prior or faces, got both; a prior replaces the face prior too")
            maps = stretch_maps(shrink(prior, "prior", working, self.size))
        elif self.priors is not None:
            maps = self.priors(working, faces)
        else:
            return None
        means = pool(maps, nodes.labels, nodes.valid.size(1))[0].squeeze(-1)
        if self.learned_prior is not None:  # noqa: SIM102
            if prior is None:
                correction = self.learned_prior(colours, nodes, means.unsqueeze(-1)).squeeze(-1)
                means = torch.sigmoid((0.98 * means + 0.01).logit() + correction)
        return gaussian_smooth(means, space_gaps * (0.5 / self.prior_sigma().square()), nodes.valid)

    def _nearby(self, space_gaps: Tensor, valid: Tensor) -> Tensor:
        reach = self.radius * self.radius / valid.sum(-1).view(-1, 1, 1)
        return (space_gaps < reach) & valid.unsqueeze(-1) & valid.unsqueeze(-2)

    def _sites(self, affinity: Tensor, profits: Tensor, valid: Tensor) -> Tensor:
        if self.candidates == 0:
            return valid
        return cluster_representatives(
            affinity, self.candidates, valid, profits.sum(-2) if self.by_profit else None
        )

    def _region_saliency(
        self, regions: Tensor, colour_distance: Tensor, positions: Tensor, prior: Tensor | None
    ) -> Tensor:
        contrast = colour_contrast(regions, colour_distance, self.within)
        saliency = contrast * spatial_compactness(regions, positions)
        if self.prior_power is not None:  # noqa: SIM102 (TorchScript resolves a lone test of a module)
            if prior is not None:
                means = region_means(regions, prior / prior.amax(-1, keepdim=True).clamp(min=1e-6))
                saliency = saliency * (means + 1e-3).pow(self.prior_power())
        return saliency

    def _node_saliency(
        self, regions: Tensor, saliency: Tensor, colour_distance: Tensor, valid: Tensor
    ) -> Tensor:
        score = (regions * saliency.unsqueeze(1)).sum(-1)
        if self.own_contrast is not None:  # an object too small for a region of its own must still stand out
            contrast = (colour_distance * valid.unsqueeze(1)).sum(-1) * valid
            relative = contrast / contrast.amax(-1, keepdim=True).clamp(min=1e-6)
            score = (score + 0.07 * score.amax(-1, keepdim=True)) * (relative + 1e-3).pow(self.own_contrast())
        return score

    def _smooth(self, values: Tensor, colour_gaps: Tensor, space_gaps: Tensor, valid: Tensor) -> Tensor:
        cost = colour_gaps * (0.5 / self.smooth_colour().square())
        if self.smooth_space is not None:
            cost = cost + space_gaps * (0.5 / self.smooth_space().square())
        return gaussian_smooth(values, cost, valid)
