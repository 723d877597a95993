import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from torch.testing import assert_close

from torchsal.functional import ls_svm
from torchsal.functional.li.windows import centre_surround_saliency
from torchsal.nn import LSSVM


def problem(*shape):
    features = torch.randn(*shape, dtype=torch.float64)
    return features, torch.randn(shape[:-1]).sign().double(), torch.rand(shape[:-1]).double() + 0.01


def equation_2(kernel, labels, weights, c):
    system = np.ones((len(labels) + 1,) * 2)
    system[0, 0] = 0
    system[1:, 1:] = np.asarray(kernel) + np.diag(1 / (c * np.asarray(weights)))
    solution = np.linalg.solve(system, np.r_[0, labels])
    return solution[1:], solution[0]


@pytest.mark.parametrize("samples", [1, 9, 160])
def test_matches_equation_2(samples):
    features, labels, weights = problem(2, 3, samples, 5)
    alpha, bias = ls_svm(features, labels, weights, 0.7)
    expected = equation_2(features[1, 2] @ features[1, 2].T, labels[1, 2], weights[1, 2], 0.7)
    np.testing.assert_allclose(alpha[1, 2], expected[0], atol=1e-10)
    np.testing.assert_allclose(bias[1, 2], expected[1], atol=1e-10)


def test_linear_layer_is_weighted_ridge_and_scores_unweighted_samples():
    features, labels, weights = problem(30, 4)
    weights[20:] = 0
    ridge = Ridge(alpha=1 / 2.0).fit(features[:20], labels[:20], weights[:20].numpy())
    decisions = LSSVM(2.0)(features, labels, weights).detach()
    np.testing.assert_allclose(decisions, ridge.predict(features), atol=1e-6)


def test_rbf_layer_matches_equation_2():
    features, labels, weights = problem(20, 4)
    kernel = rbf_kernel(features, gamma=1 / (2 * 1.5**2))
    alpha, bias = equation_2(kernel, labels, weights, 3.0)
    decisions = LSSVM(3.0, "rbf", 1.5)(features, labels, weights).detach()
    np.testing.assert_allclose(decisions, kernel @ alpha + bias, atol=1e-6)


def test_gradcheck():
    inputs = [value.requires_grad_() for value in (*problem(2, 5, 3), torch.tensor(0.7).double())]
    assert torch.autograd.gradcheck(ls_svm, inputs)
    assert torch.autograd.gradcheck(LSSVM(kernel="rbf"), inputs[:3])


def test_no_weight_at_all_is_finite():
    features, labels, weights = problem(6, 2)
    assert all(part.isfinite().all() for part in ls_svm(features, labels, weights * 0, 1.0))


@pytest.mark.parametrize("c", [0.0, -1.0, 0])
def test_c_must_be_positive(c):
    with pytest.raises(ValueError, match="expected c above 0"):
        ls_svm(*problem(6, 2), c)


@pytest.mark.parametrize(("stride", "reach", "c"), [(2, 3, 0.1), (4, 2, 0.3)])
def test_centre_surround_matches_equation_3(photos, stride, reach, c):
    image = photos[1:2, :, ::5, ::5].double()
    scores = centre_surround_saliency(image, torch.tensor(c).double(), stride, reach, 0.0)[0, 0]
    overhang = reach * stride + (8 - stride) // 2
    padded = np.pad(image[0], [(0, 0), (overhang,) * 2, (overhang,) * 2], mode="edge")
    offsets = [(reach, reach)] + [
        at for at in np.ndindex(2 * reach + 1, 2 * reach + 1) if at != (reach, reach)
    ]
    labels, weights = np.r_[1, [-1] * (len(offsets) - 1)], np.r_[0.5, [0.01] * (len(offsets) - 1)]
    expected = np.zeros(scores.shape)
    for row, column in np.ndindex(*scores.shape):
        corners = [((row + down) * stride, (column + across) * stride) for down, across in offsets]
        samples = np.stack([padded[:, y : y + 8, x : x + 8].ravel() for y, x in corners])
        alpha, bias = equation_2(samples @ samples.T, labels, weights, c)
        expected[row, column] = np.mean((1 - np.sign(samples[1:] @ (samples.T @ alpha) + bias)) / 2)
    assert expected.std() > 0.02
    np.testing.assert_allclose(scores, expected, atol=1e-12)


