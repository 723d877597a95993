"""Li's whole method: contextual hypergraph modelling."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from torchsal._ops.colour import lab
from torchsal._ops.maps import stretch
from torchsal.functional.li.boundaries import sobel_magnitude
from torchsal.functional.superpixels.pooling import pool
from torchsal.models.li.hypergraph import PAPER_HYPERGRAPH, HypergraphCue, one_a_scale
from torchsal.models.li.propagation import Layout, Propagation, layout_of
from torchsal.models.li.svm import BorderContrast, CentreSurround
from torchsal.models.parts.appearance import FeatureScales, texture
from torchsal.models.parts.superpixel_detector import Nodes, SuperpixelDetector
from torchsal.models.parts.superpixel_network import SuperpixelNetwork
from torchsal.models.parts.tone import ToneCurve
from torchsal.models.presets import Preset, paper_preset
from torchsal.models.registry import register
from torchsal.nn import HyperedgeSaliency, HypergraphIncidence, Positive


class BorderCue(nn.Module):
    """The global LS-SVM's map (B,N), with superpixels as its samples."""

    def __init__(self, scales: Sequence[float], weight: float, novelty: float) -> None:
        super().__init__()
        self.feature_scales = FeatureScales(scales, 6)
        self.contrast = BorderContrast(130.0, "rbf", gamma=0.16, inner_weight=0.0015, novelty=novelty)
        self.weight = Positive(weight)

    def forward(self, nodes: Nodes, grain: Tensor, layout: Layout) -> Tensor:
        features = self.feature_scales.scale([nodes.colour, nodes.position, grain])
        border = layout.sides.amax(1)
        distance = self.contrast(features, border, (1 - border) * layout.mass * nodes.valid)
        return self.weight() * stretch(distance, nodes.valid)


