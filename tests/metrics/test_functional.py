import json

import numpy as np
import pytest
import torch
from scipy import ndimage
from sklearn.metrics import fbeta_score, jaccard_score, precision_score, recall_score, roc_auc_score

from torchsal.data import find_images, read_map, read_mask
from torchsal.metrics import KEYS, SaliencyScores, saliency_scores

ROWS, COLUMNS = np.mgrid[:40, :56]
DISC = (ROWS - 17) ** 2 + (COLUMNS - 31) ** 2 < 120
BLOB = 220 * np.exp(-((ROWS - 20) ** 2 + (COLUMNS - 27) ** 2) / 200) + (ROWS * 7 + COLUMNS * 13) % 31
CASES = {
    "plain": (BLOB, DISC),
    "low contrast": (100 + BLOB / 25, DISC),
    "two objects": (BLOB, DISC | ((ROWS < 4) & (COLUMNS < 9))),
    "inverted": (255 - BLOB, DISC),
    "black": (0 * BLOB, DISC),
    "white": (0 * BLOB + 255, DISC),
    "empty": (BLOB, ROWS < 0),
    "full": (BLOB, ROWS >= 0),
    "one pixel": (BLOB, (ROWS == 0) & (COLUMNS == 0)),
}
PEER_KEYS = (
    "max_f",
    "mean_f",
    "adaptive_f",
    "mae",
    "s_measure",
    "max_e",
    "weighted_f",
    "mean_e",
    "adaptive_e",
)
PYSODMETRICS = {  # what version 1.6.2 gives
    "plain": (
        0.747904,
        0.5003457,
        0.7227159,
        0.2387649,
        0.7120394,
        0.9142228,
        0.4032205,
        0.5847191,
        0.908781,
    ),
    "low contrast": (
        0.7307082,
        0.5365399,
        0.6845858,
        0.210119,
        0.730949,
        0.9038393,
        0.4474598,
        0.6212185,
        0.8967245,
    ),
    "two objects": (
        0.7252593,
        0.4892065,
        0.7053591,
        0.2524989,
        0.6838163,
        0.8952358,
        0.4105043,
        0.5752807,
        0.8816664,
    ),
    "inverted": (0.2061737, 0.0714968, 0.0, 0.7609384, 0.044617, 0.7165529, 0.0848638, 0.175022, 0.2522021),
    "black": (0.2061737, 0.0008054, 0.2061737, 0.1665179, 0.4167411, 0.2501117, 0.0, 0.2501117, 0.2501117),
    "white": (
        0.2061737,
        0.2061737,
        0.2061737,
        0.8334821,
        0.0832589,
        0.2501117,
        0.191301,
        0.2501117,
        0.2501117,
    ),
    "empty": (0.0, 0.0, 0.0, 0.2970873, 0.7029127, 1.0, 0.0, 0.7023992, 0.8543993),
    "full": (1.0, 0.5124039, 0.4255255, 0.7029127, 0.2970873, 1.0004466, 0.5426496, 0.2980474, 0.1460473),
    "one pixel": (0.0005803, 2.3e-06, 0.0, 0.2975338, 0.4060254, 0.9997763, 0.0010121, 0.2713827, 0.2526001),
}


def batch(array, dtype=torch.uint8):
    return torch.from_numpy(np.asarray(array)).to(dtype)[None, None]


def score(saliency, mask, **options):
    scores = saliency_scores(batch(saliency), batch(mask, torch.bool), **options)
    return {key: value.item() for key, value in scores.items()}


