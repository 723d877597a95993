"""Input checks in the formats that cannot raise."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only


class NaNIfRefused(nn.Module):
    """A failed assertion makes every output NaN. ONNX would drop it, and compiled code end the process."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> Any:
        with _Assertions() as assertions:
            outputs = self.model(*inputs)
        if not assertions.conditions:
            return outputs
        sound = reduce(torch.logical_and, assertions.conditions)
        return tree_map_only(
            Tensor, lambda each: each.where(sound, torch.nan) if each.is_floating_point() else each, outputs
        )


class _Assertions(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.conditions: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch._assert_async:
            return self.conditions.append(args[0])
        return func(*args, **kwargs or {})
