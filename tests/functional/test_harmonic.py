import numpy as np
import pytest
import torch
from torch.testing import assert_close

from tests.devices import like_mps, like_onnx
from torchsal.functional import harmonic_profits, harmonic_solve, soft_harmonic_solve


def graph(*shape):
    weights = torch.rand(*shape, shape[-1], dtype=torch.float64).triu(1)
    return weights + weights.mT


@pytest.mark.parametrize("nodes", [7, 170])
def test_matches_equation_2(nodes):
    weights, values = graph(2, 2, nodes), torch.randn(2, 2, nodes, 3).double()
    labeled = torch.rand(2, 2, nodes) < 0.3
    labeled[..., 0] = True
    result = harmonic_solve(weights, values, labeled)[1, 0]
    weights, values, fixed = weights[1, 0], values[1, 0], labeled[1, 0]
    laplacian = weights.sum(1).diag() - weights
    expected = np.linalg.solve(laplacian[~fixed][:, ~fixed], weights[~fixed][:, fixed] @ values[fixed])
    np.testing.assert_allclose(result[~fixed], expected, atol=1e-11)
    assert torch.equal(result[fixed], values[fixed])


def test_a_long_float32_chain_is_linear():
    chain = torch.ones(299).diag(1) + torch.ones(299).diag(-1)
    ramp = torch.linspace(0, 1, 300).unsqueeze(-1)
    ends = (ramp == 0) | (ramp == 1)
    assert_close(harmonic_solve(chain, ramp.masked_fill(~ends, torch.nan), ends.flatten()), ramp)


@pytest.mark.parametrize("nodes", [30, 100])
@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e30])
def test_labels_hold_whatever_the_scale_of_the_weights(nodes, scale):
    strength = torch.logspace(0, -6, nodes).double()[torch.randperm(nodes)]
    weights = graph(nodes) ** 20 * strength.outer(strength)
    values, fixed = torch.randn(nodes, 1).double(), torch.arange(nodes) < 3
    laplacian = weights.sum(1).diag() - weights
    expected = np.linalg.solve(laplacian[~fixed][:, ~fixed], weights[~fixed][:, fixed] @ values[fixed])
    np.testing.assert_allclose(harmonic_solve(weights * scale, values, fixed)[~fixed], expected, atol=1e-5)


def test_one_graph_serves_a_batch_of_values():
    weights, values, labeled = graph(6), torch.randn(4, 6, 2).double(), torch.arange(6) < 2
    assert_close(harmonic_solve(weights, values, labeled)[3], harmonic_solve(weights, values[3], labeled))


def test_confidences_minimise_the_energy_and_tend_to_clamping():
    weights, values, confidence = graph(9), torch.randn(9, 2).double(), torch.rand(9).double()
    result = soft_harmonic_solve(weights, values, confidence).requires_grad_()
    smoothness = (weights.unsqueeze(-1) * (result - result.unsqueeze(1)).square()).sum() / 2
    energy = smoothness + (confidence.unsqueeze(-1) * (result - values).square()).sum()
    assert torch.autograd.grad(energy, result)[0].abs().max() < 1e-10
    labeled = confidence > 0.5
    assert_close(
        soft_harmonic_solve(weights, values, labeled * 1e10), harmonic_solve(weights, values, labeled)
    )


@pytest.mark.parametrize("nodes", [4, 100])
@pytest.mark.parametrize("soft", [False, True])
def test_nodes_with_no_path_to_a_label_get_zero(nodes, soft):
    weights = torch.block_diag(graph(nodes), graph(nodes), torch.zeros(1, 1)).float().requires_grad_()
    values, labeled = torch.ones(2 * nodes + 1, 1), torch.arange(2 * nodes + 1) == 0
    solve, labeled = (soft_harmonic_solve, labeled * 100.0) if soft else (harmonic_solve, labeled)
    result = solve(weights, values, labeled)
    assert_close(result[:nodes], values[:nodes], atol=1e-3, rtol=0)
    assert not result[nodes:].any()
    assert torch.autograd.grad(result.sum(), weights)[0].isfinite().all()


@pytest.mark.parametrize("theta", [0.0, 0.05, 0.6, 1.0])
def test_profits_equal_separate_solves_of_equation_5(theta):
    weights, prior, z = graph(25) * (graph(25) > 0.7), torch.rand(25).double(), 0.1
    transition = (weights / (weights.sum(1, keepdim=True) + z)).numpy()
    expected = np.ones((25, 25))
    for site in range(25):
        free = np.arange(25) != site
        system = np.eye(24) - (1 - theta) * transition[free][:, free]
        targets = (1 - theta) * transition[free, site] + theta * (1 - prior.numpy()[free])
        expected[free, site] = np.linalg.solve(system, targets)
    np.testing.assert_allclose(harmonic_profits(weights, prior, theta, z), expected, atol=1e-10, rtol=0)


def test_gradcheck():
    weights, values = (graph(2, 5) + 0.1).requires_grad_(), torch.randn(2, 5, 2).double().requires_grad_()
    confidence = torch.rand(2, 5).double().requires_grad_()
    theta, z = (torch.tensor(value).double().requires_grad_() for value in (0.2, 0.3))
    assert torch.autograd.gradcheck(harmonic_solve, (weights, values, torch.arange(5) < 2))
    assert torch.autograd.gradcheck(soft_harmonic_solve, (weights, values, confidence))
    assert torch.autograd.gradcheck(harmonic_profits, (weights, confidence, theta, z))


