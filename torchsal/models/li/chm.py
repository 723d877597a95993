"""Li's whole method: contextual hypergraph modelling."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor, nn

from torchsal.functional.colour import lab
from torchsal.functional.linalg import decay, distances
from torchsal.functional.maps import stretch
from torchsal.functional.pooling import pool
from torchsal.models.li.hypergraph import PAPER_HYPERGRAPH, HypergraphCue, HypergraphSettings
from torchsal.models.li.svm import PAPER_WINDOWS, BorderContrast, CentreSurround, WindowSettings
from torchsal.models.registry import register
from torchsal.models.settings import choose_settings
from torchsal.models.superpixel_detector import Nodes, SuperpixelDetector
from torchsal.models.superpixel_network import SuperpixelNetwork
from torchsal.models.tone import ToneCurve
from torchsal.nn import HarmonicSolve, Positive


@dataclass(frozen=True)
class ChmSettings(HypergraphSettings, WindowSettings):
    """Constants of ``chm``, beside those of its two maps."""

    position_scale: float = 1.2
    feature_scales: Sequence[float] = (0.3, 1.4, 1.0, 0.1, 0.2, 0.7, 0.5, 0.1)
    bandwidths: Sequence[float] = (0.08, 0.12, 0.17, 0.25)
    window_scales: Sequence[int] = (16, 24)
    reach: int = 2
    window_c: float = 0.1
    border_svm: float = 12.0  # the global LS-SVM's weight in the SVM map, beside 1 for centre-surround
    border_scales: Sequence[float] = (0.35, 4.0, 3.0, 0.1, 0.1)  # of L, a, b, y and x
    hypergraph_weight: float = 0.3  # beside 1 for the SVM map
    sigma: float = 0.04
    link_floor: float = 0.005
    fidelity: float = 0.01
    border_seeds: float = 0.2  # 0 seeds nothing
    border_links: float = 4.0  # 0 links nothing
    sharpness: float = 10.0  # 0 leaves the map linear
    learned_prior: bool = False  # a small network corrects the fused map and its trust; it needs training


PAPER_CHM = ChmSettings(
    **asdict(PAPER_HYPERGRAPH),
    **asdict(PAPER_WINDOWS),
    border_svm=0.0,
    hypergraph_weight=1.0,
    fidelity=0.1,
    border_seeds=0.0,
    border_links=0.0,
    sharpness=0.0,
)


class Propagation(nn.Module):
    """Manifold propagation: the harmonic function nearest to a map (B,N), over touching superpixels."""

    def __init__(self, settings: ChmSettings) -> None:
        super().__init__()
        self.sigma = Positive([settings.sigma] * 3)
        self.link_floor = Positive(settings.link_floor)
        self.fidelity = Positive(settings.fidelity)
        self.border_seeds = Positive([settings.border_seeds] * 4) if settings.border_seeds else None
        self.border_links = float(settings.border_links)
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

    def __init__(self, settings: ChmSettings) -> None:
        super().__init__()
        self.feature_scales = Positive(settings.border_scales)
        self.contrast = BorderContrast(c=40.0, kernel="rbf", gamma=0.16, inner_weight=0.13)
        self.weight = Positive(settings.border_svm)

    def forward(self, nodes: Nodes) -> Tensor:
        features = torch.cat([nodes.colour, nodes.position], -1) * self.feature_scales()
        distance = self.contrast(features, nodes.sides.sum(1) > 0, nodes.valid)
        return self.weight() * stretch(distance, nodes.valid)


@register("chm", shipped="tuned")
class CHM(SuperpixelDetector):
    """``chm``: the SVM map and the hypergraph map, fused and then propagated over the superpixels."""

    def __init__(self, preset: str = "default", hard: bool = False, **options: Any) -> None:
        settings = choose_settings(preset, ChmSettings(), PAPER_CHM, options)
        super().__init__(settings.size, settings.grid)
        self.windows = CentreSurround(settings, hard)
        self.border = BorderCue(settings) if settings.border_svm else None
        self.hypergraph = HypergraphCue(settings, hard)
        self.hypergraph_weight = Positive(settings.hypergraph_weight)
        self.learned_prior = SuperpixelNetwork(cues=2, outputs=2) if settings.learned_prior else None
        self.propagate = Propagation(settings)
        self.tone = ToneCurve(settings.sharpness)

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
