"""What each of the papers' layers tells a fused model about its superpixels.

Every cue maps the same ``Evidence`` to a few numbers a superpixel, and adds them to its hidden state.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from torchsal._ops.linalg import matmul
from torchsal._ops.maps import stretch
from torchsal.functional.jiang.contrast import colour_contrast, region_means, spatial_compactness
from torchsal.nn import (
    LSSVM,
    FacilityLocation,
    HarmonicProfits,
    HarmonicSolve,
    HyperedgeSaliency,
    HypergraphIncidence,
    Positive,
)
from torchsal.nn.dense import Dense

WIDTH = 32  # of the hidden state


class Evidence(NamedTuple):
    """What is known about N superpixels before the cues."""

    hidden: Tensor  # (B,N,WIDTH)
    belief: Tensor  # (B,N), the encoder's saliency
    embedding: Tensor  # (B,N,8), scaled colour and learned features
    distance: Tensor  # (B,N,N), between embeddings
    affinity: Tensor  # (B,N,N)
    contacts: Tensor  # (B,N,N), the length of each shared boundary, in sides of a superpixel
    border: Tensor  # (B,N), the length on the image's border, likewise
    position: Tensor  # (B,N,2)
    valid: Tensor  # (B,N) bool


class SvmCue(nn.Module):
    """An LS-SVM fitted to this image, with the encoder's belief as labels and learned sample weights."""

    def __init__(self, hard: bool) -> None:
        super().__init__()
        self.weigh = Dense(WIDTH, 1)
        self.svm = LSSVM(c=1.0, kernel="rbf", gamma=3.0)
        self.out = Dense(1, WIDTH, scale=0.1)

    def forward(self, evidence: Evidence) -> Tensor:
        weights = self.weigh(evidence.hidden).squeeze(-1).sigmoid()
        decisions = self.svm(evidence.embedding, 2 * evidence.belief - 1, weights, evidence.valid)
        return self.out(2 * decisions.unsqueeze(-1))


class HarmonicCue(nn.Module):
    """How far a superpixel is from the border for a random walker, and the belief that the walker meets."""

    def __init__(self, hard: bool) -> None:
        super().__init__()
        self.fidelity = Positive(0.02)
        self.border_seeds = Positive(0.4)
        self.solve = HarmonicSolve()
        self.out = Dense(2, WIDTH, scale=0.1)

    def forward(self, evidence: Evidence) -> Tensor:
        confidence = self.fidelity() + self.border_seeds() * evidence.border
        values = torch.stack([torch.ones_like(evidence.belief), evidence.belief], -1)
        targets = values * (self.fidelity() / confidence).unsqueeze(-1)
        spread = self.solve(evidence.affinity, targets, confidence, evidence.valid)
        return self.out(4 * stretch(spread.mT, evidence.valid.unsqueeze(1)).mT - 2)


class HyperedgeCue(nn.Module):
    """Li's vertex saliency with learned edge strengths, and the mean belief of a superpixel's hyperedges."""

    def __init__(self, hard: bool) -> None:
        super().__init__()
        self.position_scale = Positive(8.0)
        self.incidence = HypergraphIncidence((0.8, 1.3, 2.0), steps=3, queries=32, hard=hard)
        self.saliency = HyperedgeSaliency((1.0, 1.2, 1.4), border_weight=5.0, rectify=True)
        self.out = Dense(4, WIDTH, scale=0.1)

    def forward(self, evidence: Evidence) -> Tensor:
        points = torch.cat([evidence.embedding, evidence.position * self.position_scale()], -1)
        incidence = self.incidence(points, evidence.valid)
        edges = evidence.contacts * evidence.distance
        vertices = stretch(
            self.saliency(incidence, edges, evidence.border, evidence.contacts), evidence.valid
        )
        beliefs = (incidence * region_means(incidence, evidence.belief).unsqueeze(1)).unflatten(-1, [3, -1])
        return self.out(4 * torch.cat([vertices.unsqueeze(-1), beliefs.sum(-1)], -1) - 2)


class FacilityCue(nn.Module):
    """Jiang's regions, with the belief as prior: their contrast, their compactness and their mean belief."""

    def __init__(self, hard: bool) -> None:
        super().__init__()
        self.profits = HarmonicProfits(theta=0.03, z=0.02)
        self.facilities = FacilityLocation(cost=2.0, max_open=8, temperature=0.1, hard=hard)
        self.out = Dense(3, WIDTH, scale=0.1)

    def forward(self, evidence: Evidence) -> Tensor:
        profit = self.profits(evidence.affinity, evidence.belief, evidence.valid)
        regions = self.facilities(profit, evidence.valid, evidence.valid).regions
        scores = [
            colour_contrast(regions, evidence.distance),
            spatial_compactness(regions, evidence.position),
            region_means(regions, evidence.belief),
        ]
        return self.out(4 * matmul(regions, torch.stack(scores, -1)) - 2)


CUES = {"svm": SvmCue, "hypergraph": HyperedgeCue, "facility": FacilityCue, "harmonic": HarmonicCue}