@pytest.mark.parametrize("temperature", [0.0, 0.1])
def test_a_flat_area_scores_zero(temperature):
    scores = centre_surround_saliency(torch.full((1, 3, 16, 16), 0.7), torch.tensor(0.03), 2, 3, temperature)
    assert_close(scores, torch.zeros_like(scores), atol=1e-4, rtol=0)


def test_centre_surround_gradcheck():
    inputs = torch.rand(1, 1, 8, 8).double().requires_grad_(), torch.tensor(0.5).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda *args: centre_surround_saliency(*args, 4, 1, 0.5), inputs)


@pytest.mark.parametrize(("samples", "width"), [(30, 4), (200, 16), (40, 100)])
@pytest.mark.parametrize("fitted", [0.1, 0.7, 1])
def test_features_of_any_scale_give_the_ridge_solution_or_nan(samples, width, fitted):
    features, labels, weights = problem(samples, width)
    count = round(samples * fitted)
    weights[count:] = 0
    scales = 10.0 ** torch.arange(13).double()
    batch = features * scales.view(-1, 1, 1)
    alpha, bias = ls_svm(batch, labels, weights, 1.0)
    for scale, points, decisions in zip(scales, batch, LSSVM()(batch, labels, weights).detach(), strict=True):
        if scale <= 1e4 or not decisions.isnan().all():
            # Past 1e4 the penalty no longer counts, and the oracle is the one that would lose digits.
            ridge = Ridge(max(scale.item() ** -2, 1e-10), solver="svd")
            ridge.fit(points[:count] / scale, labels[:count], weights[:count].numpy())
            np.testing.assert_allclose(decisions, ridge.predict(points / scale), atol=3e-3)
    assert alpha.isnan().all(-1).tolist() == bias.isnan().tolist()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_far_origin_changes_nothing(kernel):
    features, labels, weights = problem(30, 4)
    layer, valid = LSSVM(kernel=kernel), torch.ones(30, dtype=torch.bool)
    assert_close(
        layer(features + 1e8, labels, weights, valid), layer(features, labels, weights), atol=1e-6, rtol=0
    )


def test_an_rbf_kernel_that_rounding_would_spoil_gives_nan():
    features, labels, weights = problem(30, 4)
    assert LSSVM(kernel="rbf")(features * 1e8, labels, weights).isnan().all()


@pytest.mark.parametrize(("samples", "width"), [(40, 5), (9000, 3), (6, 20)])
def test_classes_and_queries_are_those_of_ridge_regression(samples, width):
    features, _, weights = problem(samples, width)
    labels, queries = 2.0 * torch.eye(3)[torch.randint(3, [samples])] - 1, torch.randn(2, 7, width).double()
    ridge = Ridge(alpha=1 / 2.0).fit(features + 5, labels, weights.numpy())
    decisions = LSSVM(2.0)(features + 5, labels, weights, queries=queries).detach()
    assert decisions.shape == (2, 7, 3)
    assert_close(LSSVM(2.0)(features.expand(2, -1, -1) + 5, labels, weights, queries=queries), decisions)
    np.testing.assert_allclose(decisions[1], ridge.predict(queries[1]), atol=1e-5)


def test_rbf_classes_and_queries_match_equation_2():
    features, _, weights = problem(2, 20, 4)
    labels, queries = torch.randn(2, 20, 20).sign().double(), torch.randn(2, 5, 4).double()
    valid = (torch.arange(20) < 15).expand(2, -1)
    labels[:, 15:], weights[:, 15:] = torch.nan, torch.nan
    decisions = LSSVM(3.0, "rbf", 1.0)(features, labels, weights, valid, queries).detach()
    fitted = features[1, :15]
    alpha, bias = equation_2(rbf_kernel(fitted, gamma=0.5), labels[1, :15, 7], weights[1, :15], 3.0)
    np.testing.assert_allclose(
        decisions[1, :, 7], rbf_kernel(queries[1], fitted, 0.5) @ alpha + bias, atol=1e-6
    )


@pytest.mark.parametrize(("kernel", "width"), [("linear", 2), ("linear", 7), ("rbf", 2)])
def test_gradcheck_with_classes_and_queries(kernel, width):
    features, _, weights = problem(5, width)
    inputs = [part.double().requires_grad_() for part in (features, torch.randn(5, 2), weights, features + 1)]
    layer = LSSVM(kernel=kernel)
    assert torch.autograd.gradcheck(lambda *given: layer(*given[:3], queries=given[3]), inputs)
    assert torch.autograd.gradgradcheck(lambda *given: layer(*given[:3], queries=given[3]), inputs)
