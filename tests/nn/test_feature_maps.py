import pytest
import torch
from sklearn.linear_model import Ridge
from torch.testing import assert_close

from torchsal.nn import FacilityLocation2d, HypergraphSaliency2d, LSSVM2d

each_layer = pytest.mark.parametrize("layer", [LSSVM2d, HypergraphSaliency2d, FacilityLocation2d])


def scene(channels=24):
    """Noisy features of sky, ground and an object that is off centre."""
    regions = torch.zeros(32, 48, dtype=torch.long)
    regions[18:] = 1
    regions[8:22, 12:30] = 2
    features = torch.randn(3, channels)[regions].permute(2, 0, 1) + 0.2 * torch.randn(1, channels, 32, 48)
    return features, (regions == 2)[None, None]


@each_layer
@pytest.mark.parametrize("channels", [8, 384])
def test_the_object_stands_out(layer, channels):
    features, inside = scene(channels)
    cue = layer()(features)
    assert cue[inside].quantile(0.05) > cue[~inside].quantile(0.95)


@each_layer
def test_the_features_scale_and_offset_do_not_matter(layer):
    features = scene()[0].double()
    assert_close(layer()(features * 300 + 7), layer()(features))


@each_layer
def test_constant_features_give_zeros(layer):
    assert not layer()(torch.rand(2, 5, 1, 1).expand(2, 5, 9, 13)).any()


def test_lssvm_is_ridge_regression_on_both_classes():
    features, foreground, background = torch.rand(1, 7, 5, 5).double().split([5, 1, 1], 1)
    cells = features.flatten(2)[0].T
    cells = (cells - cells.mean(0)) / cells.var(0, correction=0).sum().sqrt()
    weights = torch.cat([part.flatten() / part.sum() for part in (foreground, background)])
    oracle = Ridge(1 / 4).fit(cells.repeat(2, 1), [1] * 25 + [-1] * 25, weights)
    result = LSSVM2d(c=4.0, grid=5)(features, foreground, background)
    assert_close(result.flatten(), torch.tensor(oracle.predict(cells)), atol=1e-5, rtol=0)


def test_a_prior_of_any_size_chooses_the_region():
    features, inside = scene()
    sky = torch.zeros(1, 1, 8, 8)
    sky[..., :2, :] = 1
    for cue in (LSSVM2d()(features, sky, 1 - sky), FacilityLocation2d()(features, sky)):
        assert cue[..., :4, :].mean() > cue[inside].mean()


def test_an_empty_class_gives_finite_gradients():
    features = scene()[0].requires_grad_()
    LSSVM2d()(features, torch.zeros(1, 1, 4, 4)).square().sum().backward()
    assert features.grad.isfinite().all()


def test_a_prior_for_another_batch_is_named():
    with pytest.raises(ValueError, match="prior of shape"):
        FacilityLocation2d()(scene()[0], torch.rand(2, 1, 4, 4))
