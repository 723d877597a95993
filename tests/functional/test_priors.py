import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates
from skimage.color import rgb2hsv, rgb2lab

from torchsal._ops.colour import colour_descriptor, lab, smooth_hue
from torchsal.functional.jiang.priors import centre_prior, colour_prior


def test_centre_prior_matches_its_formula():
    y, x = np.mgrid[:9, :9] - 4
    expected = np.exp(-(y**2 + x**2) / (2 * (y**2 + x**2).mean()))
    np.testing.assert_allclose(
        centre_prior(torch.rand(1, 3, 9, 9).double(), torch.tensor(2.0))[0, 0], expected
    )


def test_colour_prior_matches_its_formula():
    image, histograms = torch.rand(1, 3, 5, 6).double(), torch.rand(2, 8, 8).double() / 32
    lifted = image[0].numpy() + 1 / 255
    evidence = map_coordinates(
        histograms[0] - histograms[1], lifted[:2] / lifted.sum(0) * 8 - 0.5, order=1, mode="nearest"
    )
    expected = np.exp(evidence / 0.02)
    np.testing.assert_allclose(
        colour_prior(image, histograms, torch.tensor(0.02).double())[0, 0],
        expected / expected.max(),
        rtol=1e-6,
    )


def test_descriptor_is_scaled_lab_and_hue_with_their_roots():
    image = (
        torch.rand(6, 7, 3).argsort(-1).permute(2, 0, 1) + 0.8 * torch.rand(1, 3, 6, 7).double()
    ) / 3  # vivid
    pixels = image[0].permute(1, 2, 0).numpy()
    plain = np.dstack(
        [(rgb2lab(pixels) + np.array([0, 128, 128])) / [100, 255, 255], rgb2hsv(pixels)[..., 0]]
    )
    expected = np.dstack([plain, np.sqrt(plain.clip(1e-3))])
    np.testing.assert_allclose(colour_descriptor(image, lab(image))[0].permute(1, 2, 0), expected, atol=1e-5)


@pytest.mark.parametrize("colour", [(0.5, 0.5, 0.5), (0.0, 0.0, 0.0), (0.8, 0.2, 0.2), (0.7, 0.7, 0.2)])
def test_hue_has_no_jump_and_its_true_gradient_around_grey_red_and_yellow(colour):
    at = torch.tensor(colour).double().view(1, 3, 1, 1)
    around = at + torch.randn(40, 3, 1, 1) * torch.logspace(-6, -1.5, 40).view(-1, 1, 1, 1)
    steps = (smooth_hue(around, 0.02) - smooth_hue(at, 0.02)).abs().flatten()
    assert (steps <= 150 * (around - at).flatten(1).norm(dim=1)).all()
    points = torch.cat([at, around[20::3]]).requires_grad_()
    assert torch.autograd.gradcheck(lambda images: smooth_hue(images, 0.02), points, eps=1e-9)


def test_gradcheck():
    image, histograms = torch.rand(1, 3, 3, 3).double().requires_grad_(), torch.rand(2, 8, 8).double()
    sigma = torch.tensor(0.7).double().requires_grad_()
    assert torch.autograd.gradcheck(colour_prior, (image, histograms, sigma))
    assert torch.autograd.gradcheck(centre_prior, (image.detach(), sigma))
    assert torch.autograd.gradcheck(lambda image: colour_descriptor(image, lab(image)), image)
