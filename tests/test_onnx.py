import sys

import onnx
import onnxruntime
import torch
from torch import nn

import torchsal
from torchsal.cli import main


class Translated(nn.Module):
    """Every operator that has a translation of ours, in each of its forms."""

    def forward(self, images):
        blocks = nn.functional.pixel_unshuffle(images[..., :8, :12], 2).exp2()
        first, second, last = blocks.split(5, 1)
        upper, lower = images.split([3, images.size(2) - 3], 2)
        images = torch.cat([lower, *upper.split([1, 2], 2)[::-1]], 2)
        sums = first.sum(2) * second.sum(-2, keepdim=True)[:, :, 0] + last.sum(1).sum(1, keepdim=True)
        counts = (images > 0.2).sum((2, 3), dtype=torch.float32) / images[:, :1].sum(2).sum(-1)
        weights = torch.arange(30.0).view(5, 6).cos()
        return (
            images.sum(1, keepdim=True) * (sums * weights).mean((1, 2)).view(-1, 1, 1, 1)
            + counts[:, :1, None, None]
        )


def test_our_translations_match_pytorch_and_are_standard(tmp_path):
    assert torchsal.export(Translated(), tmp_path / "model.onnx") < 1e-5
    graph = onnx.load(tmp_path / "model.onnx")
    onnx.checker.check_model(graph, full_check=True)
    assert [opset.domain for opset in graph.opset_import] == [""]
    assert not [node.op_type for node in graph.graph.node if "Sequence" in node.op_type]
    sizes = graph.graph.input[0].type.tensor_type.shape.dim
    assert [size.dim_param or size.dim_value for size in sizes] == ["batch", 3, "height", "width"]
    assert __file__.encode() not in (tmp_path / "model.onnx").read_bytes()


class Spread(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.solve = nn.Linear(3, 3), torchsal.nn.HarmonicSolve()
        self.svm = torchsal.nn.LSSVM()

    def forward(self, points):
        embedded = self.embed(points)
        affinity = (-20 * (embedded.unsqueeze(1) - embedded.unsqueeze(2)).square().sum(-1)).exp()
        # Such features need float64, and half of them are not fitted.
        decisions = self.svm(100 * points, 2 * points[..., 1] - 1, (points[..., 2] - 0.5).relu())
        return self.solve(affinity, decisions.unsqueeze(-1), 0.01 * points[..., 0])


def test_a_network_with_solves_exports_as_it_is_for_any_number_of_nodes():
    network, free = Spread().eval(), ({0: "batch", 1: "nodes"},)
    program = torch.onnx.export(network, (torch.rand(2, 9, 3),), dynamic_shapes=free, verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    points = torch.rand(3, 120, 3)
    (found,) = session.run(None, {"points": points.numpy()})
    torch.testing.assert_close(torch.from_numpy(found), network(points), atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_default_model_runs_in_onnxruntime(tmp_path, photos):
    assert main(["export", "--out", str(tmp_path / "model.onnx")]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (maps,) = session.run(["maps"], {"images": photos.numpy()})
    expected = torchsal.create_model()(photos)
    assert expected.mean() > 0.1 and (torch.from_numpy(maps) - expected).abs().mean() < 1e-4
    assert torch.from_numpy(session.run(None, {"images": 255 * photos.numpy()})[0]).isnan().all()


def test_a_missing_extra_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delitem(sys.modules, "torchsal.exporting.onnx_format", raising=False)
    assert main(["export", "--model", "svm", "--out", str(tmp_path / "model.onnx")]) != 0
    assert 'needs onnxruntime: run pip install ".[onnx]"' in capsys.readouterr().err
