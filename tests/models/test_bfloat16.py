import pytest
import torch
from torch import nn

import torchsal

TINY = {"weights": "untrained", "backbone": "test_vit", "size": 64, "pretrained": False}
MODELS = {
    "compact": {"size": 96},
    "fused": {},
    "fused-fast": {},
    "deep": TINY | {"stages": [0], "depth": 1},
    "deep-fast": {"size": 96},
    "deep-labelfree": TINY | {"head": [0]},
}


def both(name):
    exact, halved = (
        torchsal.create_model(name, **MODELS[name], precision=each) for each in ("float32", "bfloat16")
    )
    halved.load_state_dict(exact.state_dict())
    assert callable(halved.bfloat16)  # PyTorch's own method
    return exact, halved


@pytest.mark.parametrize("name", MODELS)
def test_the_maps_stay_close_and_in_float32_and_gradients_pass(name, photos):
    exact, halved = both(name)
    maps = halved(photos[1:2])
    assert maps.dtype == torch.float32
    assert 0 < (maps - exact(photos[1:2])).abs().mean() < 0.01
    maps.mean().backward()
    gradients = [weight.grad for weight in halved.parameters() if weight.grad is not None]
    assert 0 < nn.utils.get_total_norm(gradients) < torch.inf


@torch.no_grad()
def test_a_weight_file_keeps_it_and_torchscript_runs_in_float32(photos, tmp_path):
    exact, halved = both("fused-fast")
    torchsal.save_weights(halved, tmp_path / "weights.pt")
    assert torchsal.load_model(tmp_path / "weights.pt")(photos).equal(halved(photos))
    torchsal.export(halved, tmp_path / "model.pt")
    torch.testing.assert_close(torchsal.load_export(tmp_path / "model.pt")(photos), exact(photos))