@register("chm", shipped="tuned")
class CHM(SuperpixelDetector):
    """``chm``: the SVM map and the hypergraph map, fused and then propagated over the superpixels.

    Args:
        preset: ``"paper"`` keeps every printed equation and constant.
        hard: run the exact discrete steps.
        size: the side of the square to which the image is shrunk.
        grid: the number of superpixels along each side.
        compactness: the Lab distance, in hundreds, that counts as much as one cell of the grid; a higher one
            gives squarer superpixels.
        slic_steps: how often the superpixels' centres move.
        feature_scales: the factors on l, a, b and hue, and then on their square roots, before clustering.
        position_scale: the factor on y and x beside them; 0 leaves them out.
        texture_scale: the factor on the log of the mean Sobel gradient; 0 leaves it out.
        stretch_colours: first scale each colour feature to [0,1] over the photo's superpixels.
        hue_margin: hue fades to 0 so near to grey and to pure red, where it would jump.
        bandwidths: the radius gamma of mean shift at each scale.
        omega_e: each scale's weight. If this list or ``bandwidths`` is shorter, it is interpolated.
        shift_steps: how many steps of mean shift to take.
        queries: so many superpixels are shifted, and each mode is a hyperedge. With 0, every superpixel has a
            hyperedge of its own, and they overlap.
        band: what counts as a hyperedge's outline: eq. 9's binary ``"mask"``, or the ``"contacts"`` between
            superpixels that it cuts.
        weak_edge: what a pixel of the outline counts for when it is no strong edge.
        border_weight: the weight of the penalty rho for holding the image's border.
        bottom_weight: how much the bottom side counts as border, beside 1 for the other three.
        per_length: divide a hyperedge's score by the length of its outline.
        rectify: clamp a hyperedge's score at 0.
        temperature: how soft the relaxed steps are; 0 is exact.
        window_scales: the image's side at each scale of the centre-surround SVM.
        stride: the distance in pixels between its patches.
        reach: the surround is the patches up to so many strides away.
        window_c: the C of eq. 1; a larger one fits the labels more closely.
        sign_temperature: the width of the relaxed sign in eq. 3.
        border_svm: the global LS-SVM's weight in the SVM map, beside 1 for centre-surround; 0 leaves it out.
        border_scales: the factors on the global LS-SVM's features L, a, b, y, x and texture; 0 leaves one
            out.
        novelty: how far it favours what is unlike the rest of the photo, however small.
        hypergraph_weight: the hypergraph map's weight, beside 1 for the SVM map.
        by_size: superpixels count by their area, and contacts by their length.
        sigma: the distance in L, a, b (in hundreds) and texture over which a link of the propagation falls by
            e. One number stands for L, a and b.
        link_floor: what a link between touching superpixels weighs at least.
        border_links: the weight of links among all border superpixels; 0 links nothing.
        far_links: the weight of links among all superpixels that are alike; 0 links nothing.
        fidelity: how firmly the propagation holds to the fused map.
        border_seeds: how hard it pulls the border to 0; 0 seeds nothing.
        requery: propagate again, from the superpixels that came out above the mean.
        sharpness: the steepness of the final S-curve; 0 leaves the map linear.
        learned_prior: a small network corrects the fused map and its trust; it needs training.
    """

    @paper_preset(
        **PAPER_HYPERGRAPH,
        window_scales=(12, 16, 24),
        stride=2,
        reach=3,
        window_c=0.3,
        border_svm=0.0,
        hypergraph_weight=0.55,
        sigma=(0.043, 0.03, 0.03),
        link_floor=0.003,
        border_links=50.0,
        far_links=0.0,
        fidelity=1e-4,
        requery=True,
        sharpness=0.0,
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
        feature_scales: Sequence[float] = (0.17, 1.2, 0.8, 0.06, 0.11, 0.5, 0.28, 0.06),
        position_scale: float = 0.9,
        texture_scale: float = 0.055,
        stretch_colours: bool = False,
        hue_margin: float = 0.02,
        bandwidths: Sequence[float] = (0.063, 0.133),
        omega_e: Sequence[float] = (1.0, 2.5),
        shift_steps: int = 1,
        queries: int = 0,
        band: Literal["mask", "contacts"] = "contacts",
        weak_edge: float = 0.55,
        border_weight: float = 875.0,
        bottom_weight: float = 0.12,
        per_length: bool = False,
        rectify: bool = True,
        temperature: float = 0.1,
        window_scales: Sequence[int] = (32,),
        stride: Literal[2, 4, 6, 8] = 4,
        reach: Literal[1, 2, 3] = 1,
        window_c: float = 0.1,
        sign_temperature: float = 0.1,
        border_svm: float = 20.0,
        border_scales: Sequence[float] = (1.1, 3.1, 2.8, 0.0, 0.0, 0.2),
        novelty: float = 0.05,
        hypergraph_weight: float = 1.1,
        by_size: bool = True,
        sigma: float | Sequence[float] = (0.06, 0.025, 0.04, 0.4),
        link_floor: float = 0.008,
        border_links: float = 10.0,
        far_links: float = 0.0016,
        fidelity: float = 0.00035,
        border_seeds: float = 0.0,
        requery: bool = False,
        sharpness: float = 14.0,
        learned_prior: bool = False,
    ) -> None:
        super().__init__(size, grid, compactness, slic_steps)
        self.windows = CentreSurround(window_scales, stride, reach, window_c, 0 if hard else sign_temperature)
        self.border = BorderCue(border_scales, border_svm, novelty) if border_svm else None
        bandwidths, omega_e = one_a_scale(bandwidths, omega_e)
        self.hypergraph = HypergraphCue(
            FeatureScales([*feature_scales, position_scale, position_scale, texture_scale], 11),
            HypergraphIncidence(bandwidths, shift_steps, queries, temperature, hard),
            HyperedgeSaliency(omega_e, border_weight, rectify, average=queries == 0),
            stretch_colours,
            hue_margin,
            band,
            weak_edge,
            bottom_weight,
            per_length,
        )
        self.hypergraph_weight = Positive(hypergraph_weight)
        self.by_size = bool(by_size)
        self.learned_prior = SuperpixelNetwork(cues=2, outputs=2) if learned_prior else None
        self.propagate = Propagation(
            sigma, link_floor, border_links, far_links, fidelity, border_seeds, requery
        )
        self.tone = ToneCurve(sharpness, 0.5)

    def forward(self, images: Tensor, segments: Tensor | None = None) -> Tensor:
        """Give the saliency maps (B,1,H,W), from 0 to 1.

        Args:
            images: RGB in [0,1], (B,3,H,W).
            segments: your own regions (B,H,W), as integer labels, in place of the superpixels. The map then
                follows them exactly.
        """
        return self.explain(images, segments)["map"]

    @torch.jit.export
    def explain(self, images: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        working = self.working_copy(images)
        colours = lab(working)
        nodes = self.nodes(colours, images, segments)
        valid, gradient = nodes.valid, sobel_magnitude(colours)
        grain = texture(gradient, nodes)

        vertices, incidence, contacts = self.hypergraph(working, colours, gradient, grain, nodes)
        hypergraph = stretch(vertices, valid)
        layout = layout_of(nodes, contacts, self.hypergraph.side_weights.to(colours.dtype), self.by_size)
        svm = stretch(pool(self.windows(working), nodes.labels, valid.size(1))[0].squeeze(-1), valid)
        if self.border is not None:
            svm = stretch(svm + self.border(nodes, grain, layout), valid)
        fused = stretch(svm + self.hypergraph_weight() * hypergraph, valid)
        trust = torch.zeros_like(fused)
        if self.learned_prior is not None:
            correction = self.learned_prior(colours, nodes, torch.stack([svm, hypergraph], -1))
            fused, trust = fused + correction[..., 0], correction[..., 1]
        score = self.propagate(fused, trust, grain, nodes, layout)
        return {
            "labels": nodes.labels,
            "valid": valid,
            "incidence": incidence,
            "svm": svm,
            "hypergraph": hypergraph,
            "fused": fused,
            "score": score,
            "map": self.paint(self.tone(score, valid), nodes, working, images),
        }