@pytest.mark.parametrize("case", CASES)
def test_matches_pysodmetrics(case):
    scores = score(*CASES[case])
    assert [scores[key] for key in PEER_KEYS] == pytest.approx(PYSODMETRICS[case], abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_thresholded_scores_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    mask = random.random((9, 14)) < 0.3
    grey = (random.random(mask.shape) ** 3 * 120 + 70 * mask + 9).astype(np.uint8)
    scaled = (grey / 255 - grey.min() / 255) / (grey.max() / 255 - grey.min() / 255)
    truth, adaptive = mask.ravel(), scaled.ravel() >= min(2 * scaled.mean(), 1)
    expected = {
        "adaptive_precision": precision_score(truth, adaptive),
        "adaptive_recall": recall_score(truth, adaptive),
        "adaptive_f": fbeta_score(truth, adaptive, beta=0.3**0.5),
        "voc_overlap": jaccard_score(truth, adaptive),
        "iou": jaccard_score(truth, scaled.ravel() >= 0.5),
        "auc": roc_auc_score(truth, np.floor(255 * scaled.ravel())),
        "mae": np.abs(scaled - mask).mean(),
    }
    scores = score(grey, mask)
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-12)


def test_f_is_averaged_before_or_after_precision_and_recall():
    masks = torch.tensor([[1, 1, 1, 1, 0, 0], [1, 0, 0, 0, 0, 0]]).bool().view(2, 1, 1, 6)
    maps = torch.tensor([[1.0, 0, 0, 0, 0, 0], [1, 1, 1, 1, 0, 0]]).view(2, 1, 1, 6)
    scores = saliency_scores(maps, masks)
    assert scores["max_f_of_mean_pr"].item() == pytest.approx(0.625)  # precision = recall = (1 + 1/4) / 2
    assert scores["max_f"].item() == pytest.approx((1.3 * 4 / 6 / 1.2 + 1.3 / 6 / 1.05) / 2)  # at threshold 0


def test_overlap_deviation_is_over_images():
    masks = torch.tensor([[1, 0, 0, 0, 0], [1, 1, 0, 0, 0]]).bool().view(2, 1, 1, 5)
    scores = saliency_scores(masks[:1].float().expand(2, -1, -1, -1), masks)
    assert (scores["voc_overlap"].item(), scores["voc_overlap_std"].item()) == pytest.approx((0.75, 0.25))


def test_a_half_size_map_is_resized_bilinearly_to_its_mask():
    small = BLOB[::2, ::2].astype(np.uint8)
    full = ndimage.zoom(small.astype(float), 2, order=1, mode="nearest", grid_mode=True).round()
    assert score(small, DISC) == pytest.approx(score(full, DISC), abs=1e-6)


def test_float_maps_are_rounded_to_eight_bits():
    as_float = saliency_scores(batch(BLOB / 255, torch.float32), batch(DISC, torch.bool))
    assert {key: value.item() for key, value in as_float.items()} == score(BLOB.round(), DISC)


@pytest.mark.parametrize("mask", [ROWS == 39, COLUMNS == 55, (ROWS == 39) & (COLUMNS == 55), DISC])
def test_a_perfect_map_scores_one_wherever_the_object_is(mask):
    scores = score(mask * 255, mask)
    perfect = ("max_f", "adaptive_f", "voc_overlap", "iou", "auc", "s_measure", "weighted_f")
    assert [scores[key] for key in perfect] == pytest.approx([1] * len(perfect))
    assert scores["mae"] == 0


def test_scores_are_finite_for_any_small_input():
    random = np.random.default_rng(0)
    for _ in range(60):
        shape = random.integers(1, 5, 2)
        grey = random.integers(0, random.choice([1, 2, 256]), shape)
        scores = score(grey, random.random(shape) < random.choice([0, 0.3, 1]))
        assert list(scores) == list(KEYS)
        assert all(0 <= value <= (2 if key.endswith("_e") else 1 + 1e-9) for key, value in scores.items())


