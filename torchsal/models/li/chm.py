"""Li's whole method: contextual hypergraph modelling."""

import torch
from torch import Tensor

from torchsal._ops.colour import lab
from torchsal._ops.maps import stretch
from torchsal.functional.li.boundaries import sobel_magnitude
from torchsal.functional.superpixels.pooling import pool
from torchsal.models.li.hypergraph import HypergraphCue
from torchsal.models.li.options import CHMOptions
from torchsal.models.li.propagation import Layout, Propagation, layout_of
from torchsal.models.li.svm import BorderCue, CentreSurround
from torchsal.models.options import takes
from torchsal.models.parts.appearance import mean_texture
from torchsal.models.parts.superpixel_detector import Nodes, SuperpixelDetector
from torchsal.models.parts.superpixel_network import SuperpixelNetwork
from torchsal.models.parts.tone import ToneCurve
from torchsal.models.registry import register
from torchsal.nn import Positive


@register("chm", shipped="tuned")
class CHM(SuperpixelDetector):
    """``chm``: the SVM map and the hypergraph map, fused and then propagated over the superpixels."""

    @takes(CHMOptions)
    def __init__(self, options: CHMOptions) -> None:
        super().__init__(options.size, options.grid, options.compactness, options.slic_steps)
        self.windows = CentreSurround(options)
        self.border = BorderCue(options) if options.border_svm else None
        self.hypergraph = HypergraphCue(options)
        self.hypergraph_weight = Positive(options.hypergraph_weight)
        self.by_size = bool(options.by_size)
        self.learned_prior = SuperpixelNetwork(cues=2, outputs=2) if options.learned_prior else None
        self.propagate = Propagation(options)
        self.tone = ToneCurve(options.sharpness, 0.5)

    @torch.jit.export
    def explain(self, images: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        working = self.working_copy(images)
        colours = lab(working)
        nodes = self.nodes(colours, images, segments)
        gradient = sobel_magnitude(colours)
        texture = mean_texture(gradient, nodes)

        vertices, incidence, contacts = self.hypergraph(working, colours, gradient, texture, nodes)  # eq. 4-9
        hypergraph = stretch(vertices, nodes.valid)
        layout = layout_of(nodes, contacts, self.hypergraph.bottom_weight, self.by_size)
        svm = self._svm_map(working, texture, nodes, layout)  # eq. 1-3
        fused, trust = self._fuse(svm, hypergraph, colours, nodes)
        score = self.propagate(fused, trust, texture, nodes, layout)  # section 4.1
        return {
            "labels": nodes.labels,
            "valid": nodes.valid,
            "incidence": incidence,
            "svm": svm,
            "hypergraph": hypergraph,
            "fused": fused,
            "score": score,
            "map": self.paint(self.tone(score, nodes.valid), nodes, working, images),
        }

    def _svm_map(self, working: Tensor, texture: Tensor, nodes: Nodes, layout: Layout) -> Tensor:
        local = pool(self.windows(working), nodes.labels, nodes.valid.size(1))[0].squeeze(-1)
        svm = stretch(local, nodes.valid)
        if self.border is not None:
            svm = stretch(svm + self.border(nodes, texture, layout), nodes.valid)
        return svm

    def _fuse(self, svm: Tensor, hypergraph: Tensor, colours: Tensor, nodes: Nodes) -> tuple[Tensor, Tensor]:
        """The weighted sum of the two maps, and the log of how far to trust it."""
        fused = stretch(svm + self.hypergraph_weight() * hypergraph, nodes.valid)
        if self.learned_prior is not None:
            correction = self.learned_prior(colours, nodes, torch.stack([svm, hypergraph], -1))
            return fused + correction[..., 0], correction[..., 1]
        return fused, torch.zeros_like(fused)
