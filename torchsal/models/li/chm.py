"""Li's whole method: contextual hypergraph modelling."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from torchsal.functional.colour import lab
from torchsal.functional.linalg import decay, distances
from torchsal.functional.maps import stretch
from torchsal.functional.pooling import pool
from torchsal.models.li.hypergraph import PAPER_HYPERGRAPH, HypergraphCue
from torchsal.models.li.svm import BorderContrast, CentreSurround
from torchsal.models.presets import Preset, paper_preset
from torchsal.models.registry import register
from torchsal.models.superpixel_detector import Nodes, SuperpixelDetector
from torchsal.models.superpixel_network import SuperpixelNetwork
from torchsal.models.tone import ToneCurve
from torchsal.nn import HarmonicSolve, HyperedgeSaliency, HypergraphIncidence, Positive


class Propagation(nn.Module):
    """Manifold propagation: the harmonic function nearest to a map (B,N), over touching superpixels."""

    def __init__(
        self, sigma: float, link_floor: float, fidelity: float, border_seeds: float, border_links: float
    ) -> None:
        super().__init__()
        self.sigma = Positive([sigma] * 3)
        self.link_floor = Positive(link_floor)
        self.fidelity = Positive(fidelity)
        self.border_seeds = Positive([border_seeds] * 4) if border_seeds else None
        self.border_links = float(border_links)
        self.solve = HarmonicSolve()

    def forward(self, values: Tensor, nodes: Nodes, contacts: Tensor, trust: Tensor) -> Tensor:
        """``trust`` (B,N) is the log of a factor on each node's fidelity to its value."""
        on_side = nodes.sides.clamp(max=1)
        on_border = on_side.amax(1, keepdim=True)
        links = torch.maximum(contacts.clamp(max=1), self.border_links * on_border * on_border.mT)
        colour = nodes.colour / self.sigma()
        affinity = links * (decay(distances(colour)) + self.link_floor())
        fidelity = self.fidelity() * trust.clamp(-8.0, 8.0).exp()
        confidence = fidelity
        if self.border_seeds is not None:  # a second opinion, that the border is 0
            confidence = confidence + (on_side * self.border_seeds().unsqueeze(-1)).amax(1)
        targets = (values * fidelity / confidence).unsqueeze(-1)
        return self.solve(affinity, targets, confidence, nodes.valid).squeeze(-1)


class BorderCue(nn.Module):
    """The global LS-SVM's map (B,N), with superpixels as its samples."""

    def __init__(self, scales: Sequence[float], weight: float) -> None:
        super().__init__()
        self.feature_scales = Positive(scales)
        self.contrast = BorderContrast(c=40.0, kernel="rbf", gamma=0.16, inner_weight=0.13)
        self.weight = Positive(weight)

    def forward(self, nodes: Nodes) -> Tensor:
        features = torch.cat([nodes.colour, nodes.position], -1) * self.feature_scales()
        distance = self.contrast(features, nodes.sides.sum(1) > 0, nodes.valid)
        return self.weight() * stretch(distance, nodes.valid)


