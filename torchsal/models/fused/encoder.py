"""The small convolutional network under ``fused``."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from torchsal._ops.maps import pixel_positions
from torchsal._ops.resampling import enlarge


def _block(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation)
    return nn.Sequential(convolution, nn.GroupNorm(4, outputs), nn.ReLU())  # batch norm would mix images


class Encoder(nn.Module):
    """RGB (B,3,h,w) to 16 texture channels at half size, and 24 features and a logit at a quarter."""

    def __init__(self) -> None:
        super().__init__()
        self.half_size = _block(8, 16, stride=2)
        self.quarter_size = _block(16, 24, stride=2)
        self.eighth_size = _block(24, 32, stride=2)
        self.near = _block(32, 32)
        self.attend = nn.Linear(32, 64)
        self.far = _block(32, 32, dilation=2)
        self.lateral = nn.Conv2d(32, 24, 1)
        self.merge = _block(24, 24)
        self.logit = nn.Conv2d(24, 1, 1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        contrast = images - images.mean([-2, -1], keepdim=True)
        inputs = torch.cat([4 * contrast, 2 * images - 1, 2 * pixel_positions(images)], 1)
        texture = self.half_size(
            inputs.to(self.attend.weight.dtype).contiguous(memory_format=torch.channels_last)
        )
        parts = self.quarter_size(texture)
        context = self.eighth_size(parts)
        context = context + self.near(context)
        context = context + self._attention(context)
        context = context + self.far(context)
        features = self.merge(parts + enlarge(self.lateral(context), parts.size(-2), parts.size(-1)))
        return texture.to(images.dtype), features.to(images.dtype), self.logit(features).to(images.dtype)

    def _attention(self, maps: Tensor) -> Tensor:
        queries, keys, values = self.attend(maps.flatten(2).mT).unsqueeze(1).split([16, 16, 32], -1)
        return scaled_dot_product_attention(queries, keys, values).squeeze(1).mT.reshape_as(maps)
