"""The weight file: a model's name, options and state, readable with ``weights_only=True``."""

import pickle
import warnings
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, cast

import torch
from torch import Tensor, nn

from torchsal.data.files.archives import checked_entries
from torchsal.data.files.atomic import atomic_write
from torchsal.models.options import is_plain
from torchsal.models.weights.upgrade import FORMAT_VERSION, upgrade

CHECKPOINT_KEY = "torchsal"  # where a Lightning checkpoint holds the same record


class Weights(TypedDict):
    format_version: int
    model: str
    options: dict[str, Any]
    state_dict: dict[str, Tensor]


def pack_weights(model: nn.Module) -> Weights:
    """The record that rebuilds a model made by ``create_model``."""
    if not hasattr(model, "recipe"):
        raise TypeError(f"expected a model made by torchsal.create_model, got a {type(model).__name__}")
    recipe: Any = model.recipe
    name, options = recipe
    for key, value in options.items():
        if not is_plain(value):
            raise TypeError(f"cannot store {key}={value!r}: expected numbers, text, None, or lists of them")
    stored = getattr(model, "state_to_store", model.state_dict)()  # a model may omit what it downloads
    state = {key: value.cpu() for key, value in stored.items()}
    _check_finite(state, f"the {name!r} model")
    return Weights(format_version=FORMAT_VERSION, model=name, options=dict(options), state_dict=state)


def save_weights(model: nn.Module, path: str | PathLike[str]) -> None:
    """Write a model's name, options and tensors as a weight file, which ``load_model`` reads.

    Args:
        model: a model that ``create_model`` made. For any other module, save its state dict.
        path: the file to write, usually ending in ``.pt``.
    """
    record = pack_weights(model)
    with atomic_write(path) as temporary, temporary.open("wb") as file:  # a name would be stored inside
        torch.save(record, file)


def read_weights(path: str | PathLike[str]) -> Weights:
    """Read a weight file, or the same record from a checkpoint of ``torchsal fit``."""
    stored = read_archive(path)
    record = stored.get(CHECKPOINT_KEY, stored) if isinstance(stored, dict) else None
    if not isinstance(record, dict) or type(record.get("format_version")) is not int:
        raise ValueError(
            f"{path} is not a torchsal weight file: expected one written by save_weights or `torchsal fit`"
            " (for a bare state dict, use the model's load_state_dict)"
        )
    if not 1 <= record["format_version"] <= FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {record['format_version']}, but this torchsal reads up to"
            f" {FORMAT_VERSION}; upgrade torchsal"
        )
    for field, kind in (("model", str), ("options", dict), ("state_dict", dict)):
        if not isinstance(record.get(field), kind):
            raise ValueError(f"{path} is damaged: expected a {kind.__name__} under {field!r}")
    if not all(isinstance(value, Tensor) for value in record["state_dict"].values()):
        raise ValueError(f"{path} is damaged: expected only tensors under 'state_dict'")
    _check_finite(record["state_dict"], str(path))
    return cast(Weights, upgrade(record))


def read_archive(path: str | PathLike[str]) -> Any:
    """``torch.load`` onto the CPU, running no code from the file, with one clear error if it is unsound."""
    with Path(path).open("rb") as file:
        try:
            checked_entries(file)
        except ValueError as error:
            raise ValueError(f"{path} is damaged, or is not a weight file ({error})") from None
        file.seek(0)
        try:
            with warnings.catch_warnings(action="ignore"):
                return torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError, RuntimeError:
            raise ValueError(
                f"{path} is not a torchsal weight file: it holds more than tensors and plain values,"
                " as a pickled model does, or an export, which opens with load_export"
            ) from None


def _check_finite(state: dict[str, Tensor], source: str) -> None:
    for key, value in state.items():
        if not value.isfinite().all():
            raise ValueError(f"{source} has NaN or infinite values in {key}")
