"""A residual block in which the papers' layers let an image's features decide together."""

import torch
from torch import Tensor, nn

from torchsal._ops.checks import check_maps
from torchsal._ops.linalg import at_least_float32, distances, matmul
from torchsal.nn.dense import Dense
from torchsal.nn.feature_maps import FacilityLocation2d, LSSVM2d
from torchsal.nn.grid import OnGrid, standardise
from torchsal.nn.hypergraph import HypergraphIncidence


class SaliencyContext(OnGrid):
    r"""Add to a network's features what the whole image says about each place.

    The block averages the features onto a square of cells, and takes a first guess $p$ at how salient each
    is. Three parts then revise that guess, each from this image alone:

    - An LS-SVM (Li section 2) is fitted to the cells' features, with $p^2$ as a cell's weight as object and
      $(1-p)^2$ as background. It finds the cells that look like the rest of the object.
    - Hyperedge pooling groups the cells by mean shift on a learned embedding (Li eq. 4).
    - Facility pooling groups them into connected regions, with $p$ as the prior (Jiang eq. 3 and 5).

    A small network $\Gamma$ describes each group $e$ from its size and its members' mean features, guess and
    place. Each cell $v$ then collects the descriptions of its groups, as in Li eq. 5:

    $$\sum_e \Gamma(e)\, H(v, e)$$

    The result is added to the features, in proportion to their spread. It starts at a few percent of that, so
    the block can be put into a trained network. Features that are the same everywhere pass unchanged.

    Args:
        channels: the number of channels C of the features.
        svm: false leaves out the LS-SVM.
        hypergraph: false leaves out hyperedge pooling.
        facility: false leaves out facility pooling.
        grid: the number of cells along each side. The solves cost its sixth power, so up to 32 is practical.
        hard: run the exact discrete steps, which put each cell wholly into one group.

    >>> SaliencyContext(64)(torch.rand(2, 64, 15, 20), torch.randn(2, 1, 60, 80)).shape
    torch.Size([2, 64, 15, 20])
    """

    def __init__(
        self,
        channels: int,
        svm: bool = True,
        hypergraph: bool = True,
        facility: bool = True,
        grid: int = 16,
        hard: bool = False,
    ) -> None:
        super().__init__(grid)
        if channels < 1:
            raise ValueError(f"expected at least 1 channel, got {channels}")
        self.channels, self.width = channels, 32
        self.describe = Dense(channels, self.width + 1 + 16)  # a state, a guess and an embedding
        self.svm = _Classify(self.width, grid) if svm else None
        self.hypergraph = _PoolHyperedges(self.width, hard) if hypergraph else None
        self.facility = _PoolRegions(self.width, grid, hard) if facility else None
        self.change = Dense(self.width + svm + hypergraph + facility, channels, scale=0.02)

    def forward(self, features: Tensor, logits: Tensor | None = None) -> Tensor:
        """Give features of the same shape and dtype.

        Args:
            features: (B,C,h,w), of any size and magnitude.
            logits: the first guess (B,1,H,W), of any size. The block helps most if this has a loss of its
                own. Without it, the block learns a guess, which starts at the image's centre.
        """
        check_maps(features, "features", self.channels)
        cells = self.cells(features)
        state, guess, embedding = self.describe(cells * self.channels**0.5).split([self.width, 1, 16], -1)
        if logits is None:
            belief = (guess.squeeze(-1) + 4 * self.centre(cells) - 2).sigmoid()
        else:
            check_maps(logits, "logits", 1)
            belief = self.shares(at_least_float32(logits).sigmoid(), "logits", cells)
        state, embedding = 0.3 * state, standardise(embedding)
        members = self._members(state, belief, cells)

        found: list[tuple[Tensor, Tensor]] = []
        if self.svm is not None:
            found.append(self.svm(cells, belief))
        if self.hypergraph is not None:
            found.append(self.hypergraph(embedding, members))
        if self.facility is not None:
            found.append(self.facility(embedding, belief, members))

        votes: list[Tensor] = []
        for description, vote in found:
            state = state + description
            votes.append(4 * vote)  # they bypass the ReLU, and so are of use within a few steps
        change = self.change(torch.cat([state.relu()] + votes, -1))  # noqa: RUF005
        return features + self.paint(change * _spread(features), cells, features)

    def _members(self, state: Tensor, belief: Tensor, cells: Tensor) -> Tensor:
        """What the groups average (B,N,width+6), with the guess last."""
        place, border = self.positions(cells), self.border(cells).unsqueeze(-1)
        return torch.cat([state, border, 3 * place, 8 * place.square(), 4 * belief.unsqueeze(-1) - 2], -1)


class _Classify(nn.Module):
    """Like the pooling parts, it gives each cell a description (B,N,width) and a vote (B,N,1)."""

    def __init__(self, width: int, grid: int) -> None:
        super().__init__()
        self.fit = LSSVM2d(c=5.0, grid=grid)
        self.describe = Dense(3, width)

    def forward(self, cells: Tensor, belief: Tensor) -> tuple[Tensor, Tensor]:
        vote, guess = 2 * self.fit.decisions(cells, belief.square(), (1 - belief).square()), 2 * belief - 1
        return self.describe(torch.stack([vote, 2 * guess, vote * guess], -1)), vote.unsqueeze(-1)


class _Pool(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.describe = nn.Sequential(Dense(width + 7, width), nn.ReLU(), Dense(width, width))

    def pool(self, incidence: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
        """Li eq. 5 with a learned Gamma, for an incidence (B,N,E). A group's vote is its mean guess."""
        sizes = incidence.sum(1).unsqueeze(-1) + 1e-2
        means = matmul(incidence.mT, members) / sizes
        gamma = self.describe(torch.cat([means, (sizes / incidence.size(1)).log() / 2 + 1], -1))
        return matmul(incidence, gamma), matmul(incidence, means[..., -1:])


class _PoolHyperedges(_Pool):
    def __init__(self, width: int, hard: bool) -> None:
        super().__init__(width)
        self.incidence = HypergraphIncidence((0.3, 0.45, 0.65), 3, queries=16, temperature=0.5, hard=hard)

    def forward(self, embedding: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
        return self.pool(self.incidence(embedding) / 3, members)  # the mean of the three scales


class _PoolRegions(_Pool):
    def __init__(self, width: int, grid: int, hard: bool) -> None:
        super().__init__(width)
        self.locate = FacilityLocation2d(
            cost=grid**2 / 144, grid=grid, hard=hard
        )  # gains grow with the cells

    def forward(self, embedding: Tensor, belief: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
        return self.pool(self.locate.regions(distances(embedding), belief), members)


def _spread(features: Tensor) -> Tensor:
    """The root mean square (B,1,1) of the features about each channel's mean."""
    values = at_least_float32(features).flatten(2)
    return ((values - values.mean(2, keepdim=True)).square().mean([1, 2], keepdim=True) + 1e-20).sqrt()
