"""Muon for a network's hidden matrices and kernels, and AdamW for the rest.

On a short budget it needs far fewer steps than AdamW alone.
"""

import torch
from torch import Tensor, nn


class MuonAndAdamW:
    """Both optimisers under one learning rate. The network's kernels must be stored with channels last."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        self.parameters = list(network.parameters())
        hidden = [part for part in self.parameters if part.dim() > 1 and min(part.shape[:2]) >= 8]
        self.matrices = {part: _as_matrix(part.detach()) for part in hidden}  # Muon takes only matrices
        others = [part for part in self.parameters if part not in self.matrices]
        self.optimisers = [
            torch.optim.Muon(
                self.matrices.values(), weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True),
        ]

    def step(self, loss: Tensor, lr: float) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, 1.0, error_if_nonfinite=True)
        for part, matrix in self.matrices.items():
            matrix.grad = _as_matrix(part.grad)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = lr
            optimiser.step()
        for part in self.parameters:
            part.grad = None

    def state_dict(self) -> list[dict]:
        return [optimiser.state_dict() for optimiser in self.optimisers]

    def load_state_dict(self, states: list[dict]) -> None:
        for optimiser, state in zip(self.optimisers, states, strict=True):
            optimiser.load_state_dict(state)


def _as_matrix(weights: Tensor) -> Tensor:
    return weights.movedim(1, -1).view(len(weights), -1)
