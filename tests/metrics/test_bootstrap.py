import pytest
import torch
from scipy import stats

from torchsal.metrics import image_statistics, paired_bootstrap, saliency_scores


def test_a_small_steady_gain_is_told_from_noise_as_by_the_paired_t_interval():
    difficulty = torch.rand(400, dtype=torch.float64)
    scores = {"base": difficulty, "steady": difficulty + 0.003 + 0.01 * torch.randn(400)}
    scores["lucky"] = difficulty[torch.randperm(400)] + 0.003
    found = paired_bootstrap({name: {"iou": each} for name, each in scores.items()}, ["iou"])
    for name in ("steady", "lucky"):
        low, high = stats.ttest_rel(scores[name], difficulty).confidence_interval()
        assert found["base", name]["iou"][1:] == pytest.approx((low, high), abs=0.05 * (high - low))
    assert found["base", "steady"]["iou"].low > 0 > found["base", "lucky"]["iou"].low


def test_the_difference_is_that_of_the_whole_set():
    masks, first, second = torch.rand(6, 1, 8, 8) < 0.4, torch.rand(6, 1, 8, 8), torch.rand(6, 1, 8, 8)
    found = paired_bootstrap({"a": image_statistics(first, masks), "b": image_statistics(second, masks)})
    before, after = saliency_scores(first, masks), saliency_scores(second, masks)
    assert {key: difference.value for key, difference in found["a", "b"].items()} == pytest.approx(
        {key: (after[key] - before[key]).item() for key in before}
    )
    with pytest.raises(ValueError, match="the same images"):
        paired_bootstrap({"a": image_statistics(first, masks), "b": image_statistics(second[:3], masks[:3])})
