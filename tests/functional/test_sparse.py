import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
import torch
from skimage import data

from torchsal.functional import (
    ConvergenceError,
    grid_edges,
    harmonic_solve,
    soft_harmonic_solve,
    sparse_harmonic_solve,
)
from torchsal.nn import SparseHarmonicSolve


def photo_graph(side=96):
    """Weights over ten orders of magnitude, with the border at 0 and the centre at 1."""
    pixels = torch.tensor(data.astronaut()[:: 512 // side, :: 512 // side][:side, :side] / 255).view(-1, 3)
    edges = grid_edges(side, side)
    weights = torch.exp(-100 * (pixels[edges[0]] - pixels[edges[1]]).square().sum(1)) + 1e-10
    labeled, values = torch.ones(side, side, dtype=torch.bool), torch.zeros(side, side, dtype=torch.float64)
    labeled[1:-1, 1:-1] = False
    labeled[side // 2, side // 2] = values[side // 2, side // 2] = 1
    return edges, weights, values.view(-1, 1), labeled.flatten()


def random_graph(seed, nodes=30, count=70, batch=()):
    """With loops, repeated edges, edges of weight 0 and, often, parts that hold no label."""
    torch.manual_seed(seed)
    weights = torch.rand(*batch, count).double() * (torch.rand(*batch, count) > 0.3)
    values = torch.randn(*batch, nodes, 2).double()
    return torch.randint(nodes, (2, count)), weights, values, torch.rand(*batch, nodes) < 0.2


def dense(edges, weights, nodes):
    flat = weights.new_zeros(*weights.shape[:-1], nodes * nodes).index_add(
        -1, edges[0] * nodes + edges[1], weights
    )
    return flat.unflatten(-1, (nodes, nodes)) + flat.unflatten(-1, (nodes, nodes)).mT


def test_agrees_with_scipy_on_a_photo():
    edges, weights, values, labeled = photo_graph()
    matrix = scipy.sparse.csr_array((weights.numpy(), tuple(edges.numpy())), shape=(len(values),) * 2)
    matrix, free = matrix + matrix.T, ~labeled.numpy()
    laplacian = scipy.sparse.diags_array(matrix.sum(1)) - matrix
    expected = values.numpy()[:, 0].copy()
    expected[free] = scipy.sparse.linalg.spsolve(laplacian[free][:, free], matrix[free] @ expected)
    # The limit on the steps holds the preconditioner to its job: Jacobi needs thousands.
    result = SparseHarmonicSolve(max_steps=40)(edges, weights, values, labeled)
    np.testing.assert_allclose(result[:, 0], expected, atol=2e-5)


@pytest.mark.parametrize("seed", range(8))
def test_agrees_with_the_dense_solves(seed):
    edges, weights, values, labeled = random_graph(seed, batch=(2, 3))
    valid, confidence = torch.rand(3, 30) > 0.1, labeled * torch.rand(30).double()
    values = values.masked_fill(~valid[..., None], torch.nan)
    for solve, labels in ((harmonic_solve, labeled), (soft_harmonic_solve, confidence)):
        result = sparse_harmonic_solve(edges, weights, values, labels, valid, tolerance=1e-10)
        torch.testing.assert_close(result, solve(dense(edges, weights, 30), values, labels, valid))


@pytest.mark.parametrize("soft", [False, True])
def test_gradients_match_finite_differences(soft):
    torch.manual_seed(0)
    edges, clamped = grid_edges(2, 3), torch.tensor([True, False, False, False, False, True])
    inputs = [(torch.rand(shape).double() + 0.1).requires_grad_() for shape in ((2, 7), (6, 2), (6,))]

    def solve(weights, values, confidence):
        return sparse_harmonic_solve(edges, weights, values, confidence if soft else clamped, tolerance=1e-12)

    assert torch.autograd.gradcheck(solve, inputs, fast_mode=True)


def test_a_part_without_labels_gets_zero_and_spoils_no_gradient():
    edges, weights = torch.tensor([[0, 1, 3], [1, 2, 4]]), torch.tensor([1.0, 3, 1], requires_grad=True)
    labeled = torch.tensor([True, False, True, False, False, False])
    result = sparse_harmonic_solve(edges, weights, torch.tensor([[0.0], [9], [1], [9], [9], [9]]), labeled)
    result.sum().backward()
    torch.testing.assert_close(result[:, 0], torch.tensor([0, 0.75, 1, 0, 0, 0]))
    torch.testing.assert_close(weights.grad, torch.tensor([-3 / 16, 1 / 16, 0]))


def test_a_graph_without_edges_keeps_its_labels():
    labeled = torch.tensor([True, False])
    result = sparse_harmonic_solve(torch.zeros(2, 0).long(), torch.zeros(0), torch.ones(2, 1), labeled)
    assert result.flatten().tolist() == [1, 0]


def test_regions_cut_off_by_underflow_stay_within_the_labels():
    edges, weights, values, labeled = photo_graph(48)
    weights = (weights - 1e-10).float().pow(8).requires_grad_()
    result = sparse_harmonic_solve(edges, weights, values.float(), labeled)
    result.sum().backward()
    assert result.min() > -1e-5 and result.max() < 1 + 1e-5
    assert weights.grad.isfinite().all()


def test_backward_saves_the_same_whatever_the_steps():
    edges, weights, values, labeled = photo_graph(32)

    def saved(tolerance):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
            sparse_harmonic_solve(edges, weights.requires_grad_(), values, labeled, tolerance=tolerance)
        return sum(sizes)

    assert saved(1e-1) == saved(1e-10) > 0


def test_reports_when_it_has_not_converged():
    with pytest.raises(ConvergenceError, match="did not converge in 2 steps"):
        SparseHarmonicSolve(max_steps=2)(*photo_graph(32))


def test_half_precision_and_overflow_pass_through():
    edges, weights, values, labeled = photo_graph(16)
    with torch.autocast("cpu"):
        result = sparse_harmonic_solve(edges, weights.bfloat16(), values.bfloat16(), labeled)
    assert result.dtype == torch.bfloat16
    torch.testing.assert_close(
        result.double(), sparse_harmonic_solve(edges, weights, values, labeled), atol=0.02, rtol=0
    )
    weights[100] = torch.inf
    assert not sparse_harmonic_solve(edges, weights, values, labeled).isfinite().all()


@pytest.mark.parametrize(
    ("position", "change", "message"),
    [
        (0, lambda edges: edges.T, r"shape \(2,E\)"),
        (0, lambda edges: edges.float(), "integer dtype"),
        (0, lambda edges: edges + 5, "nodes from 0 to 29"),
        (1, lambda weights: weights[1:], "weights of shape"),
        (1, lambda weights: -weights, "weights of at least 0"),
        (2, lambda values: values[:, 0], "values of shape"),
        (3, lambda labeled: labeled.long(), "bool or as floating-point"),
        (3, lambda labeled: -labeled.float(), "confidences of at least 0"),
    ],
)
def test_bad_input_is_named(position, change, message):
    inputs = list(random_graph(0))
    inputs[position] = change(inputs[position])
    with pytest.raises((ValueError, TypeError), match=message):
        sparse_harmonic_solve(*inputs)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize("position", [1, 2, 3])
def test_overflow_spares_the_batch_mates(bad, position):
    edges, *parts = photo_graph(16)
    inputs = [edges, *(torch.stack([part.double()] * 2) for part in parts)]
    expected = sparse_harmonic_solve(*inputs)[0]
    inputs[position][1, 3] = bad
    result = sparse_harmonic_solve(edges, inputs[1].requires_grad_(), *inputs[2:])
    torch.testing.assert_close(result[0], expected)
    assert result[1].isnan().all()
    assert torch.autograd.grad(result.sum(), inputs[1])[0][0].isfinite().all()


@pytest.mark.parametrize("floor", [1e-10, 1e-12])
def test_a_large_region_behind_weak_edges_is_within_the_tolerance(floor):
    square, labeled = torch.zeros(200, 200), torch.zeros(200, 200, dtype=torch.bool)
    square[50:150, 50:150] = labeled[0] = 1
    edges = grid_edges(200, 200)
    weights = (square.flatten()[edges[0]] == square.flatten()[edges[1]]) + floor
    result = sparse_harmonic_solve(edges, weights, torch.ones(200 * 200, 1).double(), labeled.flatten())
    assert (result - 1).abs().max() < 1e-6


def test_an_empty_batch_gives_an_empty_result():
    weights = torch.ones(7, requires_grad=True)
    solved = sparse_harmonic_solve(grid_edges(2, 3), weights, torch.rand(0, 6, 2), torch.ones(6))
    solved.sum().backward()
    assert solved.shape == (0, 6, 2) and not weights.grad.any()
