"""The weight file: a model's name, options and state, readable with ``weights_only=True``."""

from os import PathLike
from typing import Any, TypedDict

import torch
from torch import Tensor, nn

FORMAT_VERSION = 1
CHECKPOINT_KEY = "torchsal"  # where a Lightning checkpoint holds the same record


class Weights(TypedDict):
    format_version: int
    model: str
    options: dict[str, Any]
    state_dict: dict[str, Tensor]


def pack_weights(model: nn.Module) -> Weights:
    """The record that rebuilds a model made by ``create_model``."""
    name, options = getattr(model, "recipe", (None, None))
    if name is None or options is None:
        raise TypeError(f"expected a model made by torchsal.create_model, got a {type(model).__name__}")
    state = {key: value.cpu() for key, value in model.state_dict().items()}
    return Weights(format_version=FORMAT_VERSION, model=name, options=options, state_dict=state)


def save_weights(model: nn.Module, path: str | PathLike[str]) -> None:
    """Write a file that ``load_model`` and ``create_model(weights=path)`` read."""
    torch.save(pack_weights(model), path)


def read_weights(path: str | PathLike[str]) -> Weights:
    """Read a weight file, or the same record from a checkpoint of ``torchsal fit``."""
    stored = torch.load(path, map_location="cpu", weights_only=True)
    return stored.get(CHECKPOINT_KEY, stored)
