import itertools

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from torchsal.nn import SaliencyContext

PARTS = ("svm", "hypergraph", "facility")


def only(*parts):
    return {part: part in parts for part in PARTS}


@pytest.mark.parametrize("channels", [1, 16, 256])
@pytest.mark.parametrize("scale", [1e-3, 1.0, 300.0])
def test_it_starts_close_to_the_identity(channels, scale):
    features = scale * F.interpolate(torch.randn(2, channels, 5, 5), (20, 27), mode="bilinear")
    change = SaliencyContext(channels)(features, 9 * torch.randn(2, 1, 3, 3)) - features
    assert 0 < change.norm() < 0.05 * features.norm()


def test_the_change_follows_the_features_scale_and_ignores_their_offset():
    block, features = SaliencyContext(8, grid=6).double(), torch.randn(2, 8, 9, 7).double()
    assert_close(block(features * 50 + 3), block(features) * 50 + 3)


def test_constant_features_pass_unchanged():
    features = torch.rand(2, 5, 1, 1).expand(2, 5, 9, 13)
    assert torch.equal(SaliencyContext(5)(features), features)


@pytest.mark.parametrize("parts", [c for count in range(4) for c in itertools.combinations(PARTS, count)])
@pytest.mark.parametrize("guess", [None, torch.linspace(-4, 4, 16).view(1, 1, 4, 4)])
def test_no_parameter_is_unused_whichever_parts_are_on(parts, guess):
    """DistributedDataParallel fails on one that is."""
    block = SaliencyContext(6, grid=6, **only(*parts))
    block(torch.randn(1, 6, 6, 6), guess).square().sum().backward()
    assert all(part.grad is not None and part.grad.isfinite().all() for part in block.parameters())
    assert {name.split(".")[0] for name in block.state_dict()} & set(PARTS) == set(parts)


def test_gradients_match_finite_differences():
    block = SaliencyContext(3, grid=3).double()
    inputs = [torch.randn(1, channels, 3, 3, dtype=torch.float64, requires_grad=True) for channels in (3, 1)]
    assert torch.autograd.gradcheck(block, inputs, fast_mode=True)


def test_logits_of_any_certainty_are_taken():
    logits = torch.tensor([torch.inf, -torch.inf]).view(2, 1, 1, 1)
    assert SaliencyContext(4)(torch.randn(2, 4, 8, 8), logits).isfinite().all()


def scenes(count):
    """An object whose look is new in each image, and a guess that is wrong in a quarter of the cells."""
    corners = torch.randint(1, 4, (2, count, 1, 1, 1))
    rows, columns = torch.arange(8).view(8, 1) - corners[0], torch.arange(8) - corners[1]
    masks = ((rows >= 0) & (rows < 4) & (columns >= 0) & (columns < 4)).float()
    features = torch.lerp(*torch.randn(2, count, 12, 1, 1), masks) + 0.2 * torch.randn(count, 12, 8, 8)
    return features, (4 * masks - 2) * (torch.rand_like(masks) - 0.25).sign(), masks


@pytest.mark.parametrize("part", PARTS)
def test_each_part_learns_to_mend_a_guess_that_no_cell_could_mend_alone(part):
    block, readout = SaliencyContext(12, grid=8, **only(part)), torch.nn.Conv2d(12, 1, 1)
    optimiser = torch.optim.Adam([*block.parameters(), *readout.parameters()], 0.02)
    for _ in range(40):
        features, guess, masks = scenes(8)
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(readout(block(features, guess)), masks).backward()
        optimiser.step()
    features, guess, masks = scenes(32)
    assert ((readout(block(features, guess)) > 0) == masks).float().mean() > 0.88


def test_bad_arguments_are_named():
    block, features = SaliencyContext(4), torch.rand(2, 4, 8, 8)
    with pytest.raises(ValueError, match=r"features of shape \(B,4,H,W\)"):
        block(features[:, :3])
    for logits in (features[:, :2], features[:1, :1]):
        with pytest.raises(ValueError, match="logits of shape"):
            block(features, logits)


@pytest.mark.parametrize("scale", [30.0, 1e3, 1e5])
@torch.no_grad()
def test_one_large_channel_does_not_swamp_the_rest(scale):
    block = SaliencyContext(64)
    features, others = F.interpolate(torch.randn(2, 64, 5, 5), (20, 20), mode="bilinear").split(1)
    others[:, 0] = features[:, 0]
    usual, factors = block(features) - features, torch.tensor([scale] + [1.0] * 63).view(-1, 1, 1)
    change, other_change = ((block(each * factors) - each * factors)[:, 1:] for each in (features, others))
    assert (change - usual[:, 1:]).norm() < 0.25 * usual.norm()
    assert (change - other_change).norm() > 0.25 * change.norm()


def test_it_learns_to_mend_a_guess_of_several_classes():
    def with_classes(count):
        features, guess, masks = scenes(count)
        classes = torch.rand(count, 4, 1, 1).argsort(1)  # the first two are those of each scene
        labels, guessed = (
            classes.gather(1, (each > 0).long().flatten(1)[..., None, None]) for each in (masks, guess)
        )
        return (
            features,
            4.0 * F.one_hot(guessed.view(count, 8, 8), 4).permute(0, 3, 1, 2),
            labels.view(count, 8, 8),
        )

    block, readout = SaliencyContext(12, classes=4, grid=8), torch.nn.Conv2d(12, 4, 1)
    optimiser = torch.optim.Adam([*block.parameters(), *readout.parameters()], 0.03)
    for _ in range(60):
        features, guess, labels = with_classes(8)
        optimiser.zero_grad()
        F.cross_entropy(readout(block(features, guess)), labels).backward()
        optimiser.step()
    features, guess, labels = with_classes(32)
    assert (readout(block(features, guess)).argmax(1) == labels).float().mean() > 0.85


@pytest.mark.parametrize("live", [1, 9])
def test_a_few_live_channels_are_no_outliers(live):
    features = F.pad(torch.randn(1, live, 16, 16), [0, 0, 0, 0, 0, 64 - live])
    assert (SaliencyContext(64, grid=8)(features) - features).std() > 0.003 * features.std()
