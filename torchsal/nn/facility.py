"""The facility-location layer."""

from torch import Tensor, nn

from torchsal.functional.facility import Facilities, open_facilities
from torchsal.nn.constrained import Positive


class FacilityLocation(nn.Module):
    """Greedily maximise ``sum_i max_{j in A} c_ij - lambda |A|`` with ``|A| <= K`` (Jiang Algorithm 1).

    Args:
        cost: the learnable lambda. At 0 it is fixed, and every site that adds anything opens.
        max_open: K.
        temperature: of the relaxation, in units of profit.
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
        """Profits (...,N,J), with masks of the clients (...,N) and of the sites (...,J) that take part."""
        if self.cost is not None:
            return open_facilities(profit, self.cost(), self.max_open, self.temperature, valid, candidates)
        return open_facilities(profit, 0.0, self.max_open, self.temperature, valid, candidates)
