"""A linear layer that can sit between the solvers."""

import torch
from torch import Tensor, nn


class Dense(nn.Linear):
    """A linear layer whose result has its input's dtype. ``scale`` shrinks its initial parameters."""

    def __init__(self, inputs: int, outputs: int, scale: float = 1.0) -> None:
        super().__init__(inputs, outputs)
        with torch.no_grad():
            self.weight.mul_(scale)
            self.bias.mul_(scale)

    def forward(self, features: Tensor) -> Tensor:
        weight, bias = self.weight.to(features.dtype), self.bias.to(features.dtype)
        return nn.functional.linear(features, weight, bias).to(features.dtype)
