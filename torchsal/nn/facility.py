"""The facility-location layer."""

from torch import Tensor, nn

from torchsal.functional.jiang.facility import Facilities, open_facilities
from torchsal.nn.constrained import Positive


class FacilityLocation(nn.Module):
    r"""Choose a few sites that serve all the clients well, greedily (Jiang Algorithm 1).

    With $c_{ij}$ the profit of client $i$ from site $j$, it seeks

    $$\max_{|A| \le K} \; \sum_i \max_{j \in A} c_{ij} - \lambda |A|$$

    On ``HarmonicProfits``, the clients of one site form a connected region.

    Args:
        cost: the learnable price lambda of opening a site. At 0 it is fixed, and every site that adds
            anything opens.
        max_open: the most sites that may open, K.
        temperature: how soft opening and assignment are; 0 is exact. It is in units of profit for opening,
            and relative to the range of each client's K profits for assignment.
        hard: run the exact greedy steps.

    >>> import torch
    >>> found = FacilityLocation(cost=1.0, hard=True)(torch.tensor([[3.0, 0, 1], [0, 2, 1]]))
    >>> found.order, found.gains.detach()
    (tensor([ 0,  1, -1]), tensor([ 2.,  1., -1.]))
    """

    def __init__(
        self, cost: float = 1.0, max_open: int = 16, temperature: float = 0.1, hard: bool = False
    ) -> None:
        super().__init__()
        self.cost = None if cost == 0 else Positive(cost)
        self.max_open = max_open
        self.temperature = 0.0 if hard else float(temperature)

    def forward(
        self, profit: Tensor, valid: Tensor | None = None, candidates: Tensor | None = None
    ) -> Facilities:
        """Give the open sites and the clients of each, as ``functional.Facilities``.

        Args:
            profit: what each of N clients gains from each of J sites, (...,N,J). A client starts with 0, so
                negative profits count as 0.
            valid: bool (...,N), false for clients that only fill the batch.
            candidates: bool (...,J), true for the sites that may open.
        """
        if self.cost is not None:
            return open_facilities(profit, self.cost(), self.max_open, self.temperature, valid, candidates)
        return open_facilities(profit, 0.0, self.max_open, self.temperature, valid, candidates)
