"""The quickest trained detector: Li's border LS-SVM and Jiang's harmonic solve around a small network."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import softplus

from torchsal._ops.colour import opponent_colours
from torchsal.models.fused.learned_graph import LearnedGraph
from torchsal.models.fused.levels import levelled
from torchsal.models.parts.superpixel_detector import Nodes, SuperpixelDetector
from torchsal.models.parts.superpixel_network import SuperpixelNetwork
from torchsal.models.registry import register
from torchsal.nn import LSSVM, HarmonicSolve, Positive


@register("fused-fast", shipped="trained")
class FusedFast(SuperpixelDetector):
    """``fused-fast``: an LS-SVM and a harmonic solve on superpixels, around a very small network.

    Args:
        size: the side of the square to which the image is shrunk.
        grid: the number of superpixels along each side.
        hard: changes nothing, as there is no discrete step.
        level: first stretch the brightness to the full range, so that poor light does not matter.
        precision: ``"bfloat16"`` runs the network in that.
    """

    map_kind = "coarse"

    def __init__(
        self,
        size: int = 80,
        grid: int = 10,
        hard: bool = False,
        level: bool = True,
        precision: Literal["float32", "bfloat16"] = "float32",
    ) -> None:
        super().__init__(size, grid, compactness=0.15, steps=1, precision=precision)
        self.level = level
        self.colour_scales = Positive([0.4, 4.0, 2.5])
        self.sample_weights = Positive([0.003, 0.03])  # of every superpixel, and what the border adds
        self.svm = LSSVM(c=100.0, kernel="rbf", gamma=0.15)
        self.context = SuperpixelNetwork(cues=1, outputs=16, width=64, scale=1.0)
        self.links = LearnedGraph(16)
        self.solve = HarmonicSolve()

    @torch.jit.export
    def explain(self, images: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        working = self.working_copy(images)
        colours = opponent_colours(levelled(working) if self.level else working)
        nodes = self.nodes(colours, images, segments)

        border = nodes.sides.amax(1).clamp(max=1)
        everywhere, on_border = self.sample_weights().unbind()
        weights = (everywhere + on_border * border) * nodes.valid
        svm = self.svm(nodes.colour * self.colour_scales(), 1 - 2 * border, weights)
        hidden = self._describe(colours, nodes, svm.unsqueeze(-1) + 1)
        affinity = self.links(nodes, hidden)[2]
        confidence = 0.3 * softplus(hidden[..., 1]) + 1e-3
        score = self.solve(affinity, 6 * hidden[..., :1], confidence, nodes.valid).squeeze(-1)
        return {
            "labels": nodes.labels,
            "valid": nodes.valid,
            "svm": svm,
            "affinity": affinity,
            "score": score,
            "map": self.paint(score.sigmoid(), nodes, working, images),
        }

    def _describe(self, colours: Tensor, nodes: Nodes, cues: Tensor) -> Tensor:
        if torch.jit.is_scripting():
            return self.context(colours, nodes, cues)
        else:
            with self.in_precision(colours):
                return self.context(colours, nodes, cues).to(colours.dtype)
