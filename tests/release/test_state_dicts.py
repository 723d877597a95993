"""A bare state dict of version 0.1.0 loads strictly, also where the model's defaults have changed since."""

from collections import OrderedDict

import pytest
import torch

import torchsal
from tests.pictures import difference
from tests.release.test_stored_files import STORED


@pytest.mark.parametrize("name", ["hypergraph", "chm", "submodular-tuned", "chm-paper", "deep-fast", "fused"])
def test_it_gives_its_maps_inside_a_network_and_keeps_them_when_saved(name, tmp_path):
    stored = torch.load(STORED / f"{name}.pt")
    model = torchsal.create_model(stored["model"], weights="untrained", **stored["options"])
    held = list(model.parameters())
    state = OrderedDict((f"0.{key}", value) for key, value in stored["state_dict"].items())
    if name in (
        "chm-paper",
        "fused",
    ):  # its shapes are today's, so only the metadata that PyTorch stores can tell
        state._metadata = {"0": {"version": 1}}
    torch.nn.Sequential(model).load_state_dict(state)
    assert next(model.parameters()) is held[0]
    torchsal.save_weights(model, tmp_path / "weights.pt")
    for each in (model, torchsal.load_model(tmp_path / "weights.pt")):
        assert difference(each, STORED / f"{name}.png") < 0.005
