import numpy as np
import pytest
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from torchsal.functional.jiang.contrast import colour_contrast, spatial_compactness
from torchsal.functional.jiang.graphs import cluster_representatives, gaussian_smooth, knn_affinity


@pytest.mark.parametrize("k", [3, 50])
def test_knn_graph_has_local_scaling(k):
    points, position = torch.rand(20, 3).double(), torch.rand(20)
    distance, allowed = torch.cdist(points, points), (position - position.unsqueeze(1)).abs() < 0.3
    nearest = [
        sorted((j for j in range(20) if j != i and allowed[i, j]), key=lambda j: distance[i, j])[:k]
        for i in range(20)
    ]
    sigma = [distance[i, nearest[i][-1]] for i in range(20)]
    expected = np.zeros((20, 20))
    for i in range(20):
        for j in nearest[i]:
            expected[i, j] = expected[j, i] = torch.exp(-(distance[i, j] ** 2) / (sigma[i] * sigma[j]))
    np.testing.assert_allclose(knn_affinity(distance.square(), allowed, k), expected, atol=1e-12)


def test_candidates_are_one_from_each_of_scipys_clusters():
    weights = torch.rand(2, 30, 30).double().triu(1)
    weights, valid = weights + weights.mT, torch.arange(30) < torch.tensor([[30], [21]])
    for affinity, kept, chosen in zip(
        weights, valid, cluster_representatives(weights, 6, valid), strict=True
    ):
        tree = linkage(squareform(1 - affinity[kept][:, kept], checks=False), "average")
        assert sorted(fcluster(tree, 6, "maxclust")[chosen[kept].numpy()]) == [1, 2, 3, 4, 5, 6]
        assert chosen.sum() == 6


@pytest.mark.parametrize("within", [True, False])
def test_region_saliency_matches_section_3_4(within):
    colours, positions, region = torch.rand(15, 3).double(), torch.rand(15, 2).double(), torch.arange(15) % 4
    members = [region == index for index in range(4)]
    contrast = torch.tensor(
        [
            sum(
                other.sum() * torch.cdist(colours[own], colours[other]).mean()
                for other in members
                if within or other is not own
            )
            for own in members
        ]
    )
    spread = torch.tensor(
        [
            sum((positions[own] - positions[other].mean(0)).norm(dim=1).mean() for other in members)
            for own in members
        ]
    )
    compactness = 1 - spread / spread.max()
    regions = torch.nn.functional.one_hot(region, 6).double()  # two steps opened nothing
    np.testing.assert_allclose(
        colour_contrast(regions, torch.cdist(colours, colours), within)[:4], contrast / contrast.max()
    )
    np.testing.assert_allclose(
        spatial_compactness(regions, positions)[:4], compactness / compactness.max(), atol=1e-12
    )


def test_the_candidate_of_a_cluster_is_its_member_of_most_merit():
    affinity, valid = (
        torch.block_diag(torch.ones(3, 3), torch.ones(2, 2))[None] - torch.eye(5),
        torch.ones(1, 5).bool(),
    )
    chosen = cluster_representatives(affinity, 2, valid, torch.tensor([[1.0, 7, 6, 0, 2]]))
    assert chosen[0].nonzero().flatten().tolist() == [1, 4]


def test_smoothing_is_a_weighted_mean_of_the_valid_nodes():
    values, cost, valid = torch.rand(6).double(), torch.rand(6, 6).double(), torch.arange(6) < 4
    expected = [np.average(values[:4], weights=np.exp(-cost[i, :4].numpy())) for i in range(4)]
    np.testing.assert_allclose(gaussian_smooth(values, cost, valid), [*expected, 0, 0])


def test_gradcheck():
    gaps, regions = torch.rand(6, 6).double().requires_grad_(), torch.rand(6, 3).double().requires_grad_()
    everyone = torch.ones(6, 6, dtype=torch.bool)

    def saliency(regions, gaps):
        return colour_contrast(regions, gaps) + spatial_compactness(regions, gaps[:, :2])

    assert torch.autograd.gradcheck(lambda gaps: knn_affinity(gaps + gaps.T, everyone, 2), gaps)
    assert torch.autograd.gradcheck(lambda gaps: gaussian_smooth(gaps[0], gaps, everyone[0]), gaps)
    assert torch.autograd.gradcheck(saliency, (regions, gaps))
