import pytest
import torch

from torchsal.data.augment import Augment

MASK = torch.zeros(1, 40, 60, dtype=torch.uint8)
MASK[:, 12:24, 16:28] = 255


def test_a_photo_and_its_mask_move_together():
    torch.manual_seed(0)
    results = [Augment(crop=0.4)(MASK.expand(4, -1, -1), (20, 30)) for _ in range(20)]
    assert all(torch.equal(image, mask.expand(3, 20, 30)) for image, mask in results)
    assert len({mask.sum().item() for _, mask in results}) > 10
    assert {bool(mask[..., :15].sum() > mask[..., 15:].sum()) for _, mask in results} == {True, False}


@pytest.mark.parametrize(
    "change", ["brightness", "contrast", "saturation", "hue", "shuffle_channels", "grey"]
)
def test_a_colour_change_leaves_the_mask_alone(change):
    torch.manual_seed(0)
    photo = torch.randint(256, (3, 40, 60), dtype=torch.uint8)
    results = [Augment(flip=0, **{change: 0.5})(torch.cat([photo, MASK]), (40, 60)) for _ in range(8)]
    assert all(
        torch.equal(mask, MASK / 255) and 0 <= image.min() <= image.max() <= 1 for image, mask in results
    )
    assert not all(torch.allclose(image, photo / 255) for image, _ in results)
