import subprocess
import sys

import pytest
import torch
from skimage import data
from torch import nn

import torchsal
from torchsal.cli import main
from torchsal.exporting.check import CHECK_SHAPES, scenes

WITHOUT_TORCHSAL = """
import sys
sys.modules.update(torchsal=None, kornia=None, timm=None)
import torch

scripted, program = torch.jit.load("model.pt"), torch.export.load("model.pt2").module()
for images, expected, expected_gradient in torch.load("cases.pt"):
    assert (program(images) - expected).abs().mean() < 1e-4
    maps = scripted(images.requires_grad_())
    assert (maps - expected).abs().mean() < 1e-4
    (gradient,) = torch.autograd.grad(maps.sum(), images)
    assert (gradient - expected_gradient).norm() < 0.01 * expected_gradient.norm()
"""


class DiffersOnceScripted(nn.Module):
    def forward(self, images):
        return images[:, :1] * (0.99 if torch.jit.is_scripting() else 1.0)


class LandscapeOnly(nn.Module):
    def forward(self, images):
        return images[:, :1] if images.size(3) > images.size(2) else images[:, 1:2]


def test_fine_tuned_weights_run_where_torchsal_is_absent(tmp_path):
    model = torchsal.create_model("hypergraph")
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1
    torchsal.save_weights(model, tmp_path / "weights.pt")
    for name in ("model.pt", "model.pt2"):
        assert main(["export", "--weights", str(tmp_path / "weights.pt"), "--out", str(tmp_path / name)]) == 0

    photo = torch.from_numpy(data.chelsea()[::2, ::2]).permute(2, 0, 1) / 255
    cases = []
    for images in (photo[None].clone(), torch.stack([photo.mT, photo.mT.flip(0)] * 2)):
        maps = model(images.requires_grad_())
        cases.append((images.detach(), maps.detach(), *torch.autograd.grad(maps.sum(), images)))
    torch.save(cases, tmp_path / "cases.pt")
    subprocess.run([sys.executable, "-c", WITHOUT_TORCHSAL], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("model", "name", "message"),
    [
        (DiffersOnceScripted(), "model.pt", "differs from the model"),
        (LandscapeOnly(), "model.pt2", "fails on images of shape"),
        (nn.Identity(), "model.bin", r"ending in \.pt"),
    ],
)
def test_nothing_is_written_unless_the_export_is_right(tmp_path, model, name, message):
    with pytest.raises(ValueError, match=message):
        torchsal.export(model, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["model.pt", "model.pt2", "model.onnx"])
def test_an_export_replaces_an_export_but_not_weights(tmp_path, name):
    model = nn.Conv2d(3, 1, 1).train()
    for _ in range(2):
        assert torchsal.export(model, tmp_path / name) < 1e-6
    assert model.training
    torch.save(model.state_dict(), tmp_path / name)
    with pytest.raises(FileExistsError, match="not an exported model"):
        torchsal.export(model, tmp_path / name)


@pytest.mark.parametrize("name", ["compact", "deep", "deep-fast", "fused"])
@torch.no_grad()
def test_the_check_compares_maps_that_show_something(name):
    model = torchsal.create_model(name)
    assert 0.1 < model(scenes(model, *CHECK_SHAPES[0])).mean() < 0.5
