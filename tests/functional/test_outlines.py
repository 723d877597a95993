import pytest
import torch
from torch.testing import assert_close

from torchsal.nn.refiner.colours import area_resize, class_moments, colour_classifier
from torchsal.nn.refiner.votes import count_votes


@pytest.mark.parametrize(("height", "width"), [(3, 4), (7, 5), (12, 20)])
def test_area_resize_is_the_mean_over_a_common_finer_grid(height, width):
    maps = torch.rand(2, 1, 6, 9, dtype=torch.float64)
    finer = maps.repeat_interleave(height, 2).repeat_interleave(width, 3)
    assert_close(area_resize(maps, height, width), torch.nn.functional.avg_pool2d(finer, (6, 9)))


def test_the_classifier_ignores_a_channel_that_varies_within_the_classes():
    belief = torch.tensor([1.0, 1, 1, 1, 0, 0, 0, 0, 0]).view(1, 1, 3, 3)
    colours = torch.cat([0.2 * belief, torch.rand(1, 1, 3, 3) + 0.2 * belief, 0 * belief], 1)
    classifier, separation = colour_classifier(class_moments(colours, belief))
    slopes, offset = classifier[0, :, 1, 1].split(3)
    assert_close(slopes @ colours[0].flatten(1) + offset, 2 * belief.flatten() - 1, atol=0.05, rtol=0)
    assert separation[0, 0, 1, 1] > 0.95


def test_votes_against_a_sum_over_all_cells():
    pixels, cells, precisions = torch.rand(2, 3, 12, 20), torch.rand(2, 3, 6, 10), 9 * torch.rand(2, 3, 6, 10)
    ballots, voices = torch.rand(2, 4, 6, 10), torch.rand(2, 1, 6, 10)
    down, across = (
        (1 - (((torch.arange(2 * side)[:, None] - 0.5) / 2 - torch.arange(side)) / 2.75).square()).relu()
        for side in (6, 10)
    )
    gaps = pixels[..., None, None] - cells[:, :, None, None]
    likeness = (-(precisions[:, :, None, None] * gaps.square()).sum(1)).exp()
    weights = torch.einsum("byxij,yi,xj,bij->byxij", likeness, down, across, voices[:, 0])
    total = weights.sum((3, 4))[:, None] + 1e-3
    expected = torch.einsum("byxij,bcij->bcyx", weights, ballots) / total
    assert_close(count_votes(pixels, cells, precisions, ballots, voices), (expected, total))
