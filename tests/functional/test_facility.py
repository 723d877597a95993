import math
from itertools import combinations

import pytest
import torch
from torch.testing import assert_close

from experiments.benchmarks.lazy_greedy import lazy_greedy
from torchsal.functional import facility_location, open_facilities, soft_facility_location


def objective(profit, sites, cost):
    return float(profit[:, list(sites)].amax(1).sum()) - cost * len(sites) if sites else 0.0


def algorithm_1(profit, cost, max_open):
    sites, gains = [], []
    while len(sites) < max_open:
        now = objective(profit, sites, cost)
        gain, site = max((objective(profit, [*sites, j], cost) - now, -j) for j in range(profit.size(1)))
        if gain <= 0:
            break
        sites.append(-site)
        gains.append(gain)
    return sites, gains


@pytest.mark.parametrize("seed", range(12))
def test_matches_algorithm_1_and_lazy_evaluation(seed):
    torch.manual_seed(seed)
    profit = (
        torch.randint(5, (9, 7)).double() if seed % 2 else torch.rand(9, 7).double() ** 4
    )  # ties, or none
    cost, max_open = [0.0, 0.25, 1.0][seed % 3], 1 + seed % 5
    sites, gains = algorithm_1(profit, cost, max_open)
    found = open_facilities(profit, cost, max_open, 0.0)
    assert found.order.tolist() == sites + [-1] * (max_open - len(sites))
    assert found.gains[: len(sites)].tolist() == pytest.approx(gains)
    assert facility_location(profit, cost, max_open).nonzero().flatten().tolist() == sorted(sites)
    assert lazy_greedy(profit.numpy(), cost, max_open) == sites
    assert_close((found.assignment * profit).sum(1), profit[:, sites].amax(1))


@pytest.mark.parametrize("max_open", [1, 2, 3])
def test_reaches_the_submodular_bound_of_the_brute_force_optimum(max_open):
    profits = torch.rand(20, 10, 7) ** 3
    for profit, opened in zip(profits, facility_location(profits, 0, max_open), strict=True):
        best = max(objective(profit, sites, 0) for sites in combinations(range(7), max_open))
        assert opened.sum() <= max_open
        assert objective(profit, opened.nonzero().flatten().tolist(), 0) >= (1 - 1 / math.e) * best


def test_a_cost_for_each_problem_and_more_steps_than_sites():
    opened = facility_location(torch.eye(3).expand(2, 3, 3), torch.tensor([0.5, 2.0]), 10)
    assert opened.tolist() == [[True] * 3, [False] * 3]


def test_a_large_first_gain_hides_no_later_one():
    profit = torch.rand(40, 30) ** 4
    profit[0, 7] = 1e9
    assert open_facilities(profit, 0.0, 8, 0.0).order.tolist() == algorithm_1(profit.double(), 0.0, 8)[0]


def test_only_candidates_open():
    found = open_facilities(torch.rand(8, 5), 0.0, 5, 0.0, candidates=torch.arange(5) >= 3)
    assert set(found.order.tolist()) == {3, 4, -1}


def test_relaxation_tends_to_the_greedy_choice_and_respects_the_limit():
    profit = torch.rand(6, 20, 12).double() ** 4
    hard = open_facilities(profit, 1.0, 5, 0.0)
    openness, assignment = soft_facility_location(profit, 1.0, 5, 1e-7)
    assert_close(openness, hard.openness, atol=1e-6, rtol=0)
    assert_close(assignment, hard.assignment, atol=1e-3, rtol=0)
    openness, assignment = soft_facility_location(profit, 0.1, 5, 0.2)
    assert openness.sum(-1).max() <= 5
    assert_close(assignment.sum(-1), torch.ones(6, 20).double())


@pytest.mark.parametrize("temperature", [0.0, 0.1])
def test_nothing_opens_when_nothing_pays(temperature):
    openness, assignment = soft_facility_location(torch.rand(8, 5), 100.0, 3, temperature)
    assert openness.max() < 1e-9 and assignment.max() < 1e-9


def test_a_negative_cost_is_refused():
    with pytest.raises(ValueError, match="expected cost of at least 0"):
        facility_location(torch.rand(4, 3), -1.0, 2)


def test_gradcheck():
    inputs = torch.rand(2, 6, 4).double().requires_grad_(), torch.tensor(0.4).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda *args: soft_facility_location(*args, 3, 0.3), inputs)
