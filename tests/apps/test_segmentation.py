import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from torchsal.apps import adaptive_mask, cutout, flatten, matte, object_mask, overlay, trim


def random(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def test_the_mask_is_twice_the_mean_of_each_stretched_map():
    maps = random(3, 1, 20, 30).double() ** torch.tensor([0.5, 3, 6]).view(3, 1, 1, 1)
    for saliency, mask in zip(maps.numpy(), adaptive_mask(0.2 + maps / 2), strict=True):
        scaled = (saliency - saliency.min()) / np.ptp(saliency)
        np.testing.assert_array_equal(mask, scaled >= min(2 * scaled.mean(), 0.9))


@pytest.mark.parametrize("level", [0.0, 0.4, 1.0])
def test_a_constant_map_gives_an_empty_mask_and_cutout(level):
    saliency = level + 1e-7 * random(1, 9, 9)
    assert not adaptive_mask(saliency).any()
    assert not cutout(random(3, 9, 9), saliency, "relative").any()


@pytest.mark.parametrize("side", [5, 18])
def test_a_cutout_keeps_the_object_whatever_its_size_and_nothing_else(side):
    image, inside = random(3, 20, 20), torch.zeros(20, 20, dtype=torch.bool)
    inside[:side, :side] = True
    result = cutout(image, 0.8 * inside + 0.01 * random(1, 20, 20), "fine")
    assert torch.equal(result[3], inside.float())
    assert torch.equal(result[:3, inside], image[:, inside])
    assert not result[:, ~inside].any()


def test_the_overlay_runs_from_black_through_red_and_yellow_to_white():
    image, saliency = random(3, 1, 4), torch.linspace(0, 1, 4).view(1, 1, 4)
    heat = torch.tensor([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1]]).T[:, None]
    torch.testing.assert_close(overlay(image, saliency, 0.25), 0.75 * image + 0.25 * heat)


@pytest.mark.parametrize("application", [cutout, overlay])
def test_bad_input_is_explained(application):
    image, saliency = random(3, 4, 5), random(1, 4, 5)
    with pytest.raises(ValueError, match=r"\(3, 5, 4\), as its map, got \(3, 4, 5\)"):
        application(image, saliency.mT)
    with pytest.raises(ValueError, match=r"\[0,1\]"):
        application(image * 255, saliency)
    with pytest.raises(ValueError, match="finite"):
        application(image, saliency * torch.nan)
    with pytest.raises(ValueError, match=r"got \(4, 5\)"):
        application(image, saliency[0])


def test_an_object_that_fills_most_of_the_frame_is_kept():
    saliency = torch.zeros(1, 10, 10)
    saliency[:, :7] = torch.linspace(0.95, 1, 70).view(7, 10)
    assert torch.equal(adaptive_mask(saliency), saliency > 0)


def disc(radius, softness=1.0, side=160):
    """The alpha (1,side,side) of a central disc whose edge is so many pixels wide."""
    places = torch.arange(side) - (side - 1) / 2
    return ((radius - places.hypot(places[:, None])) / softness + 0.5).clamp(0, 1)[None]


RED = torch.tensor([0.8, 0.1, 0.1]).view(3, 1, 1)


def test_a_soft_edge_is_kept_and_has_the_objects_own_colour():
    alpha = disc(40, softness=3)
    backdrop = torch.stack([torch.zeros(160), torch.ones(160), torch.linspace(0, 1, 160)])[:, None]
    image = RED * alpha + backdrop * (1 - alpha)
    result = cutout(image, alpha, "fine")
    assert (result[3:] - alpha).abs().max() < 0.08
    edge = (alpha[0] > 0.2) & (alpha[0] < 0.8)
    assert (result[:3] - RED)[:, edge].abs().mean() < 0.03 < 0.3 < (image - RED)[:, edge].abs().mean()
    hard = cutout(image, alpha, "fine", hard_edge=True)
    assert hard[3:].equal((alpha > 0.5).float()) and not hard[:, hard[3] == 0].any()


def test_doubt_away_from_the_outline_is_neither_haze_nor_a_ghost():
    probability = 0.3 + 0.4 * disc(40)
    assert (matte(random(3, 160, 160), probability, "fine") - disc(40)).abs().max() < 0.1


@pytest.mark.parametrize("kind", ["coarse", "fine"])
def test_a_probability_that_is_all_but_zero_is_not_stretched(kind):
    saliency = 0.05 * disc(40, softness=60)
    assert not cutout(random(3, 160, 160), saliency, kind).any() and not object_mask(saliency, kind).any()
    assert object_mask(saliency, "relative").any()


@pytest.mark.parametrize(("kind", "height"), [("coarse", 1.0), ("relative", 0.2)])
def test_a_blurred_map_leaves_no_rim(kind, height):
    alpha = disc(20)
    saliency = height * torch.from_numpy(gaussian_filter(disc(22), (0, 4, 4)))
    result = cutout(RED * alpha + 1 - alpha, saliency, kind)
    assert (result[3:] - alpha).abs().sum() < 0.06 * alpha.sum()


def test_the_images_own_transparency_is_kept():
    ring = disc(50, softness=4) * (1 - disc(25, softness=4))
    image = torch.cat([torch.where(ring > 0, RED, random(3, 160, 160)), ring])
    result = cutout(image, disc(56), "fine")
    torch.testing.assert_close(result[3:], ring, atol=1 / 255, rtol=0)
    torch.testing.assert_close(flatten(result), flatten(image), atol=1 / 255, rtol=0)


def test_a_batch_gives_each_images_cutout():
    maps = torch.stack([disc(8, side=32), 0 * disc(8, side=32)])
    images = RED * maps + 1 - maps
    torch.testing.assert_close(
        cutout(images, maps), torch.stack(list(map(cutout, images, maps, strict=True)))
    )


@pytest.mark.parametrize(("margin", "shape"), [(0, (10, 20)), (4, (16, 28)), (0.1, (14, 24))])
def test_trimming_leaves_a_margin_as_far_as_the_picture_reaches(margin, shape):
    picture = torch.zeros(4, 50, 60)
    assert trim(picture, margin).shape == picture.shape
    picture[:, 2:12, 30:50] = 1
    assert trim(picture, margin).shape[1:] == shape and trim(picture, margin).sum() == picture.sum()


def test_logits_and_unknown_kinds_are_refused():
    with pytest.raises(ValueError, match="take the sigmoid"):
        cutout(random(3, 4, 5), 10 * random(1, 4, 5) - 5)
    with pytest.raises(ValueError, match="one of relative, coarse, fine, got 'soft'"):
        object_mask(random(1, 4, 5), "soft")
