import pytest
import torch
from torch.testing import assert_close

from torchsal.nn.refiner.classes import colour_classes, group_margins
from torchsal.nn.refiner.outlines import area_resize, class_moments, colour_classifier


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


def test_classes_that_touch_get_different_colours():
    labels = torch.randperm(30)[:12].view(3, 4)
    logits = 10.0 * torch.nn.functional.one_hot(labels.repeat_interleave(5, 0).repeat_interleave(5, 1), 30)
    colours = colour_classes(logits.permute(2, 0, 1)[None])[0, labels]
    assert colours.diff(dim=0).all() and colours.diff(dim=1).all()


def test_group_margins_against_brute_force():
    logits, colours = torch.randn(1, 7, 4, 5), torch.tensor([[0, 2, 1, 1, 0, 2, 2]])
    expected = [logits[0, colours[0] == g].amax(0) - logits[0, colours[0] != g].amax(0) for g in range(3)]
    assert_close(group_margins(logits, colours, 3)[0], torch.stack(expected))
