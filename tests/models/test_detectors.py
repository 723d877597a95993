import pytest
import torch
from skimage.segmentation import slic
from torch.testing import assert_close

import torchsal

ON_SUPERPIXELS = ["hypergraph", "chm", "submodular", "fused", "fused-fast"]


def scene(*boxes):
    """Red boxes (top, bottom, left, right) on a green, slightly noisy ground, and their mask."""
    mask = torch.zeros(1, 1, 120, 160, dtype=torch.bool)
    for top, bottom, left, right in boxes:
        mask[..., top:bottom, left:right] = True
    red, green = torch.tensor([[0.8, 0.2, 0.1], [0.2, 0.5, 0.3]]).view(2, 3, 1, 1)
    return torch.where(mask, red, green) + 0.05 * torch.rand(1, 3, 120, 160), mask


@pytest.mark.parametrize("name", ON_SUPERPIXELS)
@torch.no_grad()
def test_an_object_off_centre_is_found_and_aligned(name):
    image, mask = scene((24, 72, 30, 86))
    found = torchsal.create_model(name)(image) > 0.5
    assert (found & mask).sum() / (found | mask).sum() > 0.85


@pytest.mark.parametrize("name", ON_SUPERPIXELS)
@torch.no_grad()
def test_the_callers_segments_are_followed_whatever_their_numbers(name, photos):
    counts = zip(photos[:2].permute(0, 2, 3, 1).numpy(), [60, 200], strict=True)
    segments = torch.stack([torch.from_numpy(slic(photo, count)) for photo, count in counts])
    segments[0, 0, 0] = 999  # too small to show at the working size
    model = torchsal.create_model(name)
    maps = model(photos[:2], segments=segments)
    assert maps[0].std() > 0.05
    assert all(maps[0, 0][segments[0] == label].unique().numel() == 1 for label in segments[0].unique())
    assert (
        model(photos[:1], segments=(segments[:1, None] * 389 % 1009 - 7).int()) - maps[:1]
    ).abs().mean() < 1e-4


@pytest.mark.parametrize("name", ON_SUPERPIXELS)
@pytest.mark.parametrize("count", [1, 2, 3])
def test_very_few_segments_give_finite_maps_and_gradients(name, count, photos):
    image, segments = (
        photos[:1].clone().requires_grad_(),
        (torch.arange(160) * count // 160).expand(1, 120, 160),
    )
    maps = torchsal.create_model(name)(image, segments=segments)
    assert maps.isfinite().all() and torch.autograd.grad(maps.sum(), image)[0].isfinite().all()


def test_bad_segments_are_named(photos):
    model = torchsal.create_model("chm")
    with pytest.raises(TypeError, match="segments of an integer dtype"):
        model(photos, segments=torch.zeros(3, 120, 160))
    with pytest.raises(ValueError, match=r"\[3, 120, 160\], got shape \[3, 60, 80\]"):
        model(photos, segments=torch.zeros(3, 60, 80, dtype=torch.long))
    with pytest.raises(ValueError, match="at most 8192"):
        model(photos[:1], segments=torch.arange(120 * 160).view(1, 120, 160))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cmh", {}, "expected one of chm, "),
        ("chm", {"preset": "best"}, "'default' or 'paper', got 'best'"),
        ("chm", {"sigmaa": 1}, "unknown option 'sigmaa'"),
        ("chm", {"hard": "no"}, "hard to be True or False, got 'no'"),
        ("chm", {"grid": 12.0}, "grid to be a whole number"),
        ("fused", {"preset": "paper"}, "preset"),
        ("svm", {"weights": "tuned"}, "exists for chm and submodular"),
    ],
)
def test_a_bad_name_or_option_lists_the_good_ones(name, options, message):
    with pytest.raises(ValueError, match=message):
        torchsal.create_model(name, **options)


def test_the_paper_preset_has_the_printed_constants():
    values = torchsal.nn.paper_parameters(torchsal.create_model("submodular", preset="paper"))
    printed = {"profits.theta": 0.05, "profits.z": 0.1, "facilities.cost": 5, "priors.colour_sigma": 0.02}
    assert {name: values[name].item() for name in printed} == pytest.approx(printed)
    eq_9 = torchsal.create_model("chm", preset="paper").hypergraph.saliency
    assert (eq_9.omega_e().diff() > 0).all() and eq_9.border_weight() == 1 and not eq_9.rectify


