import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view

from torchsal.apps import best_window, crop


def scene():
    saliency = torch.zeros(1, 60, 100)
    saliency[:, 20:30, 60:70] = 1
    return saliency.expand(3, -1, -1), saliency


def test_the_window_is_within_a_hundredth_of_brute_force():
    rng = np.random.default_rng(0)
    for _ in range(100):
        rows, columns = rng.integers(2, 30, 2)
        height, width = rng.integers(1, [rows + 1, columns + 1])
        saliency = rng.random((rows, columns)) ** 8
        held = sliding_window_view(saliency - saliency.min(), (height, width)).sum((2, 3))
        assert (
            held[best_window(torch.tensor(saliency)[None], width=width, height=height)] >= 0.99 * held.max()
        )


def test_an_object_that_fits_is_centred():
    image, saliency = scene()
    assert torch.equal(crop(image, saliency, width=40, height=30), image[:, 10:40, 45:85])


def test_a_constant_map_gives_the_centre():
    assert best_window(torch.ones(1, 60, 100), width=40, height=30) == (15, 30)


@pytest.mark.parametrize(
    ("aspect", "size"), [(1, (60, 60)), (4, (25, 100)), (1e-9, (60, 1)), (1e9, (1, 100))]
)
def test_an_aspect_ratio_gives_the_largest_such_window(aspect, size):
    result = crop(*scene(), aspect=aspect)
    assert result.shape[1:] == size
    assert result.max() == 1


@pytest.mark.parametrize("side", [12, 300])
def test_a_thumbnail_is_the_largest_window_scaled(side):
    result = crop(*scene(), width=side, height=side, scale=True)
    assert result.shape == (3, side, side)
    assert result.mean() == pytest.approx(100 / 60**2, rel=0.01)


def test_each_image_of_a_batch_gets_its_own_window():
    images, maps = (torch.stack([one, one.flip(-1)]) for one in scene())
    assert crop(images, maps, width=10, height=10).all()


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"width": 101, "height": 5}, "does not fit in a 100x60"),
        ({"width": 0, "height": 5}, "above 0"),
        ({"width": 2.5, "height": 5}, "whole pixels"),
        ({"width": 10**5, "height": 10**5, "scale": True}, "limit"),
        ({"width": 5}, "or aspect alone"),
        ({"width": 5, "height": 5, "aspect": 1}, "or aspect alone"),
        ({"aspect": float("nan")}, "above 0"),
    ],
)
def test_a_bad_request_is_explained(request_, message):
    with pytest.raises(ValueError, match=message):
        crop(*scene(), **request_)
