import pytest
import torch
from torch.nn import functional as F

from torchsal.lightning import SaliencyLoss


def test_the_loss_is_cross_entropy_plus_overlap_with_lighter_auxiliary_maps():
    torch.manual_seed(0)
    maps, masks = torch.rand(3, 2, 5, 7).double(), torch.rand(3, 1, 5, 7).double()

    def plain(one, mask):
        overlap = ((one * mask).sum() + 1) / ((one + mask - one * mask).sum() + 1)
        return 2 * F.binary_cross_entropy(0.01 + 0.98 * one, mask) + 3 * (1 - overlap)

    expected = sum(plain(a, m[0]) + 0.25 * plain(b, m[0]) for (a, b), m in zip(maps, masks, strict=True)) / 3
    torch.testing.assert_close(SaliencyLoss(2, 3, 0.25, 0.01)(maps, masks), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_saturated_wrong_map_gets_a_finite_push_back(dtype):
    maps = torch.tensor([[[[0.0, 1.0]]]], dtype=dtype, requires_grad=True)
    SaliencyLoss()(maps, torch.tensor([[[[True, True, False, False]]]])).backward()
    assert maps.grad.isfinite().all()
    assert maps.grad.sign().flatten().tolist() == [-1, 1]
