"""Linear layers that multiply in 8-bit integers, for a frozen backbone on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakTensorKeyDictionary

from torchsal._ops.runtime import is_onnx

_PACKED = WeakTensorKeyDictionary()  # outside the modules, as packed weights can be neither copied nor saved


class Int8Linear(nn.Linear):
    """Stands in for a frozen ``nn.Linear``, with a scale for each token and one for each output channel.

    A transformer has a few tokens far larger than the rest, which would set a shared scale for all of them.
    The layer keeps the float weights, so its state dict is the original's.
    """

    levels: Tensor
    scales: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.weight, self.bias = layer.weight, layer.bias
        self._round_weights()

    def forward(self, tokens: Tensor) -> Tensor:
        if tokens.requires_grad or not tokens.is_cpu:
            raise ValueError(
                "precision='int8' runs on a CPU and passes no gradients; use precision='float32'"
            )
        rows = tokens.flatten(0, -2).float()
        steps = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=1e-20) / 127
        levels = torch.cat([_round(part, steps) for part in rows.split(512, 1)], 1)  # parts stay in the cache
        products = _multiply(levels, self.levels, self.scales.float()).mul_(steps)
        bias = self.bias
        if bias is not None:
            products = products.add_(bias)
        return products.view(list(tokens.shape[:-1]) + [self.out_features]).to(tokens.dtype)  # noqa: RUF005

    def _round_weights(self) -> None:
        # To 7 bits: a CPU without VNNI adds pairs of products in 16 bits, which 8 would overflow.
        weight = self.weight.detach().float()
        scales = weight.abs().amax(1).clamp(min=1e-20) / 64
        self.register_buffer("levels", (weight / scales.unsqueeze(1)).round().char(), persistent=False)
        self.register_buffer("scales", scales, persistent=False)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        super()._load_from_state_dict(*arguments)
        self._round_weights()


def use_int8(network: nn.Module, name: str) -> None:
    """Replace each ``nn.Linear`` of the backbone ``name``."""
    layers = {path: part for path, part in network.named_modules() if type(part) is nn.Linear}
    if not layers:
        raise ValueError(f"precision='int8' speeds up linear layers, and the backbone {name!r} has none")
    if not torch.backends.mkldnn.is_available():
        raise ValueError("precision='int8' needs a PyTorch built with oneDNN, as it is for Linux and Windows")
    for path, layer in layers.items():
        network.set_submodule(path, Int8Linear(layer))


def _round(rows: Tensor, steps: Tensor) -> Tensor:
    # A cast truncates, so the half rounds. Two casts are three times as fast as the direct one.
    return (rows * steps.reciprocal()).add_(128.5).short().byte()


def _multiply(tokens: Tensor, weights: Tensor, scales: Tensor) -> Tensor:
    """``(tokens - 128) @ weights.T * scales`` in float32, for uint8 (N,K), int8 (M,K) and scales (M,)."""
    if is_onnx():
        return _multiply_in_onnx(tokens, weights) * scales
    zeros = torch.zeros_like(scales, dtype=torch.long)
    # No activation follows, so its arguments are unread. TorchScript takes only an empty list of them, which
    # torch.export cannot save.
    return torch.ops.onednn.qlinear_pointwise(
        tokens,
        1.0,
        128,
        _packed(weights),
        scales,
        zeros,
        None,
        1.0,
        0,
        torch.float32,
        "none",
        [] if torch.jit.is_scripting() else [None],
        "",
    )


@torch.jit.unused
def _multiply_in_onnx(tokens: Tensor, weights: Tensor) -> Tensor:
    inputs, shape = (tokens, weights.T, tokens.new_full([], 128)), (tokens.size(0), weights.size(0))
    return torch.onnx.ops.symbolic("MatMulInteger", inputs, dtype=torch.int32, shape=shape).float()


def _packed(weights: Tensor) -> Tensor:
    """The weights in oneDNN's own layout. An exported model packs them anew in each call."""
    if not torch.jit.is_scripting():  # noqa: SIM102 (TorchScript skips only a branch of its own)
        if not torch.compiler.is_compiling():
            if weights not in _PACKED:
                _PACKED[weights] = torch.ops.onednn.qlinear_prepack(weights, None)
            return _PACKED[weights]
    return torch.ops.onednn.qlinear_prepack(weights, None)
