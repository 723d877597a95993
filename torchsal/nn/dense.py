"""A linear layer that can sit between the solvers."""

import torch
from torch import Tensor, nn


class Dense(nn.Linear):
    """A linear layer whose result has its input's dtype. ``scale`` shrinks its initial parameters."""

    def __init__(self, inputs: int, outputs: int, scale: float = 1.0, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias)
        with torch.no_grad():
            for parameter in self.parameters():
                parameter.mul_(scale)

    def forward(self, features: Tensor) -> Tensor:
        bias = None if self.bias is None else self.bias.to(features.dtype)
        return nn.functional.linear(features, self.weight.to(features.dtype), bias).to(features.dtype)
