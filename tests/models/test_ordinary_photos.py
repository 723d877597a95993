import pytest
import torch
from torch.nn.functional import interpolate, pad
from torch.testing import assert_close

import torchsal
from tests.pictures import four_photos
from torchsal._ops.resampling import resample_window
from torchsal.models.parts.framing import content_window, object_window


@pytest.fixture(scope="module", params=["compact", "deep-fast"])
def model(request):
    return torchsal.create_model(request.param).requires_grad_(False)


def iou(first, second):
    return ((first > 0.5) & (second > 0.5)).sum() / ((first > 0.5) | (second > 0.5)).sum()


def test_a_window_is_resampled_as_its_crop_would_be():
    maps = interpolate(torch.rand(1, 2, 5, 7), (40, 60), mode="bilinear")
    found = resample_window(maps, torch.tensor([[0.25, 0.0]]), torch.tensor([[0.5, 0.6]]), 10, 10)
    expected = interpolate(maps[..., 20:, 12:48], 10, mode="bilinear", antialias=True)
    assert_close(found[..., 1:, 1:-1], expected[..., 1:, 1:-1])


@pytest.mark.parametrize("seed", range(30))
def test_bands_read_every_pixel_that_matters(seed):
    torch.manual_seed(seed)
    height, width, side, bands = [int(torch.randint(1, most, ())) for most in (200, 40, 50, 20)]
    maps = torch.rand(3, 2, *((height, width) if seed % 2 else (width, height)), dtype=torch.float64)
    extent = torch.cat([torch.ones(1, 2), 0.15 + 0.85 * torch.rand(2, 2)]).double()
    centre = (1 - extent) * (torch.rand(3, 2) - 0.5)
    found = resample_window(maps, centre, extent, side, side, bands)
    assert_close(found[:1], interpolate(maps[:1], side, mode="bilinear", antialias=True))
    assert_close(found, resample_window(maps, centre, extent, side, side, bands=1))


@pytest.mark.parametrize("size", [(2, 40_000), (40_000, 2)])
def test_a_long_thin_photo_is_resampled_alike(size):
    maps, whole = torch.rand(1, 1, *size, dtype=torch.float64), torch.ones(1, 2, dtype=torch.float64)
    expected = interpolate(maps, 30, mode="bilinear", antialias=True)
    assert_close(resample_window(maps, 0 * whole, whole, 30, 30), expected)


def test_a_photo_without_margins_is_taken_whole():
    assert_close(content_window(four_photos()), (torch.zeros(4, 2), torch.ones(4, 2)))


def test_the_second_look_surrounds_the_object_or_takes_all_of_an_empty_scene():
    logits = torch.full((2, 1, 100, 100), -10.0)
    logits[0, :, 10:40, 55:85] = 10
    centre, extent = object_window(logits)
    assert_close(centre, torch.tensor([[-0.22, 0.2], [0, 0]]), atol=0.02, rtol=0)
    assert_close(extent, torch.tensor([[0.55, 0.55], [1, 1]]), atol=0.02, rtol=0)


@pytest.mark.parametrize(
    ("body", "margin"), [((0.2, 0.3, 0.8), 60), ((0.95, 0.95, 0.93), 60), ((0.1, 0.5, 0.3), 0)]
)
def test_a_product_is_kept_whole_and_not_only_its_print(model, body, margin):
    y, x = torch.meshgrid(torch.linspace(-1, 1, 360), torch.linspace(-1, 1, 240), indexing="ij")
    product = x**8 + y**8 < 1
    photo = torch.where(product, torch.tensor(body).view(3, 1, 1) * (1 - 0.05 * x * x), 1.0)[None]
    photo[..., 110:250, 50:190] = interpolate(four_photos()[1:2], 140, mode="bilinear")
    assert iou(model(pad(photo, [margin] * 4, value=1.0)), pad(product, [margin] * 4)) > 0.9


def test_light_and_margins_leave_the_object_as_it_is(model):
    photos = four_photos()[1:3]
    expected = model(photos)
    assert 0.3 < expected.mean() < 0.6
    assert iou(model((photos * 255 / 6).round() / 255), expected) > 0.85
    for margins, shade in [([100, 300, 0, 0], 1.0), ([0, 0, 80, 80], 0.0)]:
        assert iou(model(pad(photos, margins, value=shade)), pad(expected, margins)) > 0.8


def test_a_tower_against_the_sky_is_not_an_empty_scene(model):
    sky = torch.tensor([0.2, 0.3, 0.6]).view(1, 3, 1, 1) * torch.linspace(0.5, 1, 300).view(-1, 1)
    photo = sky + 0.01 * torch.randn(1, 3, 300, 400)
    tower = torch.zeros(1, 1, 300, 400, dtype=torch.bool)
    tower[..., 70:, 190:206] = True
    assert iou(model(torch.where(tower, 0.7, photo).clamp(0, 1)), tower) > 0.7


def test_without_zoom_the_default_network_sees_a_mirrored_photo_alike():
    model, photos = torchsal.create_model(zoom=False).requires_grad_(False), four_photos()[1:3]
    mirrored = model.explain(photos.flip(-1))["coarse"].flip(-1)
    assert_close(mirrored, model.explain(photos)["coarse"], atol=0.02, rtol=0)


def test_a_wall_is_empty_and_a_sign_on_it_is_found(model):
    y, x = torch.meshgrid(torch.linspace(-1, 1, 300), torch.linspace(-1, 1, 400), indexing="ij")
    wall = 0.8 - 0.15 * (x * x + y * y) + 0.01 * torch.randn(1, 3, 300, 400)
    ring = (((x - 0.3) ** 2 + y * y).sqrt() - 0.3).abs() < 0.06
    assert model(wall).max() < 0.1
    assert (
        iou(model(torch.where(ring, torch.tensor([0.7, 0.1, 0.1]).view(3, 1, 1), wall)), ring.float()) > 0.9
    )


@pytest.mark.parametrize("name", ["fused", "fused-fast"])
@torch.no_grad()
def test_poor_light_leaves_the_fused_models_maps_as_they_are(name):
    model, photos = torchsal.create_model(name), four_photos()[1:3]
    for changed in (photos / 6, 0.6 + photos / 3):
        assert iou(model((changed * 255).round() / 255), model(photos)) > 0.9
