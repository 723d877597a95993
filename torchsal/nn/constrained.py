"""Learnable constants that stay in their valid range under any optimiser step."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from torchsal._ops.linalg import at_least_float32


class Constrained(nn.Module):
    """A parameter stored unconstrained in ``raw``. Calling the module gives it in the paper's units."""

    def __init__(self, raw: Tensor) -> None:
        super().__init__()
        self.initial = [float(each) for each in raw.flatten()]
        self.raw = nn.Parameter(raw.to(torch.get_default_device()))

    def reset_parameters(self) -> None:
        """Go back to the first value, as is needed after ``to_empty``."""
        self.raw.data.copy_(
            torch.tensor(self.initial, dtype=torch.float64, device="cpu").view(self.raw.shape)
        )

    def extra_repr(self) -> str:
        return "" if self.raw.is_meta else ", ".join(f"{value:.4g}" for value in self().flatten().tolist())


class Positive(Constrained):
    """A learnable value, or several, that stays above 0. Call it to get the value.

    Args:
        value: the first value, or a list of them.

    >>> round(Positive(0.03)().item(), 6)
    0.03
    """

    def __init__(self, value: float | Sequence[float]) -> None:
        initial = torch.tensor(value, dtype=torch.get_default_dtype(), device="cpu")
        if not ((initial > 0) & initial.isfinite()).all():
            raise ValueError(f"expected finite values above 0, got {value}")
        super().__init__(initial.log())

    def forward(self) -> Tensor:
        # Bounded so that neither the value nor its square reaches 0 or infinity in float32.
        return at_least_float32(self.raw).clamp(-20.0, 20.0).exp()


class Fraction(Constrained):
    """A learnable value that stays strictly between 0 and 1. Call it to get the value.

    Args:
        value: the first value.

    >>> round(Fraction(0.05)().item(), 6)
    0.05
    """

    def __init__(self, value: float) -> None:
        if not 0 < value < 1:
            raise ValueError(f"expected a value strictly between 0 and 1, got {value}")
        super().__init__(torch.tensor(value, device="cpu").logit())

    def forward(self) -> Tensor:
        return at_least_float32(self.raw).clamp(-15.0, 15.0).sigmoid()


def paper_parameters(module: nn.Module) -> dict[str, Tensor]:
    """Give the value of each ``Positive`` and ``Fraction``, by its dotted name, in the paper's units.

    Args:
        module: the layer or model to search.
    """
    return {name: part().detach() for name, part in module.named_modules() if isinstance(part, Constrained)}
