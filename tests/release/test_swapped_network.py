"""A file with 0.2.0's fixed outline network gets today's, and keeps all that was trained and its score."""

import pytest
import torch

import torchsal
from tests.release.test_state_dicts import SECOND, UsersNetwork
from torchsal.metrics import MaxF

# What 0.2.0 scored with each, on every tenth photo of DUTS-val.
MAX_F = {"network-state": 0.7570, "compact": 0.9571, "deep-fast": 0.9240, "deep": 0.9168}


def opened(name):
    stored = torch.load(SECOND / f"{name}.pt")
    if name != "network-state":
        return torchsal.load_model(SECOND / f"{name}.pt"), stored["state_dict"]
    network = UsersNetwork().eval()
    network.load_state_dict(stored)
    return network, stored


@pytest.mark.parametrize("name", MAX_F)
def test_everything_else_is_kept(name):
    model, stored = opened(name)
    kept = [key for key in stored if not key.startswith(("refiner.detail.", "backbone.origin"))]
    state = model.state_dict()
    assert "refiner.gain.raw" in kept and all(state[key].equal(stored[key].to(state[key])) for key in kept)


@pytest.mark.parametrize("name", MAX_F)
@torch.no_grad()
def test_the_score_holds(name, data_folder):
    model, score = opened(name)[0], MaxF()
    for photo in sorted((data_folder / "DUTS-val" / "images").iterdir())[::10]:
        mask = torchsal.read_mask(photo.parents[1] / "masks" / f"{photo.stem}.png")
        score.update(model(torchsal.read_image(photo)[None]), mask[None])
    assert score.compute() >= MAX_F[name] - 0.003
