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


@pytest.mark.parametrize("logits", [False, True])
def test_ignored_padding_changes_neither_loss_nor_gradient(logits):
    maps, masks = torch.rand(2, 2, 5, 9, requires_grad=True), (torch.rand(2, 1, 5, 9) > 0.5).long()
    masks[..., 6:] = 255
    padded = SaliencyLoss()(maps, masks, masks == 255, logits=logits)
    plain = SaliencyLoss()(maps[..., :6], masks[..., :6], logits=logits)
    torch.testing.assert_close(padded, plain)
    torch.testing.assert_close(torch.autograd.grad(padded, maps), torch.autograd.grad(plain, maps))
    assert SaliencyLoss()(maps, masks, masks >= 0, logits=logits) == 0


def test_logits_give_the_same_loss_and_never_saturate():
    logits, masks = torch.randn(2, 2, 5, 7).double(), torch.rand(2, 1, 5, 7)
    loss = SaliencyLoss(margin=1e-7)
    assert loss(logits, masks, logits=True).item() == pytest.approx(loss(logits.sigmoid(), masks).item())
    wrong = torch.full((1, 1, 1, 1), -200.0, requires_grad=True)
    loss(wrong, torch.ones(1, 1, 1, 1), logits=True).backward()
    assert wrong.grad == -1


@pytest.mark.parametrize("level", [255, -1, torch.nan])
def test_a_void_label_is_never_taken_for_a_number(level):
    with pytest.raises(ValueError, match="`ignore`"):
        SaliencyLoss()(torch.rand(1, 1, 1, 2), torch.tensor([[[[1, level]]]]))