def test_a_large_clamped_solve_has_the_gradient_of_equation_2():
    weights, values = graph(80).requires_grad_(), torch.randn(80, 2).double().requires_grad_()
    fixed, cotangent = torch.arange(80) < 9, torch.randn(71, 2).double()
    rows = ((weights + weights.mT) / 2)[~fixed]
    plain = torch.linalg.solve(rows.sum(1).diag() - rows[:, ~fixed], rows[:, fixed] @ values[fixed])
    assert_close(
        torch.autograd.grad(harmonic_solve(weights, values, fixed)[~fixed], [weights, values], cotangent),
        torch.autograd.grad(plain, [weights, values], cotangent),
    )


def test_a_huge_graph_is_refused_with_the_alternative():
    affinity = torch.zeros(()).expand(20_000, 20_000)
    with pytest.raises(ValueError, match="SparseHarmonicSolve"):
        harmonic_solve(affinity, torch.zeros(20_000, 1), torch.zeros(20_000, dtype=torch.bool))


def test_one_weak_confidence_holds_a_large_float32_graph():
    confidence = (torch.arange(400) == 0) * 0.01
    assert_close(soft_harmonic_solve(graph(400).float(), torch.ones(400, 1), confidence), torch.ones(400, 1))


def test_padding_may_hold_anything():
    weights, values, labeled = graph(6), torch.randn(6, 1).double(), torch.arange(6) < 2
    padded = torch.nn.functional.pad(weights[:5, :5], [0, 1, 0, 1], value=torch.nan)
    result = harmonic_solve(padded, values, labeled, torch.arange(6) < 5)
    assert_close(result[:5], harmonic_solve(weights[:5, :5], values[:5], labeled[:5]))
    prior = torch.tensor([0.1, 0.9, 0.5, 0.3, 0.7, torch.nan]).double()
    profits = harmonic_profits(padded, prior, 0.1, 0.1, torch.arange(6) < 5)
    assert_close(profits[:5, :5], harmonic_profits(weights[:5, :5], prior[:5], 0.1, 0.1))


@pytest.mark.parametrize("nodes", [6, 100])
def test_negative_affinities_give_nan_and_spare_their_batch_mates(nodes):
    sound = torch.rand(nodes, nodes)
    batch, values = torch.stack([sound, -sound, sound - 0.6]), torch.rand(nodes, 1)
    for solve in (
        lambda affinity: harmonic_solve(affinity, values, torch.arange(nodes) < 2)[..., 2:, :],
        lambda affinity: soft_harmonic_solve(affinity, values, torch.full([nodes], 0.01)),
        lambda affinity: harmonic_profits(affinity, values[:, 0], 0.05, 0.1),
    ):
        result = solve(batch)
        assert result[1:].isnan().all()
        torch.testing.assert_close(result[0], solve(sound))


@pytest.mark.parametrize("tie", [1e-10, 1e-15, 1e-20])
def test_a_weakly_tied_region_takes_the_weighted_mean_of_its_labels(tie):
    affinity = torch.ones(102, 102, dtype=torch.float64)
    affinity[:2], affinity[:, :2] = 0, 0
    affinity[0, 2] = affinity[2, 0] = tie
    affinity[1, 3] = affinity[3, 1] = 3 * tie
    result = harmonic_solve(
        affinity * 0.01, (torch.arange(102) == 1).double()[:, None], torch.arange(102) < 2
    )
    torch.testing.assert_close(result[2:], torch.full_like(result[2:], 0.75))


@pytest.mark.parametrize("runtime", [like_mps, like_onnx])
@pytest.mark.parametrize(("steepness", "tolerance"), [(30, 1e-3), (1000, 0.05)])
def test_float32_keeps_the_weak_ties_between_clusters(runtime, steepness, tolerance):
    """In the steeper graph, clusters hang on clusters by ties that are themselves below its rounding."""
    points = torch.cat([torch.rand(3) + 0.02 * torch.randn(30, 3) for _ in range(6)])[torch.randperm(180)]
    weights = (-steepness * torch.cdist(points, points) ** 2).clamp(min=-25).exp().fill_diagonal_(0)
    values, fixed = torch.rand(180, 2), torch.arange(180) < 3
    laplacian = weights.double().sum(1).diag() - weights
    expected = np.linalg.solve(laplacian[3:, 3:], weights[3:, :3].double() @ values[:3].double())
    with runtime():
        result = harmonic_solve(weights, values, fixed)
    np.testing.assert_allclose(result[3:], expected, atol=tolerance)


@pytest.mark.parametrize("runtime", [like_mps, like_onnx])
def test_float32_gives_zero_without_a_path_and_nan_without_a_minimum(runtime):
    apart = torch.block_diag(graph(70), graph(70), torch.zeros(1, 1)).float()
    weights, values, confidence = torch.stack([apart, apart - 0.6]), torch.ones(141, 1), torch.eye(141)[0]
    with runtime():
        result = soft_harmonic_solve(weights, values, confidence)
    assert_close(result[0, :, 0], (torch.arange(141) < 70).float())
    assert result[1].isnan().all()
