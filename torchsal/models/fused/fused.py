"""A small trained detector built from all of both papers' layers."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from torchsal._ops.colour import opponent_colours
from torchsal._ops.maps import contrast_gate
from torchsal._ops.resampling import enlarge, resize, sample
from torchsal.functional.superpixels.pooling import unpool
from torchsal.models.fused.cues import CUES, WIDTH, Evidence
from torchsal.models.fused.encoder import Encoder
from torchsal.models.fused.learned_graph import LearnedGraph, superpixel_side
from torchsal.models.fused.levels import levelled
from torchsal.models.limits import Grid, Size
from torchsal.models.parts.superpixel_detector import Nodes, SuperpixelDetector
from torchsal.models.parts.superpixel_network import SuperpixelNetwork
from torchsal.models.registry import register
from torchsal.nn import HarmonicSolve
from torchsal.nn.dense import Dense


class Describe(nn.Module):
    """Turn the encoder's maps into ``Evidence``: the superpixels' states, and a learned graph over them."""

    def __init__(self) -> None:
        super().__init__()
        self.context = SuperpixelNetwork(16 + 24 + 1, WIDTH, WIDTH, scale=1.0)
        self.graph = LearnedGraph(WIDTH)

    def forward(
        self, texture: Tensor, features: Tensor, logits: Tensor, colours: Tensor, nodes: Nodes
    ) -> Evidence:
        at = 2 * nodes.position.flip(-1).unsqueeze(1)
        sampled = [sample(maps, at).squeeze(2).mT for maps in [texture, torch.cat([features, logits], 1)]]
        hidden = self.context(colours, nodes, torch.cat(sampled, -1) / 2)

        embedding, distance, affinity, contacts = self.graph(nodes, hidden)
        border = nodes.sides.sum(1) / superpixel_side(nodes).squeeze(-1)
        belief = sampled[1][..., -1].sigmoid()
        return Evidence(
            hidden, belief, embedding, distance, affinity, contacts, border, nodes.position, nodes.valid
        )


class Decide(nn.Module):
    """Join the cues into each superpixel's logit and confidence, and solve for the harmonic logits (B,N)."""

    def __init__(self, layers: Sequence[str], hard: bool) -> None:
        super().__init__()
        self.cues = nn.ModuleDict({name: CUES[name](hard) for name in layers})
        self.mix = nn.Sequential(Dense(WIDTH, WIDTH), nn.ReLU())
        self.vote = Dense(WIDTH, 2)
        self.solve = HarmonicSolve() if "harmonic" in layers else None

    def forward(self, evidence: Evidence) -> Tensor:
        hidden = evidence.hidden
        for cue in self.cues.values():
            hidden = hidden + cue(evidence)
        votes = self.vote(hidden + self.mix(hidden))
        logits = 4 * (votes[..., :1] + 2 * evidence.belief.unsqueeze(-1) - 1)
        if self.solve is not None:
            confidence = 0.3 * softplus(votes[..., 1]) + 1e-3
            logits = self.solve(evidence.affinity, logits, confidence, evidence.valid)
        return logits.squeeze(-1)


@register("fused", shipped="trained")
class Fused(SuperpixelDetector):
    """``fused``: a small encoder's guess, refined on superpixels by the papers' layers, over several views.

    Args:
        size: the side of the square to which the image is shrunk.
        views: the passes over the image, whose maps are averaged. Each is a pair: the superpixels along a
            side, and the side of the encoder's input. Every other view is mirrored, and training uses the
            first alone.
        layers: any of svm, hypergraph, facility and harmonic. With none, the map is the encoder's own.
        hard: run the layers' exact discrete steps.
        level: first stretch the brightness to the full range, so that poor light does not matter.
        precision: ``"bfloat16"`` runs the network in that.
    """

    map_kind = "coarse"

    def __init__(
        self,
        size: int = 112,
        views: Sequence[tuple[Grid, Size]] = ((14, 64), (11, 80)),
        layers: Sequence[Literal["svm", "hypergraph", "facility", "harmonic"]] = (
            "svm",
            "hypergraph",
            "facility",
            "harmonic",
        ),
        hard: bool = False,
        level: bool = True,
        precision: Literal["float32", "bfloat16"] = "float32",
    ) -> None:
        if not views or not set(layers) <= set(CUES):
            raise ValueError(f"expected a view, and layers among {', '.join(CUES)}, got {views} and {layers}")
        super().__init__(size, views[0][0], compactness=0.15, steps=2, precision=precision)
        self.views = [(grid, encoder_size) for grid, encoder_size in views]
        self.level = level
        self.encoder = Encoder()
        self.describe = Describe() if layers else None
        self.decide = Decide(layers, hard) if layers else None

    @torch.jit.export
    def explain(self, images: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        working = self.working_copy(images)
        lit = self._lit(working)
        views = [self._view(lit, index) for index in range(len(self.views))]
        coarse, score = torch.stack([view[0] for view in views]), torch.stack([view[1] for view in views])
        # The encoder normalises its features, so it would find an object in a blank wall's noise.
        saliency = score.sigmoid().mean(0) * contrast_gate(resize(working, 28, 28), 4.0, 16.0)
        if segments is None:
            maps = self.finish(saliency, working, images)
        else:
            nodes = self.nodes(saliency, images, segments)
            maps = self.paint(nodes.colour.squeeze(-1), nodes, working, images)
        return {"coarse": coarse.sigmoid().mean(0), "score": score.mean(0), "map": maps}

    def training_maps(self, images: Tensor) -> Tensor:
        """The first view's map, then its encoder's own, so that the encoder's belief stays a belief."""
        coarse, score = self._view(self._lit(self.working_copy(images)), 0)
        return (score if self.decide is None else torch.cat([score, coarse], 1)).sigmoid()

    def _lit(self, working: Tensor) -> Tensor:
        return levelled(working) if self.level else working

    def _encode(self, small: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if torch.jit.is_scripting():
            return self.encoder(small)
        else:
            with self.in_precision(small):
                found = self.encoder(small)
            return tuple(maps.to(small.dtype) for maps in found) if self.autocasts else found

    def _view(self, working: Tensor, index: int) -> tuple[Tensor, Tensor]:
        """The logits (B,1,size,size) of the encoder, and of the layers on top of it."""
        grid, encoder_size = self.views[index]
        mirror = index % 2 == 1
        working = working.flip(-1) if mirror else working
        texture, features, logits = self._encode(resize(working, encoder_size, encoder_size))
        coarse = enlarge(logits, self.size, self.size)
        score = coarse
        if self.describe is not None and self.decide is not None:
            colours = opponent_colours(working)
            nodes = self.nodes(colours, working, None, grid)
            evidence = self.describe(texture, features, logits, colours, nodes)
            score = unpool(self.decide(evidence).unsqueeze(-1), nodes.labels)
        return (coarse.flip(-1), score.flip(-1)) if mirror else (coarse, score)
