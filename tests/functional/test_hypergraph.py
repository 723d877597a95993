import numpy as np
import pytest
import torch
from kornia.filters import sobel
from scipy.ndimage import binary_erosion
from torch.testing import assert_close

from torchsal import functional as F
from torchsal.functional.li.boundaries import sobel_magnitude
from torchsal.nn import HyperedgeSaliency


def test_hard_incidence_is_one_partition_a_scale():
    points = torch.tensor([0.0, 0.05, 1.0, 1.05, 9.0]).unsqueeze(-1)
    incidence = F.hypergraph_incidence(points, torch.tensor([0.1, 1.5]), 20, temperature=0.0)
    hyperedges = [
        sorted(column.nonzero().flatten().tolist() for column in scale if column.any())
        for scale in incidence.T.chunk(2)
    ]
    assert hyperedges == [[[0, 1], [2, 3], [4]], [[0, 1, 2, 3], [4]]]
    assert set(incidence.unique().tolist()) == {0, 1}


@pytest.mark.parametrize("temperature", [0.0, 0.1])
def test_every_vertex_is_covered_once_a_scale(temperature):
    incidence = F.hypergraph_incidence(torch.rand(4, 50, 3), torch.tensor([0.05, 0.2]), 5, 16, temperature)
    assert_close(incidence.unflatten(-1, (2, 16)).sum(-1), torch.ones(4, 50, 2))


def test_strong_edges_are_the_top_tenth_of_sobel(photos):
    grey = photos[:, 1:2].double() + 1e-3 * torch.rand(3, 1, 120, 160)
    magnitude = sobel(grey, eps=0)
    assert_close(sobel_magnitude(grey), magnitude, atol=1e-6, rtol=0)
    threshold = magnitude.flatten(1).quantile(0.9, 1).view(-1, 1, 1, 1)
    assert torch.equal(F.strong_edges(grey) == 1, magnitude > threshold)


def test_saliency_matches_equations_5_and_9_on_pixels():
    labels = torch.randint(6, (1, 5, 6)).repeat_interleave(3, 1).repeat_interleave(3, 2)
    labels[0, 4, 3:12] = torch.arange(9) % 6  # thin parts, whose pixels have several neighbours outside
    strong = (torch.rand(1, 1, 15, 18) < 0.4).double()
    clusters, omega = torch.randint(3, (6, 2)), torch.tensor([1.0, 2.5]).double()
    incidence = torch.nn.functional.one_hot(clusters, 3).flatten(1).double()
    expected = np.zeros(6)
    for edge in range(6):
        inside = incidence[:, edge].bool()[labels[0]].numpy()
        m_g = inside & ~binary_erosion(inside, border_value=1)
        rho = inside[0].sum() + inside[-1].sum() + inside[:, 0].sum() + inside[:, -1].sum()
        gamma = float(omega[edge // 3]) * ((strong[0, 0].numpy() * m_g).sum() - rho)
        expected += gamma * incidence[:, edge].numpy()
    edges, border = (
        F.band_sums(strong, labels, incidence[None], 2)[0, 0],
        F.border_lengths(labels, 6)[0].sum(0),
    )
    result = F.vertex_saliency(incidence, F.hyperedge_saliency(incidence, edges, border, omega))
    np.testing.assert_allclose(result, expected, atol=1e-12)


def test_a_graph_of_contacts_gives_each_hyperedge_its_cut():
    labels = torch.tensor([[[0, 0, 1], [0, 2, 1], [3, 2, 1]]])
    contacts = F.boundary_sums(torch.full((1, 1, 3, 3), 0.5), labels, 4)[0, 0]
    incidence = torch.tensor([[1.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    assert F.hyperedge_saliency(incidence, contacts, torch.zeros(4), torch.ones(1)).tolist() == [5, 5, 2]


def test_overlapping_hyperedges_give_equation_5_once_the_modes_are_reached():
    points = torch.eye(3).double()[torch.arange(12) % 3] + 0.02 * torch.randn(12, 3)
    bandwidths, edges, border = (
        torch.tensor([0.15, 3.0]),
        torch.rand(12, 12).double(),
        torch.rand(12).double(),
    )
    merged = F.hypergraph_incidence(points, bandwidths, 30, 12, 0.0)
    overlapping = F.overlapping_incidence(points, bandwidths, 30, 0.0)
    assert_close(
        HyperedgeSaliency([1.0, 2.0], average=True)(overlapping, edges, border),
        HyperedgeSaliency([1.0, 2.0])(merged, edges, border),
    )


def test_pairwise_saliency_matches_equation_6():
    features, adjacent = torch.rand(7, 3).double(), (torch.rand(7, 7) < 0.5).fill_diagonal_(False)
    expected = [sum((features[i] - features[j]).norm() for j in range(7) if adjacent[i, j]) for i in range(7)]
    np.testing.assert_allclose(F.pairwise_saliency(features, adjacent), expected, atol=1e-12)


def test_gradcheck():
    def free(*shape):
        return (torch.rand(shape).double() + 0.2).requires_grad_()

    gradcheck = torch.autograd.gradcheck
    assert gradcheck(lambda *args: F.hypergraph_incidence(*args, 2, 4, 0.5), (free(6, 2), free(2)))
    assert gradcheck(lambda *args: F.overlapping_incidence(*args, 2), (free(6, 2), free(2)))
    assert gradcheck(F.hyperedge_saliency, (free(4, 6) / 2, free(4, 4), free(4), free(2), free(4, 4)))
    assert gradcheck(F.pairwise_saliency, (free(4, 2), free(4, 4)))
    labels = torch.randint(3, (1, 4, 5))
    assert gradcheck(
        lambda maps, shares: F.band_sums(maps, labels, shares, 2), (free(1, 1, 4, 5), free(1, 3, 4) / 2)
    )
    assert gradcheck(
        lambda maps: F.boundary_sums(F.strong_edges(maps, 0.3, 0.5), labels, 3), free(1, 2, 4, 5)
    )
