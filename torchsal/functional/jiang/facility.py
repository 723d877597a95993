"""Greedy facility location (Jiang eq. 3 and Algorithm 1) and its relaxation."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from torchsal._ops.checks import check_dense, check_flags, check_float
from torchsal._ops.linalg import as_tensor, at_least_float32
from torchsal._ops.padding import without_padding
from torchsal._ops.relaxation import check_temperature, choose, step
from torchsal._ops.results import exportable


@exportable
class Facilities(NamedTuple):
    """What the K greedy steps of facility location found, for N clients and J sites.

    Attributes:
        openness: how open each site is (...,J), from 0 to 1.
        assignment: each client's share in each site (...,N,J). It is all 0 when nothing opens.
        regions: the same shares (...,N,K), by the step at which each site was tried.
        order: the index of the site that each step opened (...,K), or -1 if it opened none.
        gains: the profit that each step's site would add (...,K), less the cost of opening it.
    """

    openness: Tensor
    assignment: Tensor
    regions: Tensor
    order: Tensor
    gains: Tensor


def facility_location(profit: Tensor, cost: float | Tensor, max_open: int) -> Tensor:
    r"""Open the sites that serve the clients best, greedily (Jiang eq. 3).

    $$\max_{|A| \le K} \; \sum_i \max_{j \in A} c_{ij} - \lambda |A|$$

    Args:
        profit: what each of N clients gains from each of J sites, (...,N,J). A client starts with 0, so
            negative profits count as 0.
        cost: the price lambda >= 0 of opening a site; a number, or a tensor that broadcasts to (...).
        max_open: the most sites that may open, K.

    Returns:
        bool (...,J), the open sites. Ties go to the lowest index.

    >>> facility_location(torch.tensor([[3.0, 0, 1], [0, 2, 1]]), 1.0, 3)
    tensor([ True,  True, False])
    """
    sites, _, gains = _greedy_steps(profit, cost, max_open, None, None)
    return _by_site(step(gains, 0.0), sites, profit.size(-1)) > 0


def soft_facility_location(
    profit: Tensor, cost: float | Tensor, max_open: int, temperature: float
) -> tuple[Tensor, Tensor]:
    """Run ``facility_location`` with soft opening and assignment, so that it has gradients.

    Args:
        profit: what each of N clients gains from each of J sites, (...,N,J). A client starts with 0, so
            negative profits count as 0.
        cost: the price lambda >= 0 of opening a site; a number, or a tensor that broadcasts to (...).
        max_open: the most sites that may open, K.
        temperature: how soft opening and assignment are; 0 is exact. It is in units of profit for opening,
            and relative to the range of each client's K profits for assignment.

    Returns:
        How open each site is (...,J), from 0 to 1, and each client's share in each site (...,N,J).
    """
    found = open_facilities(profit, cost, max_open, temperature)
    return found.openness, found.assignment


def open_facilities(
    profit: Tensor,
    cost: float | Tensor,
    max_open: int,
    temperature: float,
    valid: Tensor | None = None,
    candidates: Tensor | None = None,
) -> Facilities:
    """Run facility location, and return all that it finds (Jiang Algorithm 1). It costs K x N x J.

    Which site each step tries is a constant of the backward pass, like the winner of a max pool: a soft
    choice feeds every later step, and makes the result chaotic. Whether it opens and whom it serves are soft.

    Args:
        profit: what each of N clients gains from each of J sites, (...,N,J). A client starts with 0, so
            negative profits count as 0.
        cost: the price lambda >= 0 of opening a site; a number, or a tensor that broadcasts to (...).
        max_open: the most sites that may open, K.
        temperature: how soft opening and assignment are; 0 is exact. It is in units of profit for opening,
            and relative to the range of each client's K profits for assignment.
        valid: bool (...,N), false for clients that only fill the batch.
        candidates: bool (...,J), true for the sites that may open.
    """
    check_temperature(temperature)
    sites, offers, gains = _greedy_steps(profit, cost, max_open, valid, candidates)
    opened = step(gains, temperature)
    # Harmonic profits differ little far from every site, so each client ranks them on its own scale.
    offers = offers - offers.amin(-1, keepdim=True)
    offers = offers / offers.amax(-1, keepdim=True).clamp(min=1e-12)
    open_steps = opened.unsqueeze(-2)
    regions = without_padding(choose((1 + offers) * open_steps, temperature) * open_steps[..., :1], valid)
    openness = _by_site(opened, sites, profit.size(-1)).clamp(max=1)
    assignment = _by_site(regions, sites.unsqueeze(-2), profit.size(-1))
    order, dtype = torch.where(gains > 0, sites, -1), profit.dtype
    return Facilities(openness.to(dtype), assignment.to(dtype), regions.to(dtype), order, gains.to(dtype))


def _greedy_steps(
    profit: Tensor, cost: float | Tensor, max_open: int, valid: Tensor | None, candidates: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Each step's site (...,K), that site's profits (...,N,K) and its net gain (...,K).

    Gains only fall, so the cost need not enter the search: the steps that pay come first.
    """
    check_float(profit, "profit", "(...,N,J)", 2)
    check_dense(profit, profit.size(-1))
    if not isinstance(cost, Tensor):  # noqa: SIM102 (TorchScript cannot reload the two tests joined)
        if not cost >= 0:
            raise ValueError(f"expected cost of at least 0, got {cost}")
    if max_open < 1:
        raise ValueError(f"expected max_open of at least 1, got {max_open}")
    profit = without_padding(at_least_float32(profit), valid)
    allowed = profit.detach()
    if candidates is not None:
        check_flags(candidates, "candidates", profit.size(-1))
        allowed = allowed * candidates.unsqueeze(-2)
    sites = _search(allowed, min(max_open, profit.size(-1)))
    offers = profit.gather(-1, sites.unsqueeze(-2).expand_as(profit[..., : sites.size(-1)])).relu()
    if candidates is not None:
        offers = offers * candidates.expand_as(profit[..., 0, :]).gather(-1, sites).unsqueeze(-2)
    gains = (offers - _best_before(offers)).relu().sum(-2)
    return sites, offers, gains - as_tensor(cost, profit).unsqueeze(-1)


def _best_before(offers: Tensor) -> Tensor:
    """The highest of the earlier offers (...,K), or 0. ONNX has no ``cummax``, so the reach doubles."""
    best, reach = pad(offers[..., :-1], [1, 0]), 1
    while reach < offers.size(-1) - 1:
        best, reach = torch.maximum(best, pad(best[..., :-reach], [reach, 0])), 2 * reach
    return best


def _search(profit: Tensor, steps: int) -> Tensor:
    """The site of largest marginal gain at each step, (...,K)."""
    served = profit.relu()  # column j: each client's best profit, were site j opened next
    shape = served[..., :1].shape
    sites = []
    for index in range(steps):
        site = served.sum(-2, keepdim=True).argmax(-1, keepdim=True)
        offer = served.gather(-1, site.expand(shape))
        served.clamp_min_(offer)
        if index == 0:  # the first gain can dwarf the rest, which its rounding would then hide
            served.sub_(offer)
        sites.append(site)
    return torch.cat(sites, -1).squeeze(-2)


def _by_site(values: Tensor, sites: Tensor, count: int) -> Tensor:
    """Move values (...,K) from the steps to their sites (...,J)."""
    empty = values.new_zeros(list(values.shape[:-1]) + [count])  # noqa: RUF005
    return empty.scatter_add(-1, sites.expand_as(values), values)
