import torch
from torch.testing import assert_close

from torchsal._ops.maps import stretch


def test_stretch_spans_the_valid_scores():
    scores, valid = torch.tensor([2.0, 4.0, 3.0, 99.0]), torch.tensor([True, True, True, False])
    assert_close(stretch(scores, valid), torch.tensor([0, 1, 0.5, 0]))


def test_rounding_noise_is_not_stretched():
    assert not stretch(torch.tensor([[0.0], [1.0], [500.0]]) * (1 + 1e-6 * torch.randn(3, 50))).any()
