"""A release's bare state dict loads strictly, also where the model's defaults have changed since."""

from collections import OrderedDict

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


@pytest.mark.parametrize("name", ["hypergraph", "chm", "submodular-tuned", "chm-paper", "deep-fast", "fused"])
def test_it_gives_its_maps_inside_a_network_and_keeps_them_when_saved(name, tmp_path):
    stored = torch.load(FIRST / f"{name}.pt")
    model = torchsal.create_model(stored["model"], weights="untrained", **stored["options"])
    held = list(model.parameters())
    state = OrderedDict((f"0.{key}", value) for key, value in stored["state_dict"].items())
    if name in (
        "chm-paper",
        "fused",
    ):  # its shapes are today's, so only the metadata that PyTorch stores can tell
        state._metadata = {"0": {"version": 1}}
    nn.Sequential(model).load_state_dict(state)
    assert next(model.parameters()) is held[0]
    torchsal.save_weights(model, tmp_path / "weights.pt")
    for each in (model, torchsal.load_model(tmp_path / "weights.pt")):
        assert difference(each, FIRST / f"{name}.png") < 0.005


def test_a_refiners_state_dict():
    refiner = HarmonicRefiner()
    refiner.load_state_dict(torch.load(FIRST / "refiner.pt"), strict=True)
    assert difference(reddish(refiner), FIRST / "refiner.png") < 0.005


@pytest.mark.parametrize("name", ["chm", "fused-fast", "network"])
def test_a_model_and_a_users_network(name):
    module = UsersNetwork().eval() if name == "network" else torchsal.create_model(name, weights="untrained")
    module.load_state_dict(torch.load(SECOND / f"{name}-state.pt"), strict=True)
    assert difference(module, SECOND / f"{name}-state.png") < 0.005
