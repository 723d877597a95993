"""Greedy facility location (Jiang eq. 3 and Algorithm 1) and its relaxation."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchsal.functional.checks import check_dense, check_flags, check_float
from torchsal.functional.linalg import as_tensor, at_least_float32, matmul
from torchsal.functional.relaxation import check_temperature, choose, step


class Facilities(NamedTuple):
    """What the K greedy steps found, for N clients and J sites."""

    openness: Tensor  # (...,J) in [0,1]
    assignment: Tensor  # (...,N,J), each client's share in each site; all 0 when nothing opens
    regions: Tensor  # (...,N,K), the same shares by step
    order: Tensor  # (...,K) long, the site that each step opened, or -1
    gains: Tensor  # (...,K), each step's marginal gain, net of the cost


def facility_location(profit: Tensor, cost: float | Tensor, max_open: int) -> Tensor:
    """Greedily maximise ``sum_i max_{j in A} c_ij - cost |A|`` with ``|A| <= max_open`` (Jiang eq. 3).

    Args:
        profit: c, (...,N,J). A client starts with profit 0, so negative profits count as 0.
        cost: lambda >= 0, a number or a tensor that broadcasts to (...).
        max_open: K.

    Returns:
        bool (...,J), the open sites. Ties go to the lowest index.

    >>> facility_location(torch.tensor([[3.0, 0, 1], [0, 2, 1]]), 1.0, 3)
    tensor([ True,  True, False])
    """
    choices, _, gains = _greedy_steps(profit.detach(), cost, max_open, 0.0, None, None)
    return (choices * (gains > 0).unsqueeze(-1)).sum(-2) > 0


def soft_facility_location(
    profit: Tensor, cost: float | Tensor, max_open: int, temperature: float
) -> tuple[Tensor, Tensor]:
    """``facility_location`` with each arg max and comparison relaxed; gradients reach profits and cost.

    Returns:
        openness (...,J) in [0,1], and assignment (...,N,J).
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
    """Algorithm 1 with all that it finds. It costs K x N x J.

    Args:
        profit: c, (...,N,J).
        cost: lambda >= 0.
        max_open: K; at most J steps are run.
        temperature: in units of profit; 0 is exact.
        valid: bool (...,N), the clients that count.
        candidates: bool (...,J), the sites that may open.
    """
    choices, offers, gains = _greedy_steps(profit, cost, max_open, temperature, valid, candidates)
    opened = step(gains, temperature)
    # Harmonic profits differ little far from every site, so each client ranks them on its own scale.
    offers = offers - offers.amin(-1, keepdim=True)
    offers = offers / offers.amax(-1, keepdim=True).clamp(min=1e-12)
    open_steps = opened.unsqueeze(-2)
    regions = choose((1 + offers) * open_steps, temperature) * open_steps[..., :1]
    if valid is not None:
        regions = regions * valid.unsqueeze(-1)
    openness = (choices * opened.unsqueeze(-1)).sum(-2).clamp(max=1)
    order = torch.where(gains > 0, choices.argmax(-1), -1)
    dtype = profit.dtype
    assignment = matmul(regions, choices)
    return Facilities(openness.to(dtype), assignment.to(dtype), regions.to(dtype), order, gains.to(dtype))


def _greedy_steps(
    profit: Tensor,
    cost: float | Tensor,
    max_open: int,
    temperature: float,
    valid: Tensor | None,
    candidates: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each step's choice (...,K,J), its profits (...,N,K) and its net gain (...,K).

    Gains only fall, so the cost need not enter the loop: the steps that pay come first.
    """
    check_float(profit, "profit", "(...,N,J)", 2)
    check_dense(profit, profit.size(-1))
    check_temperature(temperature)
    if max_open < 1:
        raise ValueError(f"expected max_open of at least 1, got {max_open}")
    profit = at_least_float32(profit)
    if valid is not None:
        check_flags(valid, "valid", profit.size(-2))
        profit = torch.where(valid.unsqueeze(-1), profit, 0.0)
    barred = torch.zeros_like(profit[..., :1, :])
    if candidates is not None:
        check_flags(candidates, "candidates", profit.size(-1))
        barred = barred.masked_fill(~candidates.unsqueeze(-2), -1e9)
    by_site = profit.mT
    current = torch.zeros_like(by_site[..., :1, :])
    choices, offers, gains = [], [], []
    for _ in range(min(max_open, profit.size(-1))):
        gain = (profit - current.mT).relu_().sum(-2, keepdim=True) + barred
        choice = choose(gain, temperature)
        offer = matmul(choice, by_site)
        current = current + (offer - current).relu()
        choices.append(choice)
        offers.append(offer)
        gains.append((choice * gain).sum(-1))
    net_gains = torch.cat(gains, -1) - as_tensor(cost, profit).unsqueeze(-1)
    return torch.cat(choices, -2), torch.cat(offers, -2).mT, net_gains
