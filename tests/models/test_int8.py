import copy
import io

import pytest
import torch
from torch import nn
from torch.nn.functional import cosine_similarity
from torch.testing import assert_close

import torchsal
from torchsal.exporting.torchscript import read_script, to_script
from torchsal.models.parts.backbone import Backbone
from torchsal.models.parts.int8 import Int8Linear

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
TINY = {"backbone": "test_vit", "stages": [2, 5], "size": 64, "pretrained": False, "refine": False}


@pytest.mark.parametrize("bias", [True, False])
def test_each_token_keeps_its_precision_beside_far_larger_ones(bias):
    layer = nn.Linear(600, 40, bias).requires_grad_(False)
    tokens = torch.randn(2, 4, 600) * torch.tensor([0.0, 1.0, 1e2, 1e5]).view(4, 1)
    errors = (Int8Linear(layer)(tokens) - layer(tokens)).norm(dim=-1)
    assert (errors <= 0.02 * layer(tokens).norm(dim=-1)).all()


def test_the_largest_products_do_not_overflow():
    layer = nn.Linear(256, 32).requires_grad_(False)
    layer.weight.fill_(1.0)
    assert_close(Int8Linear(layer)(torch.ones(9, 256)), layer(torch.ones(9, 256)))


@pytest.mark.parametrize("name", ["test_vit", "test_convnext"])
def test_a_backbone_takes_float_weights_and_gives_nearly_their_features(name, photos):
    exact, rounded = (Backbone(name, 64, pretrained=False, int8=each) for each in (False, True))
    images = photos[..., :64, :64]
    rounded(images)
    rounded.load_state_dict(exact.state_dict())
    assert cosine_similarity(rounded(images)[0], exact(images)[0]).min() > 0.999
    assert rounded.fingerprint() != exact.fingerprint()  # cached features must not be shared


def test_a_weight_file_keeps_the_option_and_the_float_weights(photos, tmp_path):
    model = torchsal.create_model("deep", weights="untrained", precision="int8", **TINY)
    torchsal.save_weights(model, tmp_path / "weights.pt")
    assert torch.equal(torchsal.load_model(tmp_path / "weights.pt")(photos), model(photos))
    exact = torchsal.load_model(tmp_path / "weights.pt", precision="float32")
    assert_close(exact.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert 0 < (exact(photos) - model(photos)).abs().mean() < 0.01
    model(photos).sum().backward()
    assert all(weight.grad is not None for weight in model.context.parameters())


def test_it_is_copied_scripted_and_exported():
    layer, tokens = Int8Linear(nn.Linear(24, 8).requires_grad_(False)), torch.randn(3, 5, 24)
    expected, program = layer(tokens), io.BytesIO()
    free = ({0: torch.export.Dim.DYNAMIC},)
    torch.export.save(torch.export.export(layer, (tokens[:2],), dynamic_shapes=free), program)
    program.seek(0)
    for twin in (copy.deepcopy(layer), read_script(to_script(layer)), torch.export.load(program).module()):
        assert_close(twin(tokens), expected)


def test_what_int8_cannot_do_is_refused():
    with pytest.raises(ValueError, match="cannot train the backbone"):
        Backbone("test_vit", 64, freeze=False, pretrained=False, int8=True)
    with pytest.raises(ValueError, match="'test_resnet' has none"):
        Backbone("test_resnet", 64, pretrained=False, int8=True)
    with pytest.raises(ValueError, match="passes no gradients"):
        Backbone("test_vit", 64, pretrained=False, int8=True)(torch.rand(1, 3, 64, 64).requires_grad_())
