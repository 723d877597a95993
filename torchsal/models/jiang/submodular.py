"""Jiang and Davis's whole method."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchsal.functional.colour import lab
from torchsal.functional.contrast import colour_contrast, region_means, spatial_compactness
from torchsal.functional.graphs import cluster_representatives, gaussian_smooth, knn_affinity
from torchsal.functional.linalg import squared_distances
from torchsal.functional.maps import shrink, stretch_maps
from torchsal.functional.pooling import pool, unpool
from torchsal.models.jiang.priors import HighLevelPrior
from torchsal.models.presets import Preset, paper_preset
from torchsal.models.registry import register
from torchsal.models.superpixel_detector import Nodes, SuperpixelDetector
from torchsal.models.superpixel_network import SuperpixelNetwork
from torchsal.models.tone import ToneCurve
from torchsal.nn import FacilityLocation, HarmonicProfits, Positive


@register("submodular", shipped="tuned")
class Submodular(SuperpixelDetector):
    """``submodular``: regions from facility location on harmonic profits, scored by contrast and spread.

    Args:
        preset: ``"paper"`` keeps every printed equation and constant.
        hard: run the exact greedy steps.
        size: the working size.
        grid: superpixels along each side.
        colour_scales: of L, a and b.
        neighbours: k of the kNN graph.
        radius: within which they are sought, in superpixel spacings.
        candidates: so many centres from clustering; 0 lets every superpixel be one.
        theta: the chance of stepping to the prior node.
        z: the weight of each edge to the background node.
        cost: lambda, of opening a facility.
        max_open: K.
        centre_prior: its weight; 0 or False turns it off.
        colour_prior: likewise.
        face_prior: likewise.
        centre_spread: the centre prior's sigma_2, in mean squared distances.
        colour_sigma: the colour prior's sigma_3.
        prior_sigma: of the prior's smoothing, as a share of the side.
        prior_power: of a region's mean prior, as a third factor of its saliency; 0 leaves it out.
        smooth_colour: the final smoothing's sigma in Lab, in hundreds.
        smooth_space: its sigma as a share of the side; 0 smooths by colour alone.
        sharpness: of the final S-curve; 0 leaves the map linear.
        temperature: of the relaxed steps.
        learned_prior: adds a small network to the priors; it needs training.
    """

    @paper_preset(
        size=160,
        grid=20,
        candidates=80,
        cost=5.0,
        theta=0.05,
        z=0.1,
        colour_prior=1.0,
        centre_spread=2.0,
        prior_power=0.0,
        smooth_space=0.0,
        sharpness=0.0,
    )
    def __init__(
        self,
        preset: Preset = "default",
        hard: bool = False,
        *,
        size: int = 112,
        grid: int = 14,
        colour_scales: Sequence[float] = (1.0, 1.0, 1.0),
        neighbours: int = 8,
        radius: float = 2.5,
        candidates: int = 0,
        theta: float = 0.01,
        z: float = 0.03,
        cost: float = 0.5,
        max_open: int = 16,
        centre_prior: float = 1.0,
        colour_prior: float = 0.4,
        face_prior: float = 1.0,
        centre_spread: float = 1.0,
        colour_sigma: float = 0.02,
        prior_sigma: float = 0.05,
        prior_power: float = 1.5,
        smooth_colour: float = 0.06,
        smooth_space: float = 0.2,
        sharpness: float = 14.0,
        temperature: float = 0.08,
        learned_prior: bool = False,
    ) -> None:
        super().__init__(size, grid)
        weights = [float(centre_prior), float(colour_prior), float(face_prior)]
        self.priors = HighLevelPrior(weights, centre_spread, colour_sigma) if any(weights) else None
        self.learned_prior = SuperpixelNetwork(cues=1, outputs=1) if learned_prior else None
        self.prior_sigma = Positive(prior_sigma)
        self.colour_scales = Positive(colour_scales)
        self.neighbours = neighbours
        self.radius = float(radius)
        self.candidates = candidates
        self.profits = HarmonicProfits(theta, z)
        self.facilities = FacilityLocation(cost, max_open, temperature, hard)
        self.prior_power = Positive(prior_power) if prior_power else None
        self.smooth_colour = Positive(smooth_colour)
        self.smooth_space = Positive(smooth_space) if smooth_space else None
        self.tone = ToneCurve(sharpness, 0.4)

    def forward(
        self,
        images: Tensor,
        segments: Tensor | None = None,
        prior: Tensor | None = None,
        faces: Tensor | None = None,
    ) -> Tensor:
        """``prior``, stretched to [0,1], replaces the three priors; ``faces`` marks faces."""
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
        colour = nodes.colour * self.colour_scales()
        colour_gaps = squared_distances(colour)
        space_gaps = squared_distances(nodes.position)

        node_prior = self._node_prior(working, colours, nodes, space_gaps, prior, faces)
        affinity = knn_affinity(colour_gaps, self._nearby(space_gaps, valid), self.neighbours)
        sites = cluster_representatives(affinity, self.candidates, valid) if self.candidates > 0 else valid
        found = self.facilities(self.profits(affinity, node_prior, valid), valid, sites)
        saliency = self._region_saliency(found.regions, colour_gaps, nodes.position, node_prior)
        score = self._smooth((found.regions * saliency.unsqueeze(1)).sum(-1), colour_gaps, space_gaps, valid)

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

    def _region_saliency(
        self, regions: Tensor, colour_gaps: Tensor, positions: Tensor, prior: Tensor | None
    ) -> Tensor:
        contrast = colour_contrast(regions, colour_gaps.clamp(min=1e-12).sqrt())
        saliency = contrast * spatial_compactness(regions, positions)
        if self.prior_power is not None:  # noqa: SIM102 (TorchScript resolves a lone test of a module)
            if prior is not None:
                means = region_means(regions, prior / prior.amax(-1, keepdim=True).clamp(min=1e-6))
                saliency = saliency * (means + 1e-3).pow(self.prior_power())
        return saliency

    def _smooth(self, values: Tensor, colour_gaps: Tensor, space_gaps: Tensor, valid: Tensor) -> Tensor:
        cost = colour_gaps * (0.5 / self.smooth_colour().square())
        if self.smooth_space is not None:
            cost = cost + space_gaps * (0.5 / self.smooth_space().square())
        return gaussian_smooth(values, cost, valid)
