from functools import partial

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view

from torchsal.apps import best_window, crop, retarget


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


def bust(zoom=1):
    """A head from row 20 to 50, under a thin aerial and over broad shoulders."""
    saliency = torch.zeros(1, 150, 100)
    saliency[:, :20, 50] = saliency[:, 20:50, 40:60] = saliency[:, 50:, 15:85] = 1
    return saliency.repeat_interleave(zoom, 1).repeat_interleave(zoom, 2)


@pytest.mark.parametrize("zoom", [1, 7])
@pytest.mark.parametrize(("width", "height"), [(100, 56), (30, 40), (100, 128)])
def test_a_subject_that_cannot_fit_keeps_its_head(zoom, width, height):
    size = {"width": width * zoom, "height": height * zoom}
    top, left = (place / zoom for place in best_window(bust(zoom), **size))
    assert 10 <= top < 20 and 60 - width <= left <= 40
    assert best_window(bust(zoom), **size, keep_head=False)[0] / zoom > 20


def test_what_is_protected_comes_before_the_saliency_and_the_head():
    protect = torch.zeros(1, 150, 100, dtype=torch.bool)
    protect[:, 100:110, :5] = True
    assert best_window(bust(), width=50, height=40, protect=protect) == (70, 0)
    for saliency in (torch.zeros(1, 150, 100), bust() * (torch.arange(100) > 70)):
        assert (
            crop(protect.float().expand(3, -1, -1), saliency, width=20, height=20, protect=protect).sum()
            == 150
        )
    with pytest.raises(TypeError, match="bool"):
        best_window(bust(), width=5, height=5, protect=protect.float())


@pytest.mark.parametrize("resize", [partial(crop, scale=True), retarget])
def test_transparency_is_kept_and_hidden_colours_do_not_bleed(resize):
    alpha = scene()[1]
    result = resize(torch.cat([alpha, 1 - alpha, 1 - alpha, alpha]), alpha, width=33, height=33)
    visible = result[3] > 0.01
    assert 0 < visible.sum() < 200 and (result[:3, visible].T - torch.tensor([1, 0, 0])).abs().max() < 1e-4
