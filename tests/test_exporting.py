import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
import torch
from PIL import Image
from skimage import data
from torch import nn
from torch.nn.functional import interpolate
from torch.testing import assert_close

import torchsal
from torchsal.cli import main
from torchsal.exporting.check import CHECK_SHAPES, scenes
from torchsal.exporting.onnx_format import read_onnx

LIBTORCH_EXAMPLE = Path(__file__).parents[1] / "examples" / "libtorch"
WITHOUT_TORCHSAL = """
import sys
sys.modules.update(torchsal=None, kornia=None, timm=None)
import torch

program = torch.export.load("model.pt2").module()
for images, expected in torch.load("cases.pt"):
    assert (program(images) - expected).abs().mean() < 1e-4
"""


class UsersNetwork(nn.Module):
    shrink: torch.jit.Final[float]  # Python evaluates such annotations lazily, and the compiler needs them
    offsets: list[float]

    def __init__(self):
        super().__init__()
        self.shrink, self.offsets = 0.5, []
        self.head = nn.Sequential(nn.Conv2d(3, 8, 4, 4), torchsal.nn.SaliencyContext(8), nn.Conv2d(8, 1, 1))
        self.refiner = torchsal.nn.HarmonicRefiner(size=48, grid=6)

    def forward(self, images):
        logits = self.head(interpolate(images, scale_factor=self.shrink, mode="bilinear"))
        return self.refiner(logits + sum(self.offsets), images).sigmoid()


class TwoInputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.bands, self.points = nn.Conv2d(5, 2, 3), nn.Linear(2, 1)

    def forward(self, bands, points):
        weights = self.points(points)
        return self.bands(bands) * weights.mean(1)[..., None, None], weights


class DiffersOnceScripted(nn.Module):
    def forward(self, images):
        return images[:, :1] * (0.99 if torch.jit.is_scripting() else 1.0)


class LandscapeOnly(nn.Module):
    def forward(self, images):
        return images[:, :1] if images.size(3) > images.size(2) else images[:, 1:2]


@pytest.fixture(scope="module")
def assert_runs_in_libtorch(tmp_path_factory):
    """Skips where the example cannot be built."""
    if sys.platform == "win32" or not shutil.which("c++"):
        pytest.skip("needs make and a C++ compiler")
    folder = shutil.copytree(LIBTORCH_EXAMPLE, tmp_path_factory.mktemp("libtorch") / "example")
    Image.fromarray(data.coffee()).save(folder / "photo.ppm")
    subprocess.run(["make", "--always-make", f"TORCH={torch.__path__[0]}"], cwd=folder, check=True)

    def check(model, path):
        subprocess.run(["./saliency", path, "photo.ppm", "map.pgm"], cwd=folder, check=True)
        expected = model(torchsal.read_image(folder / "photo.ppm")[None])[0]
        assert expected.std() > 2 / 255
        assert_close(torchsal.read_map(folder / "map.pgm"), expected, atol=1 / 255, rtol=0)

    return check


def test_fine_tuned_weights_run_where_torchsal_is_absent(tmp_path):
    model = torchsal.create_model("svm-global")
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1
    torchsal.save_weights(model, tmp_path / "weights.pt")
    for name in ("model.pt", "model.pt2"):
        assert main(["export", "--weights", str(tmp_path / "weights.pt"), "--out", str(tmp_path / name)]) == 0

    photo = torch.from_numpy(data.chelsea()[::2, ::2]).permute(2, 0, 1) / 255
    scripted, cases = torchsal.load_export(tmp_path / "model.pt"), []
    for images in (photo[None].clone(), torch.stack([photo.mT, photo.mT.flip(0)] * 2)):
        expected, maps = model(images.requires_grad_()), scripted(images)
        expected_gradient, gradient = (
            torch.autograd.grad(each.sum(), images)[0] for each in (expected, maps)
        )
        assert (maps - expected).abs().mean() < 1e-4
        assert (gradient - expected_gradient).norm() < 0.01 * expected_gradient.norm()
        cases.append((images.detach(), expected.detach()))
    for name in ("model.pt", "model.pt2"):
        with pytest.raises((RuntimeError, torch.jit.Error), match="divide 0-255 by 255"):
            torchsal.load_export(tmp_path / name)(255 * photo[None])
    torch.save(cases, tmp_path / "cases.pt")
    subprocess.run([sys.executable, "-c", WITHOUT_TORCHSAL], cwd=tmp_path, check=True)


@pytest.mark.filterwarnings("error")
@torch.no_grad()
def test_a_users_network_becomes_torchscript_and_runs_in_the_libtorch_example(tmp_path, photos, request):
    network = UsersNetwork().eval()
    torchsal.export(network, tmp_path / "model.pt")
    assert_close(torchsal.load_export(str(tmp_path / "model.pt"))(photos), network(photos))
    request.getfixturevalue("assert_runs_in_libtorch")(network, tmp_path / "model.pt")


