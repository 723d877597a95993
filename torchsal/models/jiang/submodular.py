"""Jiang and Davis's whole method."""

import torch
from torch import Tensor

from torchsal._ops.colour import lab
from torchsal._ops.linalg import decay, matmul, squared_distances
from torchsal._ops.maps import shrink, stretch_maps
from torchsal.functional.jiang.contrast import colour_contrast, region_means, spatial_compactness
from torchsal.functional.jiang.graphs import cluster_representatives, gaussian_smooth, knn_affinity
from torchsal.functional.li.boundaries import sobel_magnitude
from torchsal.functional.superpixels.pooling import pool, unpool
from torchsal.models.jiang.options import SubmodularOptions
from torchsal.models.jiang.priors import HighLevelPrior
from torchsal.models.options import takes
from torchsal.models.parts.appearance import FeatureScales, mean_texture
from torchsal.models.parts.superpixel_detector import Nodes, SuperpixelDetector, weighted_sides
from torchsal.models.parts.superpixel_network import SuperpixelNetwork
from torchsal.models.parts.tone import ToneCurve
from torchsal.models.registry import register
from torchsal.nn import FacilityLocation, HarmonicProfits, Positive


@register("submodular", shipped="tuned")
class Submodular(SuperpixelDetector):
    """``submodular``: regions from facility location on harmonic profits, scored by contrast and spread."""

    @takes(SubmodularOptions)
    def __init__(self, options: SubmodularOptions) -> None:
        if options.candidates and options.grid > 40:  # each merge scans every pair
            raise ValueError(f"expected a grid of at most 40 to cluster into candidates, got {options.grid}")
        super().__init__(options.size, options.grid, options.compactness, options.slic_steps)
        has_priors = options.centre_prior or options.colour_prior or options.face_prior
        self.priors = HighLevelPrior(options) if has_priors else None
        self.learned_prior = SuperpixelNetwork(cues=1, outputs=1) if options.learned_prior else None
        self.prior_sigma = Positive(options.prior_sigma)

        self.colour_scales = FeatureScales([*options.colour_scales, options.texture_scale], 4)
        self.neighbours, self.radius = options.neighbours, float(options.radius)
        self.least_sigma = float(options.least_sigma)

        self.candidates, self.by_profit = options.candidates, options.candidate == "profit"
        self.profits = HarmonicProfits(options.theta, options.z)
        self.facilities = FacilityLocation(options.cost, options.max_open, options.temperature, options.hard)

        self.within = bool(options.within)
        self.prior_power = Positive(options.prior_power) if options.prior_power else None
        self.own_contrast = Positive(options.own_contrast) if options.own_contrast else None
        self.border = Positive(options.border) if options.border else None
        self.smooth_colour = Positive(options.smooth_colour)
        self.smooth_space = Positive(options.smooth_space) if options.smooth_space else None
        self.tone = ToneCurve(options.sharpness, 0.55)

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
        texture = mean_texture(sobel_magnitude(colours), nodes)
        colour_gaps = squared_distances(self.colour_scales.scale([nodes.colour, texture]))
        space_gaps = squared_distances(nodes.position)

        affinity = self._graph(colour_gaps, space_gaps, valid)  # section 3.1
        node_prior = self._node_prior(working, colours, nodes, space_gaps, prior, faces)  # section 3.3.2
        profits = self.profits(affinity, node_prior, valid)  # eq. 5
        sites = self._sites(affinity, profits, valid)  # section 3.2
        found = self.facilities(profits, valid, sites)  # eq. 3, by Algorithm 1
        distance = colour_gaps.clamp(min=1e-12).sqrt()
        saliency = self._region_saliency(found.regions, distance, nodes, node_prior)  # section 3.4
        score = self._node_saliency(found.regions, saliency, distance, nodes)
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

    def _graph(self, colour_gaps: Tensor, space_gaps: Tensor, valid: Tensor) -> Tensor:
        reach = self.radius * self.radius / valid.sum(-1).view(-1, 1, 1)
        nearby = (space_gaps < reach) & valid.unsqueeze(-1) & valid.unsqueeze(-2)
        return knn_affinity(colour_gaps, nearby, self.neighbours, self.least_sigma)

    def _sites(self, affinity: Tensor, profits: Tensor, valid: Tensor) -> Tensor:
        if self.candidates == 0:
            return valid
        return cluster_representatives(
            affinity, self.candidates, valid, profits.sum(-2) if self.by_profit else None
        )

    def _region_saliency(
        self, regions: Tensor, colour_distance: Tensor, nodes: Nodes, prior: Tensor | None
    ) -> Tensor:
        contrast = colour_contrast(regions, colour_distance, self.within)
        saliency = contrast * spatial_compactness(regions, nodes.position)
        if self.prior_power is not None:  # noqa: SIM102 (TorchScript resolves a lone test of a module)
            if prior is not None:
                means = region_means(regions, prior / prior.amax(-1, keepdim=True).clamp(min=1e-6))
                saliency = saliency * (means + 1e-3).pow(self.prior_power())
        if self.border is not None:
            held = region_means(regions, _on_border(nodes))
            saliency = saliency * decay(self.border() * held)
        return saliency

    def _node_saliency(
        self, regions: Tensor, saliency: Tensor, colour_distance: Tensor, nodes: Nodes
    ) -> Tensor:
        score, valid = (regions * saliency.unsqueeze(1)).sum(-1), nodes.valid
        if self.own_contrast is not None:  # an object too small for a region of its own must still stand out
            contrast = (colour_distance * valid.unsqueeze(1)).sum(-1) * valid
            relative = contrast / contrast.amax(-1, keepdim=True).clamp(min=1e-6)
            score = (score + 0.07 * score.amax(-1, keepdim=True)) * (relative + 1e-3).pow(self.own_contrast())
        if self.border is not None:  # the border's length in a colour, beside the width of all that has it
            alike = decay(colour_distance.square() * (0.5 / 0.025**2))
            length, area = matmul(alike, torch.stack([_on_border(nodes), _mass(nodes)], -1)).unbind(-1)
            score = score * decay(0.1 * self.border() * length * (area + 1e-3).rsqrt())
        return score

    def _smooth(self, values: Tensor, colour_gaps: Tensor, space_gaps: Tensor, valid: Tensor) -> Tensor:
        cost = colour_gaps * (0.5 / self.smooth_colour().square())
        if self.smooth_space is not None:
            cost = cost + space_gaps * (0.5 / self.smooth_space().square())
        return gaussian_smooth(values, cost, valid)


def _mass(nodes: Nodes) -> Tensor:
    """Each superpixel's area (B,N), where 1 is that of a 14th of the side squared."""
    return nodes.area * (196 / nodes.labels.size(-1) ** 2)


def _on_border(nodes: Nodes) -> Tensor:
    """The length of the border that each holds (B,N), in 14ths of the side. Objects stand on the bottom."""
    return weighted_sides(nodes.sides, 0.25).sum(1) * (14 / nodes.labels.size(-1))
