import numpy as np
import pytest
import torch
from scipy.stats import norm
from sklearn.metrics import adjusted_rand_score
from torch.testing import assert_close

from torchsal.functional import mean_shift
from torchsal.nn import MeanShift


def test_matches_equation_8():
    points = torch.randn(2, 2, 15, 4, dtype=torch.float64)
    data = expected = points[1, 0].numpy()
    for _ in range(5):
        weights = np.exp(-((expected[:, None] - data) ** 2).sum(-1) / 0.8**2 / 2)
        expected = weights @ data / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(mean_shift(points, 0.8, 5)[1, 0], expected, atol=1e-12)


def test_each_step_climbs_the_density_of_equation_7():
    points = torch.randn(40, 1, dtype=torch.float64)
    heights = [norm.pdf(mean_shift(points, 0.3, steps), points.T, 0.3).mean(1) for steps in range(6)]
    assert (np.diff(heights, axis=0) > -1e-12).all()


@pytest.mark.parametrize("hard", [False, True])
def test_compressed_queries_find_the_same_modes_and_a_lone_point(hard):
    truth = torch.cat([torch.arange(120) % 3, torch.tensor([3])])
    points = 4 * torch.eye(4)[truth] + 0.2 * torch.randn(121, 4)
    modes = MeanShift(0.6, 20, queries=12, hard=hard)(points)
    assert_close(modes, mean_shift(points, 0.6, 20), atol=1e-3, rtol=0)
    assert adjusted_rand_score(truth, modes.argmax(-1)) == 1


def test_gradcheck():
    points, bandwidth = torch.randn(2, 6, 2).double(), torch.tensor(0.9).double()
    assert torch.autograd.gradcheck(mean_shift, (points.requires_grad_(), bandwidth.requires_grad_(), 3))
    assert torch.autograd.gradcheck(MeanShift(1.0, 2, queries=3, temperature=1.0), points)


@pytest.mark.parametrize("bandwidth", [0, -1.0, float("nan")])
def test_the_bandwidth_must_be_positive(bandwidth):
    with pytest.raises(ValueError, match="expected bandwidth above 0"):
        mean_shift(torch.rand(4, 2), bandwidth, 3)
