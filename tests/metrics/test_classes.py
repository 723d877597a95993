import pickle

import pytest
import torch
from matplotlib.figure import Figure
from torchmetrics import MetricCollection

from torchsal import metrics
from torchsal.metrics import KEYS, SaliencyScores, saliency_scores

GENERATOR = torch.Generator().manual_seed(0)
MASKS = torch.rand(5, 1, 12, 16, generator=GENERATOR) < 0.3
MAPS = 0.6 * torch.rand(5, 1, 12, 16, generator=GENERATOR) ** 2 + 0.3 * MASKS
SINGLE = [getattr(metrics, name) for name in metrics.__all__ if hasattr(getattr(metrics, name), "key")]


@pytest.mark.parametrize("score", SINGLE)
def test_a_class_over_batches_equals_the_function_over_all(score):
    metric = score()
    first = metric(MAPS[:2], MASKS[:2])
    metric = pickle.loads(pickle.dumps(metric))
    metric.update(MAPS[2:], MASKS[2:])
    torch.testing.assert_close(first, saliency_scores(MAPS[:2], MASKS[:2])[score.key])
    torch.testing.assert_close(metric.compute(), saliency_scores(MAPS, MASKS)[score.key])
    metric.reset()
    metric.update(MAPS[:2], MASKS[:2])
    torch.testing.assert_close(metric.compute(), first)


def test_a_collection_keeps_its_members_apart():
    collection = MetricCollection({score.key: score() for score in SINGLE})
    collection.update(MAPS[:2], MASKS[:2])
    collection.update(MAPS[2:], MASKS[2:])
    torch.testing.assert_close(collection.compute(), saliency_scores(MAPS, MASKS, collection.keys()))


def test_a_large_image_counts_no_more_than_a_small_one():
    scores = SaliencyScores(["mae"])
    scores.update(torch.zeros(1, 1, 50, 50), torch.ones(1, 1, 50, 50).bool())
    scores.update(torch.ones(1, 1, 2, 2), torch.ones(1, 1, 2, 2).bool())
    assert scores.compute() == {"images": 2, "mae": 0.5}


def test_latest_holds_each_image_of_the_last_batch():
    scores = SaliencyScores()
    scores.update(MAPS, MASKS)
    third = {key: each[2] for key, each in scores.latest.items()}
    torch.testing.assert_close(third, saliency_scores(MAPS[2:3], MASKS[2:3]))
    assert list(scores.compute()) == ["images", *KEYS]


def test_state_does_not_grow():
    scores, sizes = SaliencyScores(["mae"]), set()
    for _ in range(20):
        scores.update(MAPS, MASKS)
        sizes.add(sum(state.numel() for state in scores.metric_state.values()))
    assert len(sizes) == 1


def test_curves_match_brute_force():
    grey = (MAPS * 255).round().double() / 255
    low, high = grey.amin((2, 3), keepdim=True), grey.amax((2, 3), keepdim=True)
    selected = (255 * ((grey - low) / (high - low))).floor() >= torch.arange(256).view(-1, 1, 1)
    hits, alarms = ((selected & part).sum((2, 3)).double() for part in (MASKS, ~MASKS))
    precision, recall = hits / (hits + alarms), hits / MASKS.sum((2, 3))
    f = (1.3 * precision * recall / (0.3 * precision + recall)).nan_to_num()
    fallout, thresholds = alarms / (~MASKS).sum((2, 3)), torch.arange(256)
    torch.testing.assert_close(
        metrics.PRCurve()(MAPS, MASKS), (precision.mean(0), recall.mean(0), thresholds)
    )
    torch.testing.assert_close(metrics.ROCCurve()(MAPS, MASKS), (fallout.mean(0), recall.mean(0), thresholds))
    torch.testing.assert_close(metrics.FCurve()(MAPS, MASKS), (f.mean(0), thresholds))


def test_half_precision_and_autocast_change_nothing():
    maps = MAPS.bfloat16()
    with torch.autocast("cpu"):
        scores = SaliencyScores().bfloat16()(maps, MASKS)
    torch.testing.assert_close(scores, SaliencyScores()(maps.float(), MASKS))


def test_an_unknown_key_lists_the_valid_ones():
    with pytest.raises(ValueError, match="'maxf'; expected one of max_f, mean_f"):
        SaliencyScores(["maxf"])


@pytest.mark.parametrize("kind", [metrics.MaxF, SaliencyScores, metrics.PRCurve, metrics.FCurve])
def test_a_metric_plots_its_result(kind):
    metric = kind()
    result = metric(MAPS, MASKS)
    _, axes = metric.plot(ax=Figure().subplots())
    drawn = [float(value) for line in axes.lines for value in line.get_ydata()]
    if kind is SaliencyScores:
        expected = [result[key].item() for key in KEYS]
    else:
        expected = [result.item()] if kind is metrics.MaxF else result[0].tolist()
    assert drawn == pytest.approx(expected)
