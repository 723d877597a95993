import pytest
import torch

from tests.toys import make_data
from torchsal import write_image
from torchsal.data.datasets import SaliencyDataset, TrainingDataset
from torchsal.data.pairs import find_pairs


def test_at_its_own_size_a_training_pair_is_the_plain_pair(tmp_path):
    pairs = find_pairs(make_data(tmp_path, 1))
    image, mask = SaliencyDataset(pairs)[0]
    torch.testing.assert_close(TrainingDataset(pairs, (24, 32))[0], (image, mask.float()))


def test_the_cache_changes_nothing_and_needs_no_files(tmp_path):
    pairs = find_pairs(make_data(tmp_path, 3))
    expected, cached = list(TrainingDataset(pairs, (10, 12))), TrainingDataset(pairs, (10, 12), cache=True)
    for pair in pairs:
        pair.image.unlink()
    cached[0][0].zero_()
    torch.testing.assert_close(list(cached), expected, rtol=0, atol=0)


@pytest.mark.parametrize("cache", [False, True])
def test_thin_scribbles_survive_shrinking_with_their_labels(tmp_path, cache):
    scribbles = torch.full((1, 96, 128), 128 / 255)
    scribbles[:, 21], scribbles[:, 70] = 1, 0
    pairs = find_pairs(make_data(tmp_path, 1))
    write_image(scribbles, pairs[0].mask)
    _, mask, ignored = TrainingDataset(pairs, (12, 16), cache=cache, ignore=128)[0]
    assert mask[0, [2, 8]].tolist() == [[1] * 16, [0] * 16]
    assert not ignored[0, [2, 8]].any() and ignored[0, [0, 5, 11]].all()
