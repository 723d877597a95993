import numpy as np
import pytest
import torch

from torchsal.apps import retarget, retargeting


def scene(left=8, right=28, zoom=1):
    """A plain red block on busy ground, which gradients alone would carve first."""
    image = 0.5 * torch.rand(3, 40 * zoom, 80 * zoom, generator=torch.Generator().manual_seed(0))
    block = torch.zeros(1, 40 * zoom, 80 * zoom, dtype=torch.bool)
    block[:, 10 * zoom : 30 * zoom, left * zoom : right * zoom] = True
    image[0, block[0]] = 1
    image[1:, block[0]] = 0
    return image, block


def red(image):
    return image[0] > 0.75


def extent(mask):
    return int(mask.any(1).sum()), int(mask.any(0).sum())


def test_any_size_is_met_exactly():
    rng = np.random.default_rng(0)
    for _ in range(60):
        rows, columns, height, width = (int(side) for side in rng.choice([1, 2, 3, 7, 16, 25], 4))
        image = torch.tensor(rng.random((3, rows, columns)))
        protect = image[:1] > 0.9 if rng.random() < 0.3 else None
        result = retarget(image, image[1:2] ** 4, width=width, height=height, protect=protect)
        assert result.shape == (3, height, width)
        assert 0 <= result.min() <= result.max() <= 1


def test_the_same_size_changes_nothing():
    image, block = scene()
    assert torch.equal(retarget(image, block.float(), width=80, height=40), image)


def test_the_object_survives_only_with_its_map():
    image, block = scene()
    guided = red(retarget(image, block.float(), width=40, height=40))
    assert (guided.sum(), extent(guided)) == (400, (20, 20))
    assert red(retarget(image, torch.zeros(1, 40, 80), width=40, height=40)).sum() < 300


def test_height_is_carved_as_width_is():
    image, block = scene()
    narrow = retarget(image, block.float(), width=40, height=40)
    assert torch.equal(retarget(image.mT, block.float().mT, width=40, height=40), narrow.mT)


def test_enlarging_keeps_the_objects_shape():
    image, block = scene()
    assert extent(red(retarget(image, block.float(), width=80, height=80))) == (40, 40)


def test_protection_overrules_the_map():
    image, block = scene()
    assert red(retarget(image, (~block).float(), width=25, height=40, protect=block)).sum() == 400


@pytest.mark.parametrize("by_mask", [False, True])
def test_an_object_too_wide_is_scaled_not_cut(by_mask):
    image, block = scene(10, 70)
    image[2] = torch.linspace(0, 1, 80)
    result = retarget(image, block.float(), width=30, height=40, protect=block if by_mask else None)
    torch.testing.assert_close(result[2, 20, 1:-1].diff(), torch.full((27,), 2 / 79))


def test_seams_from_a_small_copy_leave_a_large_photos_pixels_exact(monkeypatch):
    monkeypatch.setattr(retargeting, "SEARCH_PIXELS", 3000)
    image, block = scene(zoom=5)
    image[2] = torch.rand(200, 400, generator=torch.Generator().manual_seed(1))
    result = retarget(image, torch.zeros(1, 200, 400), width=201, height=200, protect=block)
    assert result.shape == (3, 200, 201)
    assert torch.equal(result[2, red(result)], image[2, block[0]])


def test_a_batch_is_its_images_one_by_one():
    images, blocks = (torch.stack(pair) for pair in zip(scene(), scene(50, 70), strict=True))
    results = retarget(images, blocks.float(), width=60, height=40, protect=blocks)
    assert [red(result).sum() for result in results] == [400, 400]


def test_a_mask_of_another_size_is_refused():
    image, block = scene()
    with pytest.raises(ValueError, match=r"protect mask of shape \(1, 40, 80\)"):
        retarget(image, block.float(), width=40, height=40, protect=block.mT)
