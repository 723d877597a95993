"""The small convolutional network inside each of the refiner's stages."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from torchsal._ops.resampling import enlarge
from torchsal._ops.runtime import is_transformed


def channels_last(maps: Tensor) -> Tensor:
    """The layout in which a CPU convolves and enlarges many channels three times as fast. vmap lacks it."""
    return maps if is_transformed(maps) else maps.contiguous(memory_format=torch.channels_last)


class Trunk(nn.Module):
    """Works on cells of 2x2 pixels, from features of both and the hidden state of the stage before."""

    def __init__(self, pixels: int, cells: int, width: int, dilations: list[int], outputs: int) -> None:
        super().__init__()
        self.pixels = _Convolution(pixels, width, 2, stride=2)
        self.cells = _Convolution(cells, width, 1)
        self.layers = nn.ModuleList(_Convolution(width, width, 3, dilation=each) for each in dilations)
        self.out = _Convolution(width, outputs, 1)

    def forward(self, pixels: list[Tensor], cells: list[Tensor], hidden: Tensor | None) -> Tensor:
        state = self.pixels(torch.cat(pixels, 1)) + self.cells(torch.cat(cells, 1))
        if hidden is not None:
            state = state + enlarge(channels_last(hidden), state.size(2), state.size(3))
        for layer in self.layers:
            state = state + layer(state.relu())
        return self.out(state.relu()).to(pixels[0].dtype)

    def idle(self) -> Tensor:
        """A 0 that gives every weight a gradient, as ``DistributedDataParallel`` demands of unused ones."""
        total = self.pixels.total() + self.cells.total() + self.out.total()
        for layer in self.layers:
            total = total + layer.total()  # type: ignore[operator]
        return 0 * total


class _Convolution(nn.Module):
    """Its weights start as buffers, which ``requires_grad_`` on a network around the refiner leaves fixed."""

    weight: Tensor
    bias: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(outputs, inputs, kernel, kernel))
        self.register_buffer("bias", torch.zeros(outputs))
        self.stride, self.dilation, self.padding = stride, dilation, dilation * ((kernel - 1) // 2)

    def forward(self, maps: Tensor) -> Tensor:
        weight, bias = self.weight.to(maps.dtype), self.bias.to(maps.dtype)
        return conv2d(channels_last(maps), weight, bias, self.stride, self.padding, self.dilation)

    def total(self) -> Tensor:
        return self.weight.sum() + self.bias.sum()
