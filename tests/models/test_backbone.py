import sys
from unittest import mock

import pytest
import timm
import torch
from torch.testing import assert_close
from torchvision.transforms.functional import normalize

import torchsal
from torchsal.models.parts.backbone import Backbone


@torch.no_grad()
def test_a_transformer_gives_timms_features_and_attention():
    backbone = Backbone("test_vit", 64, [1, -1], attention=True, pretrained=False)
    transformer, images, seen = backbone.network.transformer, torch.rand(2, 3, 64, 64), []
    last = transformer.blocks[-1].attn
    last.qkv.weight.mul_(10)  # so that the attention is far from even
    *features, attention = backbone(images)

    last.fused_attn = False
    last.attn_drop.register_forward_hook(lambda _, inputs, output: seen.append(output[:, :, 0, 1:]))
    expected = transformer.forward_intermediates(images * 2 - 1, [1, 5], norm=True, intermediates_only=True)
    assert_close(features, expected, atol=1e-4, rtol=0)
    assert_close(attention.exp().flatten(2), seen[0] / seen[0].mean(-1, keepdim=True), atol=1e-4, rtol=1e-4)
    assert (backbone.channels, backbone.sides) == ([64, 64, 2], [4, 4, 4])


@pytest.mark.parametrize("freeze", [True, False])
def test_training_leaves_the_normalisation_alone(freeze):
    backbone = Backbone("test_resnet", 64, [2, -1], freeze, pretrained=False)
    before = backbone.fingerprint()
    torch.nn.Sequential(backbone).train()(torch.rand(2, 3, 64, 64))
    assert backbone.fingerprint() == before and backbone.sides == [8, 2]
    assert {weight.requires_grad for weight in backbone.parameters()} == {not freeze}


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(ImportError, match=r"^[^\n]*pip install .\.\[deep\]. in torchsal's source folder$"):
        Backbone("test_vit", 64)


def test_a_failed_download_is_one_line(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(OSError, match=r"^cannot download the backbone 'test_vit'[^\n]*HF_HOME[^\n]*$"):
        Backbone("test_vit", 64)


@pytest.mark.parametrize("name", ["nonesuch", "resnet18.nonesuch", "local-dir:weights"])
def test_an_unknown_name_is_refused_before_anything_is_loaded(name, monkeypatch):
    monkeypatch.delattr(timm, "create_model")
    with pytest.raises(ValueError, match="unknown backbone"):
        Backbone(name, 64)


@pytest.mark.parametrize("name", ["test_vit", "test_resnet", "test_efficientnet"])
def test_a_missing_stage_is_named(name):
    with pytest.raises(ValueError, match=r"stages \[1, 11\]"):
        Backbone(name, 64, [1, 11], pretrained=False)


def test_a_size_that_cuts_a_patch_is_refused():
    with pytest.raises(ValueError, match="multiple of the backbone's patch, 16, got 70"):
        Backbone("test_vit", 70, pretrained=False)


@pytest.mark.parametrize("name", ["swin_tiny_patch4_window7_224", "test_mambaout"])
@torch.no_grad()
def test_channels_last_features_are_turned(name):
    backbone = Backbone(name, 64, [0, 1], attention=True, pretrained=False)
    assert (backbone.channels, backbone.sides) == (backbone.network.feature_info.channels(), [16, 8])


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("deit_tiny_distilled_patch16_224", 64),
        ("eva02_tiny_patch14_224", 56),
        ("vit_small_patch16_dinov3", 64),
    ],
)
@torch.no_grad()
def test_other_transformers_give_their_features_and_attention(name, size):
    backbone, images = (
        Backbone(name, size, [0, 1], attention=True, pretrained=False),
        torch.rand(2, 3, size, size),
    )
    transformer, seen = backbone.network.transformer, []
    last = transformer.blocks[-1].attn
    last.qkv.weight.mul_(5)
    *features, attention = backbone(images)

    def note(query, keys, values, **_):
        seen.append((query[:, :, :1] @ keys[:, :, -16:].mT / query.size(-1) ** 0.5).softmax(-1))
        return (query @ keys.mT / query.size(-1) ** 0.5).softmax(-1) @ values

    last.fused_attn = True
    with mock.patch("torch.nn.functional.scaled_dot_product_attention", note):
        tokens = transformer.forward_features(normalize(images, backbone.mean, backbone.std))
    assert_close(features[-1].flatten(2).mT, tokens[:, -16:], atol=1e-4, rtol=0)
    assert_close(attention.exp().flatten(2), seen[-1][:, :, 0] * 16, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("shipped", [True, False])
def test_a_head_is_refused_on_a_backbone_that_changed_upstream(shipped, monkeypatch, tmp_path):
    weights, create = None, timm.create_model
    if not shipped:
        monkeypatch.setattr("torchsal.models.parts.backbone.KNOWN_ORIGINS", {})
        torchsal.save_weights(torchsal.create_model("deep-fast", size=64), weights := tmp_path / "head.pt")
    torchsal.create_model("deep-fast", weights=weights, size=96)

    def changed(*arguments, **options):
        network = create(*arguments, **options)
        network.conv_stem.weight.data[0] += 0.01
        return network

    monkeypatch.setattr(timm, "create_model", changed)
    with pytest.raises(ValueError, match="not the one these weights were trained on"):
        torchsal.create_model("deep-fast", weights=weights, size=64)
