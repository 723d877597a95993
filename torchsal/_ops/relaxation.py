"""Relaxed forms of discrete steps. Each is exact at temperature 0 and tends to it from above."""

import torch
from torch import Tensor


def step(margin: Tensor, temperature: float) -> Tensor:
    """1 where ``margin`` is above 0, else 0."""
    if temperature == 0:
        return in_graph_of((margin > 0).to(margin.dtype), margin)
    return (margin / temperature).clamp(-30.0, 30.0).sigmoid()


def choose(scores: Tensor, temperature: float) -> Tensor:
    """One-hot on the highest score along the last dimension; exact ties go to the lowest index."""
    if temperature == 0:
        return in_graph_of(torch.zeros_like(scores).scatter(-1, scores.argmax(-1, keepdim=True), 1.0), scores)
    return (scores / temperature).softmax(-1)


def in_graph_of(result: Tensor, source: Tensor) -> Tensor:
    """``result``, with a gradient of 0 for ``source``. DDP fails on a parameter that gets none at all."""
    return result + source[..., :0].sum() if source.requires_grad else result


def check_temperature(temperature: float) -> None:
    """Require a temperature of at least 0."""
    if not temperature >= 0:
        raise ValueError(f"expected a temperature of at least 0, got {temperature}")