@pytest.mark.parametrize(
    ("maps", "masks", "message"),
    [
        (torch.rand(4, 4), torch.ones(1, 1, 4, 4).bool(), r"\(B,1,H,W\), got \(4, 4\)"),
        (torch.rand(1, 3, 4, 4), torch.ones(1, 1, 4, 4).bool(), r"got \(1, 3, 4, 4\)"),
        (torch.rand(2, 1, 4, 4), torch.ones(1, 1, 4, 4).bool(), "2 maps and 1 masks"),
        (torch.full((1, 1, 4, 4), 255.0), torch.ones(1, 1, 4, 4).bool(), "from 255 to 255"),
        (torch.full((1, 1, 4, 4), torch.nan), torch.ones(1, 1, 4, 4).bool(), "from nan"),
    ],
)
def test_bad_input_is_named(maps, masks, message):
    with pytest.raises(ValueError, match=message):
        saliency_scores(maps, masks)


def test_a_wrong_dtype_is_a_type_error():
    maps, masks = torch.rand(1, 1, 4, 4), torch.ones(1, 1, 4, 4).bool()
    for wrong in ({"masks": masks.float()}, {"maps": maps.long()}, {"ignore": maps}, {"maps": maps.numpy()}):
        with pytest.raises(TypeError, match=next(iter(wrong))):
            saliency_scores(**{"maps": maps, "masks": masks} | wrong)


def test_without_scaling_it_matches_pysodmetrics_without_normalising():
    saliency, mask = CASES["low contrast"]
    scores = score(saliency, mask, min_max=False)
    expected = [0.7307082, 0.1002602, 0.0, 0.4296113, 0.4376514, 0.9038393, 0.1743649, 0.2632049, 0.2501117]
    assert [scores[key] for key in PEER_KEYS] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("zoom", "radius"), [(1, 1), (6, 2), (9, 3), (20, 7)])
@pytest.mark.parametrize("case", ["plain", "two objects", "black", "white"])
def test_boundary_iou_matches_scipys_erosion(case, zoom, radius):
    grey, mask = (np.kron(part.astype(np.uint8), np.ones((zoom, zoom), np.uint8)) for part in CASES[case])
    ours, theirs = (
        region & ~ndimage.minimum_filter(region, 2 * radius + 1, mode="constant")
        for region in (grey >= 128, mask > 0)
    )
    found = score(grey, mask, keys=["boundary_iou"], min_max=False)["boundary_iou"]
    assert found == pytest.approx((ours & theirs).sum() / (ours | theirs).sum())


@pytest.mark.parametrize("case", CASES)
def test_ignored_padding_changes_no_score(case):
    margins, (grey, mask) = ((2, 300), (4, 9)), CASES[case]
    padding = np.pad(ROWS < 0, margins, constant_values=True)
    noise = np.random.default_rng(0).integers(0, 256, padding.shape)
    padded = (
        np.where(padding, noise, np.pad(grey, margins)),
        np.where(padding, noise % 2, np.pad(mask, margins)),
    )
    assert score(*padded, ignore=batch(padding, torch.bool)) == pytest.approx(score(grey, mask), abs=1e-7)


def test_errors_on_a_void_outline_cost_nothing():
    void = ndimage.binary_dilation(DISC, iterations=2) & ~ndimage.binary_erosion(DISC, iterations=2)
    scores = score(255 * (DISC ^ void), DISC, ignore=batch(void, torch.bool))
    perfect = ("max_f", "iou", "s_measure", "weighted_f", "boundary_iou")
    assert [scores[key] for key in perfect] == pytest.approx([1] * len(perfect))
    with pytest.raises(ValueError, match="all of one image's are ignored"):
        score(BLOB, DISC, ignore=batch(ROWS >= 0, torch.bool))


def test_published_maps_get_their_stored_scores(data_folder):
    expected = json.loads((data_folder / "SOD-maps-DSS.scores.json").read_text())
    scores = SaliencyScores(expected)
    for path in find_images(data_folder / "SOD" / "masks"):
        scores.update(
            read_map(data_folder / "SOD-maps-DSS" / f"{path.stem}.png")[None], read_mask(path)[None]
        )
    computed = {key: value.item() for key, value in scores.compute().items()}
    assert computed == pytest.approx(expected | {"images": 300}, abs=1e-5)