@torch.no_grad()
def test_a_compiled_package_takes_any_size_and_layout_and_refuses_the_rest(
    tmp_path, photos, assert_runs_in_libtorch
):
    model, path = torchsal.create_model("svm-global"), tmp_path / "model.pt2"
    assert main(["export", "--model", "svm-global", "--out", str(path), "--compile"]) == 0
    assert any(name.endswith(".so") for name in ZipFile(path).namelist())
    compiled = torchsal.load_export(path)
    for images in (photos[:1], photos.mT, photos.to(memory_format=torch.channels_last)[..., 3:90]):
        assert (compiled(images) - model(images)).abs().mean() < 1e-4
    for wrong in (photos.double(), photos[:, :2], photos[0], photos[:0]):
        with pytest.raises(ValueError, match=r"float32 on cpu of shape \(any, 3, any, any\)"):
            compiled(wrong)
    assert compiled(255 * photos).isnan().all()
    assert_runs_in_libtorch(model, path)


def test_compiling_says_what_it_lacks(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"end in \.pt2"):
        torchsal.export(nn.Conv2d(3, 1, 1), tmp_path / "model.onnx", compile=True)
    monkeypatch.setattr("torch._inductor.config.cpp.cxx", ("no-such-compiler",))
    with pytest.raises(OSError, match=r"needs a C\+\+ compiler"):
        torchsal.export(nn.Conv2d(3, 1, 1), tmp_path / "model.pt2", compile=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["model.pt", "model.pt2"])
def test_an_export_opens_under_any_name_unless_it_is_damaged(tmp_path, photos, name):
    model, path = nn.Conv2d(3, 1, 3), tmp_path / "renamed.bin"
    torchsal.export(model, tmp_path / name)
    content = (tmp_path / name).rename(path).read_bytes()
    assert_close(torchsal.load_export(path)(photos), model(photos))

    weight = model.weight.detach().numpy().tobytes()
    for damaged in (content.replace(weight, weight[::-1]), content[:-100], b""):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"renamed\.bin is damaged"):
            torchsal.load_export(path)


def test_each_loader_names_the_other(tmp_path):
    torchsal.save_weights(torchsal.create_model("svm"), tmp_path / "weights.pt")
    torchsal.export(nn.Conv2d(3, 1, 1), tmp_path / "export.pt")
    with pytest.raises(ValueError, match="load_model"):
        torchsal.load_export(tmp_path / "weights.pt")
    with pytest.raises(ValueError, match="load_export"):
        torchsal.load_model(tmp_path / "export.pt")


def test_a_torch_without_torchscript_points_to_pt2(tmp_path, monkeypatch):
    model = nn.Conv2d(3, 1, 1)
    torchsal.export(model, tmp_path / "earlier.pt")
    monkeypatch.delattr("torch.jit._script.script")
    monkeypatch.setitem(sys.modules, "torch.jit._serialization", None)
    with pytest.raises(ImportError, match=r"as \.pt2"):
        torchsal.export(model, tmp_path / "model.pt")
    with pytest.raises(ImportError, match=r"as \.pt2"):
        torchsal.load_export(tmp_path / "earlier.pt")
    assert torchsal.export(model, tmp_path / "model.pt2") < 1e-6


@pytest.mark.parametrize(
    ("model", "name", "message"),
    [
        (DiffersOnceScripted(), "model.pt", "differs from the model"),
        (LandscapeOnly(), "model.pt2", "fails on inputs of shape"),
        (nn.Identity(), "model.bin", r"ending in \.pt"),
    ],
)
def test_nothing_is_written_unless_the_export_is_right(tmp_path, model, name, message):
    with pytest.raises(ValueError, match=message):
        torchsal.export(model, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_an_export_replaces_only_its_own_unless_told_to(tmp_path):
    model, path = nn.Conv2d(3, 1, 1).train(), tmp_path / "model.pt"
    for _ in range(2):
        assert torchsal.export(model, path) < 1e-6
    assert model.training
    shutil.copy(path, tmp_path / "theirs.pt")
    torchsal.save_weights(torchsal.create_model("svm"), path)
    for name in ("model.pt", "theirs.pt"):
        with pytest.raises(FileExistsError, match="--overwrite"):
            torchsal.export(model, tmp_path / name)
    assert main(["export", "--weights", str(path), "--out", str(path), "--overwrite"]) == 1
    assert torchsal.export(model, path, overwrite=True) < 1e-6


@pytest.mark.parametrize("name", ["model.pt", "model.pt2", "model.onnx"])
def test_an_example_serves_other_inputs_and_its_sizes_stay_free(tmp_path, name):
    model, path = TwoInputs(), tmp_path / name
    torchsal.export(model, path, (torch.rand(1, 5, 8, 12), torch.rand(1, 7, 2)))
    content = path.read_bytes()
    exported = read_onnx(content) if name.endswith("onnx") else torchsal.load_export(path)
    inputs = torch.rand(3, 5, 21, 10), torch.rand(3, 4, 2)
    assert_close(tuple(exported(*inputs)), model(*inputs))
    if not name.endswith("onnx"):
        content = b"".join(map(ZipFile(path).read, ZipFile(path).namelist()))
    assert Path(__file__).name.encode() not in content


@pytest.mark.parametrize("name", ["compact", "fused"])
@torch.no_grad()
def test_the_check_compares_maps_that_show_something(name):
    model = torchsal.create_model(name)
    assert 0.1 < model(scenes(model, *CHECK_SHAPES[0])).mean() < 0.5