@register("chm", shipped="tuned")
class CHM(SuperpixelDetector):
    """``chm``: the SVM map and the hypergraph map, fused and then propagated over the superpixels.

    The options from ``size`` to ``temperature`` are those of ``Hypergraph``, and those from ``window_scales``
    to ``sign_temperature`` those of ``LocalSVM``.

    Args:
        preset: ``"paper"`` keeps every printed equation and constant.
        hard: run the exact discrete steps.
        border_svm: the global LS-SVM's weight in the SVM map, beside 1 for centre-surround; 0 leaves it out.
        border_scales: of its features L, a, b, y and x.
        hypergraph_weight: beside 1 for the SVM map.
        sigma: the Lab distance, in hundreds, over which a link of the propagation falls by e.
        link_floor: what a link weighs at least.
        fidelity: of the propagation to the fused map.
        border_seeds: how hard it pulls the border to 0; 0 seeds nothing.
        border_links: the weight of links among all border superpixels; 0 links nothing.
        sharpness: of the final S-curve; 0 leaves the map linear.
        learned_prior: a small network corrects the fused map and its trust; it needs training.
    """

    @paper_preset(
        **PAPER_HYPERGRAPH,
        window_scales=(16, 24, 32),
        stride=2,
        reach=3,
        window_c=0.03,
        border_svm=0.0,
        hypergraph_weight=1.0,
        fidelity=0.1,
        border_seeds=0.0,
        border_links=0.0,
        sharpness=0.0,
    )
    def __init__(
        self,
        preset: Preset = "default",
        hard: bool = False,
        *,
        size: int = 112,
        grid: int = 14,
        feature_scales: Sequence[float] = (0.3, 1.4, 1.0, 0.1, 0.2, 0.7, 0.5, 0.1),
        position_scale: float = 1.2,
        bandwidths: Sequence[float] = (0.08, 0.12, 0.17, 0.25),
        omega_e: Sequence[float] = (1.0, 1.2, 1.4, 1.6),
        shift_steps: int = 4,
        queries: int = 40,
        border_weight: float = 20.0,
        weak_edge: float = 0.4,
        per_length: bool = True,
        rectify: bool = True,
        temperature: float = 0.1,
        window_scales: Sequence[int] = (16, 24),
        stride: Literal[2, 4, 6, 8] = 4,
        reach: Literal[1, 2, 3] = 2,
        window_c: float = 0.1,
        sign_temperature: float = 0.1,
        border_svm: float = 12.0,
        border_scales: Sequence[float] = (0.35, 4.0, 3.0, 0.1, 0.1),
        hypergraph_weight: float = 0.3,
        sigma: float = 0.04,
        link_floor: float = 0.005,
        fidelity: float = 0.01,
        border_seeds: float = 0.2,
        border_links: float = 4.0,
        sharpness: float = 10.0,
        learned_prior: bool = False,
    ) -> None:
        super().__init__(size, grid)
        self.windows = CentreSurround(window_scales, stride, reach, window_c, 0 if hard else sign_temperature)
        self.border = BorderCue(border_scales, border_svm) if border_svm else None
        self.hypergraph = HypergraphCue(
            HypergraphIncidence(bandwidths, shift_steps, queries, temperature, hard),
            HyperedgeSaliency(omega_e, border_weight, rectify),
            feature_scales,
            position_scale,
            weak_edge,
            per_length,
        )
        self.hypergraph_weight = Positive(hypergraph_weight)
        self.learned_prior = SuperpixelNetwork(cues=2, outputs=2) if learned_prior else None
        self.propagate = Propagation(sigma, link_floor, fidelity, border_seeds, border_links)
        self.tone = ToneCurve(sharpness)

    def forward(self, images: Tensor, segments: Tensor | None = None) -> Tensor:
        return self.explain(images, segments)["map"]

    @torch.jit.export
    def explain(self, images: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        working = self.working_copy(images)
        colours = lab(working)
        nodes = self.nodes(colours, images, segments)
        valid = nodes.valid

        svm = stretch(pool(self.windows(working), nodes.labels, valid.size(1))[0].squeeze(-1), valid)
        if self.border is not None:
            svm = stretch(svm + self.border(nodes), valid)
        vertices, incidence, contacts = self.hypergraph(working, colours, nodes)
        hypergraph = stretch(vertices, valid)
        fused = stretch(svm + self.hypergraph_weight() * hypergraph, valid)
        trust = torch.zeros_like(fused)
        if self.learned_prior is not None:
            correction = self.learned_prior(colours, nodes, torch.stack([svm, hypergraph], -1))
            fused, trust = fused + correction[..., 0], correction[..., 1]
        score = self.propagate(fused, nodes, contacts, trust)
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
