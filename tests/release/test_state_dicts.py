"""A release's bare state dict loads strictly, or is refused with the call that opens it."""

from collections import OrderedDict
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn.functional import avg_pool2d

import torchsal
from tests.pictures import difference
from tests.release.test_stored_files import STORED
from torchsal.nn import HarmonicRefiner, SaliencyContext

FIRST, SECOND = STORED / "0.1.0", STORED / "0.2.0"


class UsersNetwork(nn.Module):
    """Its stored state was fitted for one epoch to a tenth of DUTS-train."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.ReLU(), nn.Conv2d(8, 16, 3, 2, 1))
        self.context = SaliencyContext(16)
        self.head = nn.Conv2d(16, 1, 1)
        self.refiner = HarmonicRefiner()

    def forward(self, images):
        return self.refiner(self.head(self.context(self.encoder(2 * images - 1))), images).sigmoid()


def reddish(refiner):
    """A model whose coarse logits say how red the photo is."""
    return lambda images: refiner(avg_pool2d(images[:, :1] - images[:, 2:], 10) * 20 - 5, images).sigmoid()


@pytest.mark.parametrize("name", ["hypergraph", "submodular-tuned", "chm-paper", "deep-fast", "fused-fast"])
def test_one_of_other_defaults_names_the_call_that_keeps_its_maps(name, tmp_path):
    stored = torch.load(FIRST / f"{name}.pt")
    state = OrderedDict((f"0.{key}", value) for key, value in stored["state_dict"].items())
    if name == "fused-fast":  # only the mark that PyTorch stores can tell
        state._metadata = {"0": {"version": 1}}
    build = partial(torchsal.create_model, stored["model"], weights="untrained", **stored["options"])
    with pytest.raises(RuntimeError, match=r"create_model\(.*release='0.1.0'\)"):
        nn.Sequential(build()).load_state_dict(state)
    model = build(release="0.1.0")
    nn.Sequential(model).load_state_dict(state)
    torchsal.save_weights(model, tmp_path / "weights.pt")
    for each in (model, torchsal.load_model(tmp_path / "weights.pt")):
        assert difference(each, FIRST / f"{name}.png") < 0.005


@pytest.mark.parametrize("version", [None, 1, 3])  # in 0.2.0, a model built by its class had 1
@torch.no_grad()
def test_the_state_of_a_class_fills_the_model_of_its_name(version, photos):
    built, model = torchsal.models.CHM(preset="paper"), torchsal.create_model("chm", preset="paper")
    built.hypergraph.saliency.omega_e.raw.normal_()
    state = built.state_dict()
    state._metadata[""]["version"] = version
    model.load_state_dict(state)
    assert torch.equal(model(photos[:1]), built(photos[:1]))


def test_a_partial_load_changes_no_structure():
    model = torchsal.create_model("compact")
    state, parts = model.state_dict(), list(model.modules())
    constants = {key: value for key, value in state.items() if key.endswith(".raw")}
    assert len(model.load_state_dict(constants, strict=False).missing_keys) == len(state) - len(constants)
    assert list(model.modules()) == parts


def test_a_refiners_state_dict():
    with pytest.raises(RuntimeError, match=r"HarmonicRefiner\(detail=False\)"):
        HarmonicRefiner().load_state_dict(torch.load(FIRST / "refiner.pt"))
    refiner = HarmonicRefiner(detail=False)
    refiner.load_state_dict(torch.load(FIRST / "refiner.pt"), strict=True)
    assert difference(reddish(refiner), FIRST / "refiner.png") < 0.005


@pytest.mark.parametrize("name", ["chm", "fused-fast"])
def test_one_of_the_same_defaults(name):
    module = torchsal.create_model(name, weights="untrained")
    module.load_state_dict(torch.load(SECOND / f"{name}-state.pt"), strict=True)
    assert difference(module, SECOND / f"{name}-state.png") < 0.005
