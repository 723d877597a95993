"""A residual block in which the papers' layers let an image's features decide together."""

import torch
from torch import Tensor, nn

from torchsal._ops.checks import check_maps, check_size
from torchsal._ops.linalg import at_least_float32, distances, matmul
from torchsal._ops.resampling import resize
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
    the block can be put into a trained network. A channel that is far larger than the rest, as in many
    transformers, counts like one of them. Features that are the same everywhere pass unchanged.

    Args:
        channels: the number of channels C of the features.
        classes: the channels K of the guess. One is an object against its background, and several are
            classes that exclude each other.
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
        classes: int = 1,
        *,
        svm: bool = True,
        hypergraph: bool = True,
        facility: bool = True,
        grid: int = 16,
        hard: bool = False,
    ) -> None:
        super().__init__(grid)
        if channels < 1 or classes < 1 or isinstance(classes, bool):
            raise ValueError(f"expected at least 1 channel and 1 class, got {channels} and {classes}")
        self.channels, self.classes, self.width = channels, classes, 32
        self.describe = Dense(channels, self.width + classes + 16)  # a state, a guess and an embedding
        self.svm = _Classify(self.width, classes, grid) if svm else None
        self.hypergraph = _PoolHyperedges(self.width, classes, hard) if hypergraph else None
        self.facility = _PoolRegions(self.width, classes, grid, hard) if facility else None
        self.change = Dense(self.width + (svm + hypergraph + facility) * classes, channels, scale=0.02)

    def forward(self, features: Tensor, logits: Tensor | None = None) -> Tensor:
        """Give features of the same shape and dtype.

        Args:
            features: (B,C,h,w), of any size and magnitude.
            logits: the first guess (B,K,H,W), of any size. The block helps most if this has a loss of its
                own. Without it, the block learns a guess; for one object, that starts at the centre.
        """
        check_maps(features, "features", self.channels)
        values = at_least_float32(features)
        values = values * _balance(values)
        cells = self.cells(values)
        sizes = [self.width, self.classes, 16]
        state, guess, embedding = self.describe(cells * self.channels**0.5).split(sizes, -1)
        belief = self._belief(guess, logits, cells)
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
        spread = (_variances(values).mean(1) + 1e-20).sqrt()
        return features + self.paint(change * spread, cells, features)

    def _belief(self, guess: Tensor, logits: Tensor | None, cells: Tensor) -> Tensor:
        """Each cell's probabilities (B,N,K), from the caller's logits or else from the block's own guess."""
        if logits is None:
            centred = guess + 4 * self.centre(cells).unsqueeze(-1) - 2
            return centred.sigmoid() if self.classes == 1 else guess.softmax(-1)
        check_maps(logits, "logits", self.classes)
        check_size(logits, "logits", "(B,K,H,W)", -4, cells.size(0))
        scores = logits.to(cells.dtype)
        shares = scores.sigmoid() if self.classes == 1 else scores.clamp(-1e4, 1e4).softmax(1)
        return resize(shares, self.grid, self.grid).flatten(2).mT

    def _members(self, state: Tensor, belief: Tensor, cells: Tensor) -> Tensor:
        """What the groups average (B,N,width+5+K), with the guess last."""
        place, border = self.positions(cells), self.border(cells).unsqueeze(-1)
        return torch.cat([state, border, 3 * place, 8 * place.square(), 4 * belief - 2], -1)


class _Classify(nn.Module):
    """Like the pooling parts, it gives each cell a description (B,N,width) and votes (B,N,K)."""

    def __init__(self, width: int, classes: int, grid: int) -> None:
        super().__init__()
        self.fit = LSSVM2d(c=5.0, grid=grid)
        self.describe = Dense(3 * classes, width)

    def forward(self, cells: Tensor, belief: Tensor) -> tuple[Tensor, Tensor]:
        if belief.size(-1) == 1:
            object_share = belief.squeeze(-1)
            vote = self.fit.decisions(cells, object_share.square(), (1 - object_share).square()).unsqueeze(-1)
        else:  # a class counts by the root of its size, so that one which is absent is not made up
            shares = belief.square() + 1e-6
            shares = shares * (shares.sum(1, keepdim=True) * shares.size(1)).rsqrt()
            weights = shares.sum(-1)
            vote = self.fit.svm(cells, 2 * shares / weights.unsqueeze(-1) - 1, weights)
        vote, guess = 2 * vote, 2 * belief - 1
        return self.describe(torch.cat([vote, 2 * guess, vote * guess], -1)), vote


class _Pool(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.describe = nn.Sequential(Dense(width + 6 + classes, width), nn.ReLU(), Dense(width, width))

    def pool(self, incidence: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
        """Li eq. 5 with a learned Gamma, for an incidence (B,N,E). A group's vote is its mean guess."""
        sizes = incidence.sum(1).unsqueeze(-1) + 1e-2
        means = matmul(incidence.mT, members) / sizes
        gamma = self.describe(torch.cat([means, (sizes / incidence.size(1)).log() / 2 + 1], -1))
        return matmul(incidence, gamma), matmul(incidence, means[..., -self.classes :])


class _PoolHyperedges(_Pool):
    def __init__(self, width: int, classes: int, hard: bool) -> None:
        super().__init__(width, classes)
        self.incidence = HypergraphIncidence((0.3, 0.45, 0.65), 3, queries=16, temperature=0.5, hard=hard)

    def forward(self, embedding: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
        return self.pool(self.incidence(embedding) / 3, members)  # the mean of the three scales


class _PoolRegions(_Pool):
    def __init__(self, width: int, classes: int, grid: int, hard: bool) -> None:
        super().__init__(width, classes)
        cost = grid**2 / 144  # gains grow with the cells
        self.locate = FacilityLocation2d(cost, grid=grid, hard=hard)

    def forward(self, embedding: Tensor, belief: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
        return self.pool(self.locate.regions(distances(embedding), belief.amax(-1)), members)


def _variances(maps: Tensor) -> Tensor:
    return (maps - maps.mean([2, 3], keepdim=True)).square().mean([2, 3], keepdim=True)


def _balance(maps: Tensor) -> Tensor:
    """Factors (B,C,1,1): 1 for channels up to five times as wide as the usual large one, and less beyond.

    From 25 times, they bring a channel down to that usual width.
    """
    variances = _variances(maps).squeeze(-1)
    rank = min(maps.size(1) // 16 + 2, maps.size(1))
    usual, widest = variances.topk(rank, 1)[0][:, -1:], variances.amax(1, keepdim=True)
    usual = torch.where(usual > 1e-13 * widest, usual, widest) + 1e-15  # dead channels are no measure
    excess = (variances / usual).clamp(min=25.0)
    return torch.maximum(25 / excess, excess.rsqrt()).unsqueeze(-1)
