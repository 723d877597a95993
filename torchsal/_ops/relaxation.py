"""Relaxed forms of discrete steps. Each is exact at temperature 0 and tends to it from above."""

import torch
from torch import Tensor


def step(margin: Tensor, temperature: float) -> Tensor:
    """1 where ``margin`` is above 0, else 0."""
    if temperature == 0:
        return (margin > 0).to(margin.dtype)
    return (margin / temperature).clamp(-30.0, 30.0).sigmoid()


def choose(scores: Tensor, temperature: float) -> Tensor:
    """One-hot on the highest score along the last dimension; exact ties go to the lowest index."""
    if temperature == 0:
        return torch.zeros_like(scores).scatter(-1, scores.argmax(-1, keepdim=True), 1.0)
    return (scores / temperature).softmax(-1)


def check_temperature(temperature: float) -> None:
    """Require a temperature of at least 0."""
    if not temperature >= 0:
        raise ValueError(f"expected a temperature of at least 0, got {temperature}")
