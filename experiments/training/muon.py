"""Muon for a network's hidden matrices and kernels, and AdamW for the rest.

On a short budget it needs far fewer steps than AdamW alone. ``torch.optim.Muon`` takes no kernels, and works
in bfloat16, which some CPUs can only emulate.
"""

import torch
from torch import Tensor, nn

MOMENTUM = 0.95


class MuonAndAdamW:
    """Both optimisers under one learning rate."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        self.parameters = [part for part in network.parameters() if part.requires_grad]
        hidden = [part for part in self.parameters if part.dim() > 1 and min(part.shape[:2]) >= 8]
        self.momenta = {part: torch.zeros_like(part) for part in hidden}
        self.weight_decay = weight_decay
        others = [part for part in self.parameters if part not in self.momenta]
        self.adamw = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True)

    def step(self, loss: Tensor, lr: float) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, 1.0, error_if_nonfinite=True)
        for part, momentum in self.momenta.items():
            if part.grad is not None:
                update = part.grad.lerp(momentum.lerp_(part.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
                rate = lr * 0.2 * max(update.shape) ** 0.5  # which gives the update AdamW's usual size
                part.data.mul_(1 - lr * self.weight_decay).sub_(
                    rate * _orthogonal(update).reshape(part.shape)
                )
        self.adamw.param_groups[0]["lr"] = lr
        self.adamw.step()
        for part in self.parameters:
            part.grad = None

    def state_dict(self) -> tuple[list[Tensor], dict]:
        return list(self.momenta.values()), self.adamw.state_dict()

    def load_state_dict(self, state: tuple[list[Tensor], dict]) -> None:
        self.momenta = dict(zip(self.momenta, state[0], strict=True))
        self.adamw.load_state_dict(state[1])


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.size(0) > matrix.size(1):
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
