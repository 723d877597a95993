import pytest
import torch
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, interpolate, one_hot
from torch.testing import assert_close

from torchsal.nn import HarmonicRefiner

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def scene():
    """A noisy red cross on green, its mask, and the mask's logits at a sixteenth of the size."""
    mask = torch.zeros(1, 1, 96, 128)
    mask[..., 10:85, 43:75] = mask[..., 37:60, 11:117] = 1
    red, green = torch.tensor([[0.8, 0.2, 0.2], [0.2, 0.5, 0.2]]).view(2, 3, 1, 1)
    image = mask * red + (1 - mask) * green + 0.05 * torch.rand(1, 3, 96, 128)
    return image, mask, avg_pool2d(mask, 16).logit(0.01)


def mistakes(logits, mask):
    return ((logits > 0) != mask.bool()).sum()


@torch.no_grad()
def test_it_mends_sharp_logits_of_a_large_photo():
    image, mask, _ = scene()
    image, mask = (interpolate(each, scale_factor=6).roll((3, 2), (2, 3)) for each in (image, mask))
    sharp = avg_pool2d(mask.roll(3, 3), 6).logit(0.01)
    bilinear = interpolate(sharp, mask.shape[-2:], mode="bilinear")
    assert mistakes(HarmonicRefiner()(sharp, image), mask) < mistakes(bilinear, mask) / 4


def test_untrained_it_moves_boundaries_onto_edges():
    image, mask, coarse = scene()
    bilinear = interpolate(coarse, mask.shape[-2:], mode="bilinear")
    assert mistakes(HarmonicRefiner()(coarse, image), mask) < mistakes(bilinear, mask) / 10


def test_training_the_constants_helps_the_harmonic_step():
    image, mask, coarse = scene()
    refiner = HarmonicRefiner(size=64, grid=8, detail=False)
    optimizer, before = torch.optim.Adam(refiner.parameters(), 0.2), mistakes(refiner(coarse, image), mask)
    for _ in range(15):
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(refiner(coarse, image), mask).backward()
        optimizer.step()
    assert mistakes(refiner(coarse, image), mask) < before


def test_constant_logits_are_harmonic_already(photos):
    logits = torch.tensor([-3.0, 0.0, 7.0]).view(1, 3, 1, 1)
    assert_close(HarmonicRefiner()(logits, photos[:1]), logits.expand(1, 3, 120, 160), atol=5e-3, rtol=0)


def test_channels_are_treated_alike(photos):
    logits, order, refiner = torch.randn(1, 7, 5, 6), torch.randperm(7), HarmonicRefiner(size=64, grid=8)
    assert_close(
        refiner(logits[:, order], photos[:1]), refiner(logits, photos[:1])[:, order], atol=2e-3, rtol=0
    )


@pytest.mark.parametrize("stride", [16, 2])
@torch.no_grad()
def test_the_sigmoid_is_a_matte_along_a_blurred_edge(stride):
    alpha = ((torch.arange(256) - 110) / 24).clamp(0, 1).expand(1, 1, 192, 256)
    image = torch.lerp(*torch.tensor([[0.1, 0.3, 0.7], [0.9, 0.7, 0.2]]).view(2, 3, 1, 1), alpha)
    matte = HarmonicRefiner()(avg_pool2d(alpha, stride).logit(0.01), image).sigmoid()
    assert (matte - alpha)[..., 110:134].abs().mean() < 0.08 and matte[..., :90].max() < 0.005


def striped_classes(classes):
    """Slanted stripes of 7 of the classes, each in its own colour, and their logits at stride 12."""
    stripes = ((torch.arange(192) + 0.3 * torch.arange(144).view(-1, 1)) / 34).long()
    labels = torch.randperm(classes)[:7][stripes]
    image = torch.rand(classes, 3)[labels].permute(2, 0, 1)[None]
    cover = avg_pool2d(one_hot(labels, classes).permute(2, 0, 1)[None].float(), 12)
    return image, labels, 8 * cover + 0.3 * torch.randn(cover.shape)


@torch.no_grad()
def test_many_classes_are_outlined_alike_from_logits_and_log_probabilities():
    image, labels, logits = striped_classes(40)
    found = HarmonicRefiner()(logits, image).argmax(1)
    bilinear = interpolate(logits, labels.shape, mode="bilinear").argmax(1)
    assert (found != labels).sum() < (bilinear != labels).sum() / 2
    assert (HarmonicRefiner()(logits.log_softmax(1), image).argmax(1) != found).sum() <= 2


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("infinite", [False, True])
def test_a_masked_class_stays_masked(dtype, infinite):
    image, labels, logits = striped_classes(9)
    floor, whole, partly = -torch.inf if infinite else torch.finfo(dtype).min, labels[0, 70], labels[0, 140]
    logits = logits.to(dtype)
    logits[:, whole] = logits[:, partly, :6] = floor
    refined = HarmonicRefiner()(logits.requires_grad_(), image)
    shares = refined.float().softmax(1)
    assert (refined[:, whole] <= floor).all() and not shares[:, partly, :72].any()
    assert shares.isfinite().all() and torch.autograd.grad(shares.square().sum(), logits)[0].isfinite().all()


@torch.no_grad()
def test_multilabel_channels_may_overlap():
    image, mask, coarse = scene()
    both = HarmonicRefiner(multilabel=True)(coarse.repeat(1, 2, 1, 1), image)
    assert mistakes(both, mask.repeat(1, 2, 1, 1)) < 40


