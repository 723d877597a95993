import numpy as np
import pytest
import torch
from scipy import ndimage
from torch.testing import assert_close

from torchsal.functional import pool, slic, soft_pool, soft_unpool, unpool
from torchsal.functional.superpixels.pooling import renumber
from torchsal.functional.superpixels.slic import slic_labels
from torchsal.nn import SLIC, SuperpixelPool


def test_matches_plain_local_k_means():
    image = torch.rand(1, 2, 15, 20, dtype=torch.float64)  # cells of 5x5, so every pixel moves the centres
    y, x = np.mgrid[:15, :20]
    points = np.dstack([*image[0].numpy() / 0.4, y / 5, x / 5]).reshape(-1, 4)
    row, column = (y // 5).reshape(-1, 1), (x // 5).reshape(-1, 1)
    near = (abs(row - np.arange(12) // 4) <= 1) & (abs(column - np.arange(12) % 4) <= 1)
    labels = (row * 4 + column).ravel()
    for _ in range(3):
        centres = np.stack([points[labels == index].mean(0) for index in range(12)])
        labels = np.where(near, ((points[:, None] - centres) ** 2).sum(-1), np.inf).argmin(1)
    assert slic(image, (3, 4), 0.4, 2, 0.0).labels.flatten().tolist() == labels.tolist()
    assert slic_labels(image, (3, 4), 0.4, 2).flatten().tolist() == labels.tolist()


@pytest.mark.parametrize("size", [(48, 64), (61, 83), (97, 35)])
def test_superpixels_follow_an_edge_to_the_pixel(size):
    y, x = torch.meshgrid(*(torch.linspace(-1, 1, side) for side in size), indexing="ij")
    disc = (y.square() + x.square() < 0.5).float()[None, None]
    superpixels = SLIC(48)(disc)
    assert torch.equal(unpool(SuperpixelPool()(disc, superpixels.labels)[0], superpixels.labels), disc)
    assert (soft_unpool(soft_pool(disc, superpixels), superpixels) - disc).abs().mean() < 0.01
    assert_close(superpixels.assignment.sum(1), torch.ones(1, *size))


@pytest.mark.parametrize(
    ("size", "grid"),
    [((300, 400), (15, 20)), ((400, 300), (20, 15)), ((1, 1), (1, 1)), ((8, 2000), (1, 300))],
)
def test_a_count_follows_the_aspect_ratio(size, grid):
    assert SLIC(300, steps=1)(torch.rand(1, 1, *size)).centres.shape[-2:] == grid


def test_soft_pooling_of_a_hard_assignment_is_pooling(photos):
    superpixels = slic(photos, (6, 8), temperature=0.0)
    assert_close(soft_pool(photos, superpixels), pool(photos, superpixels.labels, 48)[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("reduce", "oracle"), [("mean", ndimage.mean), ("sum", ndimage.sum), ("max", ndimage.maximum)]
)
def test_pooling_matches_scipy_and_marks_gaps(reduce, oracle):
    features, labels = torch.randn(2, 3, 9, 8).double(), 2 * torch.randint(4, (2, 9, 8), dtype=torch.int32)
    pooled, valid = SuperpixelPool(reduce)(features, labels)
    np.testing.assert_allclose(
        pooled[1, ::2, 2], oracle(features[1, 2].numpy(), labels[1].numpy(), [0, 2, 4, 6])
    )
    assert valid[1].tolist() == [True, False] * 3 + [True] and not pooled[:, 1::2].any()


@pytest.mark.parametrize("reduce", ["mean", "sum", "max"])
def test_pooling_matches_torch_scatter(reduce):
    scatter = pytest.importorskip("torch_scatter").scatter
    features, labels = torch.randn(2, 3, 9, 8), torch.randint(5, (2, 9, 8))
    expected = scatter(features.flatten(2).mT, labels.flatten(1), 1, dim_size=6, reduce=reduce)
    assert_close(pool(features, labels, 6, reduce)[0], expected)


def test_negative_labels_are_refused():
    with pytest.raises(ValueError, match="expected labels from 0"):
        SuperpixelPool()(torch.rand(1, 1, 2, 2), torch.tensor([[[-1, 0], [1, 1]]]))


def test_renumber_counts_regions_as_they_appear():
    labels = torch.randint(-5, 40, (3, 4, 5)) * 10**9
    expected = [
        [list(dict.fromkeys(image)).index(label) for label in image] for image in labels.flatten(1).tolist()
    ]
    result, count = renumber(labels)
    assert result.flatten(1).tolist() == expected and count == np.max(expected) + 1


def test_gradcheck():
    def smooth(features):
        superpixels = slic(features, (2, 2), 1.0, 2, 0.5)
        return soft_unpool(soft_pool(features, superpixels), superpixels), superpixels.centres

    features, labels = torch.rand(1, 2, 4, 5).double().requires_grad_(), torch.randint(3, (1, 4, 5))
    assert torch.autograd.gradcheck(smooth, features)
    assert torch.autograd.gradcheck(lambda maps: unpool(pool(maps, labels, 3)[0], labels), features)


def test_a_batch_taken_in_parts_gives_each_image_its_own_superpixels():
    images, layer = torch.rand(5, 3, 200, 260), SLIC(grid=(4, 5))
    for together, *alone in zip(layer(images), *map(layer, images.split(1)), strict=True):
        assert_close(together, torch.cat(alone))
