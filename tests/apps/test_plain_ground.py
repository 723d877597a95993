"""Each test gives ``matte`` a poor map of a drawn object, whose exact alpha is known."""

import pytest
import torch
from torch.nn.functional import avg_pool2d, interpolate, max_pool2d

from tests.pictures import four_photos
from torchsal.apps import cutout, matte
from torchsal.apps.matting import firm_up

Y, X = torch.meshgrid(torch.arange(300.0), torch.arange(400.0), indexing="ij")
RADIUS = (X - 200).hypot(Y - 130)
BODY = ((X - 200).abs() < 60) & ((Y - 220).abs() < 50)


def picture(ground, *layers):
    image = torch.tensor(ground).view(3, 1, 1).repeat(1, 300, 400)
    for alpha, colour in layers:
        image = image.lerp(torch.tensor(colour).view(3, 1, 1), alpha.float())
    return image


def blurred(mask, side=7):
    return avg_pool2d(mask[None].float(), side, 1, side // 2).clamp(0.01, 0.99)


def iou(alpha, wanted):
    return ((alpha[0] > 0.5) & wanted).sum() / ((alpha[0] > 0.5) | wanted).sum()


@pytest.mark.parametrize("scale", [1, 3])
def test_a_chain_that_the_map_misses_is_kept_and_its_inside_is_not(scale):
    chain = ((RADIUS - 90).abs() < 1.5) & ~BODY
    image = picture([1.0, 1, 1], (chain, [0.8, 0.6, 0.2]), (BODY, [0.1, 0.4, 0.3])) - 0.0001 * X
    image, saliency, wanted = (
        interpolate(maps[None].float(), scale_factor=scale)[0]
        for maps in (image, blurred(BODY), (chain | BODY)[None])
    )
    assert iou(matte(image, saliency, "fine"), wanted[0] > 0) > 0.98


def test_a_pale_part_is_kept_whole_if_the_map_has_most_of_it():
    cap = ((X - 200).abs() < 30) & (Y > 70) & (Y <= 170)
    image = picture([1.0, 1, 1], (cap, [0.96] * 3), (BODY, [0.1, 0.4, 0.3]))
    assert iou(matte(image, blurred(BODY | (cap & (Y > 105))), "fine"), BODY | cap) > 0.98


@pytest.mark.parametrize("has_outline", [True, False])
def test_white_on_white_stays_where_the_map_says_so(has_outline):
    head = RADIUS < 60
    image = picture([1.0, 1, 1], (head & (RADIUS > 58) & has_outline, [0.1] * 3), (BODY, [0.7, 0.1, 0.1]))
    assert iou(matte(image, blurred(BODY | head), "fine"), BODY | head) > 0.97


def test_no_green_is_left_between_hairs_or_in_them():
    fur = ((RADIUS < 70) | ((RADIUS < 90) & ((X - 200).atan2(Y - 130).mul(50).sin() > 0.2))).float()
    alpha = avg_pool2d(fur[None], 3, 1, 1)[0].lerp(fur, 0.5)
    result = cutout(picture([0.1, 0.8, 0.2], (alpha, [0.7, 0.45, 0.2])), blurred(RADIUS < 88), "fine")
    assert iou(result[3:], alpha > 0.5) > 0.97
    assert (result[1] - result[0])[result[3] > 0.5].max() < 0.08


def test_a_shadow_and_a_separate_mark_are_left_out():
    shadow = 0.6 * blurred(((X - 270).abs() < 70) & ((Y - 255).abs() < 15), 9)[0]
    image = picture(
        [0.9] * 3, (shadow, [0.0] * 3), ((Y == 20) & (X > 30) & (X < 90), [0.0] * 3), (BODY, [0.1, 0.2, 0.7])
    )
    assert iou(matte(image, blurred(BODY), "fine"), BODY) > 0.97


def test_what_a_user_has_marked_is_never_overruled():
    image, saliency = picture([1.0, 1, 1], (BODY, [0.1, 0.4, 0.3])), blurred(BODY)
    saliency[:, :, 230:] = 0
    assert iou(matte(image, saliency, "fine"), BODY & (X < 230)) > 0.99


def test_an_ordinary_photo_keeps_its_map():
    photos = four_photos()
    saliency = interpolate(
        blurred(max_pool2d(BODY[None].float(), 9, 1, 4)[0])[None], photos.shape[2:]
    ).expand(4, -1, -1, -1)
    torch.testing.assert_close(matte(photos, saliency, "fine"), firm_up(saliency), atol=1 / 255, rtol=0)


@pytest.mark.parametrize("size", [(1, 2), (2, 1), (3, 3), (1, 3000), (2500, 2), (1025, 7)])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_a_plain_picture_of_any_shape_keeps_its_object(size, dtype):
    inside = torch.arange(size[0] * size[1]).view(1, *size) >= size[0] * size[1] // 2
    alpha = matte(
        torch.where(inside, 0.2, 1.0).expand(3, -1, -1).to(dtype), (0.01 + 0.98 * inside).to(dtype), "fine"
    )
    assert alpha.dtype == dtype and iou(alpha, inside[0]) > 0.99
