import numpy as np
import torch
from scipy.ndimage import map_coordinates
from skimage.color import rgb2hsv, rgb2lab

from torchsal.functional.colour import colour_descriptor, lab
from torchsal.functional.priors import centre_prior, colour_prior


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
    image = torch.rand(1, 3, 6, 7).double() * 0.8 + 0.1
    pixels = image[0].permute(1, 2, 0).numpy()
    plain = np.dstack(
        [(rgb2lab(pixels) + np.array([0, 128, 128])) / [100, 255, 255], rgb2hsv(pixels)[..., 0]]
    )
    expected = np.dstack([plain, np.sqrt(plain.clip(1e-3))])
    np.testing.assert_allclose(colour_descriptor(image, lab(image))[0].permute(1, 2, 0), expected, atol=1e-5)


def test_gradcheck():
    image, histograms = torch.rand(1, 3, 3, 3).double().requires_grad_(), torch.rand(2, 8, 8).double()
    sigma = torch.tensor(0.7).double().requires_grad_()
    assert torch.autograd.gradcheck(colour_prior, (image, histograms, sigma))
    assert torch.autograd.gradcheck(centre_prior, (image.detach(), sigma))
    assert torch.autograd.gradcheck(lambda image: colour_descriptor(image, lab(image)), image)
