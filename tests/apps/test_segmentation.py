import numpy as np
import pytest
import torch

from torchsal.apps import adaptive_mask, cutout, overlay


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
    assert not cutout(random(3, 9, 9), saliency).any()


@pytest.mark.parametrize("side", [5, 18])
def test_a_cutout_keeps_the_object_whatever_its_size_and_nothing_else(side):
    image, inside = random(3, 20, 20), torch.zeros(20, 20, dtype=torch.bool)
    inside[:side, :side] = True
    result = cutout(image, 0.8 * inside + 0.1 * random(1, 20, 20))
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