@pytest.mark.parametrize("rest", ["copies", "runner-up"])
@torch.no_grad()
def test_a_class_that_wins_nowhere_is_never_painted(photos, rest):
    z = 6 * torch.randn(3, 1, 8, 10)
    losers = [z - 0.5, -z - 0.5] if rest == "copies" else [z.abs() - 0.1]
    assert HarmonicRefiner()(torch.cat([z, -z, *losers], 1), photos).argmax(1).max() == 1


@torch.no_grad()
def test_a_class_is_not_painted_far_from_where_it_wins():
    image, _, coarse = scene()
    image, coarse = image.repeat(1, 1, 1, 4), coarse.repeat(1, 1, 1, 4)
    third = coarse.abs() - 0.2
    third[..., :2] += 1
    found = HarmonicRefiner()(torch.cat([coarse, -coarse, third], 1), image).argmax(1)
    assert (found[..., :16] == 2).all() and (found[..., 192:] < 2).all()


@torch.no_grad()
def test_every_outline_is_refined_among_many_classes_that_all_touch():
    rows, columns = (torch.arange(192).view(-1, 1) + 7) // 40, (torch.arange(256) + 13) // 40
    labels = torch.randperm(150)[rows * 7 + columns]
    image = torch.rand(150, 3)[labels].permute(2, 0, 1)[None]
    misplaced = labels[:, (torch.arange(256) - 3).clamp(min=0)][(torch.arange(192) + 3).clamp(max=191)]
    logits = 8 * avg_pool2d(one_hot(misplaced, 150).permute(2, 0, 1)[None].float(), 16)
    bilinear = interpolate(logits, labels.shape, mode="bilinear").argmax(1)
    assert (HarmonicRefiner()(logits, image).argmax(1) != labels).sum() < (bilinear != labels).sum() / 2


@pytest.mark.parametrize("bands", [1, 2, 4, 13])
@pytest.mark.parametrize("classes", [1, 2])
@torch.no_grad()
def test_an_outline_that_only_the_last_band_shows_is_found(bands, classes):
    _, mask, coarse = scene()
    guide = 0.3 + 0.03 * torch.rand(1, bands, 96, 128)
    guide[:, -1:] += 0.5 * mask
    refined = HarmonicRefiner()(torch.cat([coarse, 0 * coarse], 1)[:, :classes], guide)
    margin = refined[:, :1] - refined[:, 1:].sum(1, keepdim=True)
    assert mistakes(margin, mask) < mistakes(interpolate(coarse, (96, 128), mode="bilinear"), mask) / 3


@pytest.mark.parametrize("classes", [1, 3])
def test_a_trainable_network_learns_an_offset_and_leaves_no_weight_without_a_gradient(classes):
    image, mask, coarse = scene()
    logits, target = torch.cat([coarse, -coarse, -coarse - 1], 1)[:, :classes], mask.roll(3, 3)
    refiner = HarmonicRefiner(trainable=True, hard=True)
    optimizer, losses = torch.optim.Adam(refiner.network.parameters(), 1e-3), []
    for _ in range(15):
        refiner.zero_grad()
        refined = refiner(logits, image)
        losses.append(binary_cross_entropy_with_logits(refined[:, :1] - refined[:, 1:2].sum(1, True), target))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2 and all(part.grad is not None for part in refiner.parameters())


@pytest.mark.parametrize("trainable", [False, True])
def test_built_without_memory_it_loads_either_kind_of_state(trainable):
    image, _, coarse = scene()
    source = HarmonicRefiner(trainable=not trainable)
    with torch.device("meta"):
        target = HarmonicRefiner(trainable=trainable)
    target.to_empty(device="cpu").load_state_dict(dict(source.state_dict()))
    assert_close(target(coarse, image), source(coarse, image))
    assert (sum(part.numel() for part in target.parameters()) == 13) != trainable


def test_normalised_images_give_the_same_result_or_an_error(photos):
    logits = torch.randn(1, 2, 5, 6)
    normalised = (photos[:1] - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(STD).view(3, 1, 1)
    expected = HarmonicRefiner()(logits, photos[:1])
    assert (HarmonicRefiner(MEAN, STD)(logits, normalised) - expected).abs().mean() < 1e-4
    with pytest.raises(ValueError, match="mean= and std="):
        HarmonicRefiner()(logits, normalised)


def test_detail_finer_than_the_working_size_survives(photos):
    stripes = torch.tensor([-5.0, 5.0]).repeat(1, 1, 120, 80)
    assert torch.equal(HarmonicRefiner(size=32, grid=4)(stripes, photos[:1]).sign(), stripes.sign())


def test_mismatched_batches_and_bad_settings_are_named(photos):
    with pytest.raises(ValueError, match="logits of shape"):
        HarmonicRefiner()(torch.zeros(2, 1, 4, 4), photos)
    with pytest.raises(ValueError, match="deviations above 0"):
        HarmonicRefiner(std=(1, 0, 1))
    with pytest.raises(ValueError, match="grid from 1"):
        HarmonicRefiner(grid=0)
    with pytest.raises(ValueError, match="1 or 3 stages"):
        HarmonicRefiner(stages=2)
    with pytest.raises(ValueError, match="detail=True with trainable=True"):
        HarmonicRefiner(detail=False, trainable=True)
    with pytest.raises(ValueError, match="images' 2 channels, got 3 and 3"):
        HarmonicRefiner(MEAN, STD)(torch.zeros(3, 1, 4, 4), photos[:, :2])


@torch.no_grad()
def test_a_batch_taken_in_parts_gives_each_image_its_own_result():
    logits, images, refiner = (
        torch.randn(6, 2, 4, 5),
        torch.rand(6, 3, 16, 20),
        HarmonicRefiner(size=32, grid=4),
    )
    assert_close(refiner(logits, images)[5:], refiner(logits[5:], images[5:]), atol=1e-3, rtol=0)
