import torch

from tests.toys import make_data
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