@torch.no_grad()
def test_two_objects_come_out_as_separate_regions():
    image, _ = scene((40, 80, 16, 56), (40, 80, 104, 144))
    found = torchsal.create_model("submodular", hard=True).explain(image)
    side = found["regions"].size(-1)
    left, right = (found["regions"][0, side // 2, int(side * x)] for x in (36 / 160, 124 / 160))
    assert left != right and found["map"][0, 0, 60, [36, 124]].min() > 0.5
    assert_close(
        found["centres"][0, [left, right]], torch.tensor([[0.5, 0.225], [0.5, 0.775]]), atol=0.15, rtol=0
    )
    assert torch.equal(found["gains"] > 0, found["order"] >= 0) and (found["gains"].diff() <= 0).all()


@pytest.mark.parametrize("options", [{"cost": 1e4}, {"max_open": 1}])
@pytest.mark.parametrize("hard", [False, True])
def test_no_region_or_a_single_one_gives_zeros(options, hard, photos):
    image = photos[:1].clone().requires_grad_()
    maps = torchsal.create_model("submodular", hard=hard, **options)(image)
    assert not maps.any() and torch.autograd.grad(maps.sum(), image)[0].isfinite().all()


@pytest.mark.parametrize("argument", ["prior", "faces"])
def test_a_prior_or_a_face_favours_its_object_and_gets_gradients(argument):
    image, _ = scene((40, 80, 16, 56), (40, 80, 104, 144))
    model = torchsal.create_model("submodular")
    for box, order in [((40, 80, 16, 56), [36, 124]), ((40, 80, 104, 144), [124, 36])]:
        hint = scene(box)[1].float().requires_grad_()
        maps = model(image, **{argument: hint})
        favoured, other = maps[0, 0, 60, order]
        assert favoured > other and torch.autograd.grad(maps.sum(), hint)[0].abs().max() > 0


@torch.no_grad()
def test_each_prior_can_be_turned_off(photos):
    def prior(**options):
        faces = scene((10, 50, 10, 50))[1]
        return torchsal.create_model("submodular", **options).explain(photos[:1], faces=faces)["prior"]

    names = ["centre_prior", "colour_prior", "face_prior"]
    assert all((prior(**{name: False}) - prior()).abs().max() > 0.01 for name in names)
    assert not prior(**dict.fromkeys(names, False)).any()


@torch.no_grad()
def test_an_absent_face_takes_no_share_of_the_prior(photos):
    without = torchsal.create_model("submodular", face_prior=False).explain(photos)["prior"]
    model, faces = torchsal.create_model("submodular"), torch.zeros_like(photos[:, :1])
    assert_close(model.explain(photos)["prior"], without)
    faces[0, :, 10:50, 10:50] = 1
    marked = model.explain(photos, faces=faces)["prior"]
    assert_close(marked[1:], without[1:])
    assert (marked[0] - without[0]).abs().max() > 0.1


@pytest.mark.parametrize("name", ["hypergraph", "chm", "submodular"])
@torch.no_grad()
def test_a_small_disc_on_a_plain_sky_is_found(name):
    y, x = torch.meshgrid(torch.arange(600), torch.arange(800), indexing="ij")
    red, sky = torch.tensor([[0.85, 0.1, 0.1], [0.53, 0.75, 0.92]]).view(2, 1, 3, 1, 1)
    model = torchsal.create_model(name)
    for row, column in [(300, 400), (150, 600), (470, 110)]:
        distance = torch.hypot(y.float() - row, x.float() - column)
        maps = model(torch.where(distance < 20, red, sky))[0, 0]
        assert maps[distance < 20].mean() > 0.7 and maps[distance > 100].max() < 0.1


@pytest.mark.parametrize("name", ["hypergraph", "chm", "submodular"])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_gradient_of_a_photo_matches_finite_differences(name, preset, photos):
    model = torchsal.create_model(name, preset=preset, size=56, grid=10).double()
    images = (photos.double() * 0.98 + 0.01).requires_grad_()  # the astronaut has exact greys
    direction, weights = torch.randn_like(images), torch.randn_like(images[:, :1])

    def totals(images):
        return (model(images) * weights).sum((1, 2, 3))

    slopes = (torch.autograd.grad(totals(images).sum(), images)[0] * direction).sum((1, 2, 3))
    with torch.no_grad():
        differences = (totals(images + 1e-8 * direction) - totals(images - 1e-8 * direction)) / 2e-8
    assert_close(slopes, differences, rtol=0.01, atol=0.05)


def test_a_list_of_bandwidths_or_of_omega_e_sets_the_number_of_scales():
    cue = torchsal.create_model("hypergraph", omega_e=[1, 2, 3]).hypergraph
    assert cue.incidence.gamma().tolist() == pytest.approx([0.07, 0.095, 0.12])
    cue = torchsal.create_model("chm", bandwidths=[0.05, 0.07, 0.1, 0.14]).hypergraph
    assert len(cue.saliency.omega_e()) == 4


def test_a_constant_given_with_weights_wins_over_the_stored_one():
    stored = torchsal.create_model("submodular", weights="tuned")
    changed = torchsal.create_model("submodular", weights="tuned", cost=3.0)
    assert changed.facilities.cost().item() == pytest.approx(3.0)
    assert (
        changed.profits.theta()
        == stored.profits.theta()
        != torchsal.create_model("submodular").profits.theta()
    )


@torch.no_grad()
def test_fused_finds_nothing_on_a_blank_wall_and_keeps_coarse_segments_apart():
    model = torchsal.create_model("fused")
    walls = torch.stack(
        [0.5 + 6 / 255 * torch.randn(300, 400), torch.linspace(0.5, 0.512, 400).expand(300, 400)]
    )
    assert model(walls.unsqueeze(1).expand(-1, 3, -1, -1)).max() < 0.05
    image, mask = scene((36, 84, 50, 110))
    assert torch.equal(model(image, segments=mask.long()) > 0.5, mask)
