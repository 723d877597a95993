"""A linear layer that can sit between the solvers."""

from torch import Tensor, nn


class Dense(nn.Linear):
    """A linear layer whose result has its input's dtype. ``scale`` shrinks its initial parameters."""

    def __init__(self, inputs: int, outputs: int, scale: float = 1.0, bias: bool = True) -> None:
        self.scale = scale
        super().__init__(inputs, outputs, bias)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for parameter in self.parameters():
            parameter.data.mul_(self.scale)

    def forward(self, features: Tensor) -> Tensor:
        bias = None if self.bias is None else self.bias.to(features.dtype)
        return nn.functional.linear(features, self.weight.to(features.dtype), bias).to(features.dtype)
