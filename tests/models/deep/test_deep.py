import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate
from torch.testing import assert_close

import torchsal
from torchsal import nn
from torchsal.models.parts.backbone import Backbone
from torchsal.models.registry import SHIPPED


@pytest.mark.parametrize(
    ("name", "limit"), [("deep", 1_350_000), ("deep-fast", 2_400_000), ("deep-labelfree", 1_000_000)]
)
def test_shipped_heads_are_small(name, limit):
    assert (SHIPPED / f"{name}.pt").stat().st_size < limit


@torch.no_grad()
def test_a_backbone_is_stored_only_once_it_has_changed(photos, tmp_path):
    model, path = torchsal.create_model("deep-fast", size=96), tmp_path / "weights.pt"
    assert any(key.startswith("backbone.") for key in model.state_dict())
    torchsal.save_weights(model, path)
    assert path.stat().st_size < 4_500_000  # the backbone alone has 12 MB
    assert_close(torchsal.load_model(path).state_dict(), model.state_dict())
    head = model.state_to_store()

    next(model.backbone.parameters()).mul_(0.5)  # as if fine-tuned, then frozen again
    torchsal.save_weights(model, path)
    assert_close(torchsal.load_model(path)(photos[:1]), model(photos[:1]))
    with pytest.raises(RuntimeError, match="Missing key"):  # rather than run a head on other features
        model.load_state_dict(head)


def test_a_head_is_refused_on_other_features():
    with pytest.raises(ValueError, match=r"trained on .*dinov2.* not test_vit .*weights='untrained'"):
        torchsal.create_model("deep", backbone="test_vit", stages=[1, 2, 3], size=32, pretrained=False)


def test_the_labelfree_head_is_left_out_where_it_cannot_fit_and_nothing_in_it_saw_a_mask():
    shipped = torchsal.create_model("deep-labelfree", size=56)
    assert shipped.head is not None and shipped.refiner.network is None
    assert (
        torchsal.create_model("deep-labelfree", backbone="test_vit", size=64, pretrained=False).head is None
    )
    with pytest.raises(ValueError, match=r"trained on .*\[5, 8, 11\], not"):
        torchsal.create_model("deep-labelfree", size=56, head=[2, 5, 8])
    earlier = torchsal.create_model("deep-labelfree", weights="untrained", size=56).state_dict()
    earlier._metadata[""]["version"] = 2
    with pytest.raises(RuntimeError, match=r"weights='untrained', release='0\.2\.0'"):
        shipped.load_state_dict(earlier)


@pytest.mark.parametrize("backbone", ["test_vit", "test_resnet"])
@pytest.mark.parametrize(("name", "options"), [("deep", {"stages": [1, -1]}), ("deep-labelfree", {})])
def test_backbones_can_be_swapped_and_unfrozen(name, options, backbone, photos):
    model = torchsal.create_model(
        name, weights="untrained", backbone=backbone, size=96, pretrained=False, freeze=False, **options
    )
    model(photos[:1]).square().sum().backward()
    assert (
        sum(weight.grad.abs().sum() for weight in model.backbone.parameters() if weight.grad is not None) > 0
    )


LAYERS = {
    "svm": lambda: nn.LSSVM2d(grid=4),
    "hypergraph": lambda: nn.HypergraphSaliency2d(queries=6, grid=4),
    "facility": lambda: nn.FacilityLocation2d(cost=0.2, max_open=3, grid=4),
    "refiner": lambda: nn.HarmonicRefiner(size=16, grid=4),
}


def loss_through(layer, features, images):
    refines = isinstance(layer, nn.HarmonicRefiner)
    logits = (layer(features[:, :1], images) if refines else layer(features)).float()
    target = interpolate((images[:, :1] > images[:, :1].mean()).float(), logits.shape[-2:])
    return binary_cross_entropy_with_logits(logits, target)


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("build", LAYERS.values(), ids=LAYERS)
def test_gradients_reach_an_unfrozen_backbone(build, autocast, photos):
    backbone, images = Backbone("test_vit", 64, [0], False, pretrained=False), interpolate(photos, 64)
    with torch.autocast("cpu", enabled=autocast):
        loss = loss_through(build(), backbone(images)[0], images)
    loss.backward()
    for name, weight in backbone.named_parameters():
        assert weight.grad.isfinite().all() and weight.grad.any(), name


def test_many_steps_through_every_layer_stay_finite(photos):
    backbone, images = Backbone("test_vit", 64, [0], False, pretrained=False), interpolate(photos[1:], 64)
    layers = torch.nn.ModuleList(build() for build in LAYERS.values())
    optimizer, losses = torch.optim.Adam([*backbone.parameters(), *layers.parameters()], 1e-2, fused=True), []
    for step in range(40):
        with torch.autocast("cpu", enabled=step % 2 == 1):
            features = backbone(images)[0]
            loss = sum(loss_through(layer, features, images) for layer in layers)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert torch.tensor(losses).isfinite().all() and losses[-1] < losses[0]
    assert all(weight.isfinite().all() for weight in optimizer.param_groups[0]["params"])
