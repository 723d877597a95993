"""Where the coarse logits are right about a thin, small or faint object, the refiner does not lose it."""

import pytest
import torch
from torch.nn.functional import avg_pool2d, interpolate

from tests.pictures import four_photos
from torchsal.nn import HarmonicRefiner


def shapes(height, width):
    y, x = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    return {
        "pole 4": (x >= 203) & (x < 207) & (y > 40),
        "pole 8": (x >= 192) & (x < 200) & (y > 40),
        "pole 12": (x >= 250) & (x < 262) & (y > 40),
        "wire 4": (y - 0.3 * x - 50).abs() < 2.1,
        "wire 10": (y - 0.001 * (x - 200) ** 2 - 90).abs() < 5,
        "disc 24": (x - 301) ** 2 + (y - 150) ** 2 < 144,
        "square 24": (x >= 96) & (x < 120) & (y >= 64) & (y < 88),
    }


def iou(logits, masks):
    return ((logits > 0) & masks).sum((1, 2, 3)) / ((logits > 0) | masks).sum((1, 2, 3))


@pytest.mark.parametrize("stride", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize(("background", "contrast"), [(-3, 0.4), (-25, 0.4), (-10, 0.03)])
@torch.no_grad()
def test_iou_is_at_least_that_of_bilinear_enlargement(stride, background, contrast, request):
    if (stride, contrast) == (8, 0.03):
        reason = "the faint pole of 12 pixels, which bilinear enlargement gets almost exactly, loses 0.05"
        request.applymarker(pytest.mark.xfail(reason=reason))
    masks = torch.stack(list(shapes(256, 384).values()))[:, None]
    ground = 0.3 + 0.2 * interpolate(four_photos()[:1], (256, 384), mode="bilinear")
    images = ground + contrast * masks + 0.01 * torch.randn(len(masks), 3, 256, 384)
    logits = torch.where(avg_pool2d(masks.float(), stride) >= 0.5, 4.0, background)
    bilinear = interpolate(logits, (256, 384), mode="bilinear")
    assert (iou(HarmonicRefiner()(logits, images), masks) - iou(bilinear, masks)).min() >= -0.01


@torch.no_grad()
def test_a_pole_in_a_large_image_survives():
    masks = torch.zeros(1, 1, 1024, 2048, dtype=torch.bool)
    masks[..., 200:800, 1000:1008] = True
    images = 0.7 - 0.4 * masks + 0.02 * torch.randn(1, 3, 1024, 2048)
    assert iou(HarmonicRefiner()(torch.where(masks, 4.0, -20.0), images), masks) > 0.99
