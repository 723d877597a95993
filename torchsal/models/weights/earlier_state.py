"""Noticing a bare state dict of an earlier release. Unlike a weight file, it holds no options."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from torchsal.models.weights.upgrade import RELEASES


def refuse_earlier_state(
    rebuild: Callable[[Any, str | None], Any],
    model: Any,
    state: Mapping[str, Tensor],
    prefix: str,
    metadata: dict[str, Any],
    *lists: Any,
) -> None:
    """A hook of ``load_state_dict``, which fails if the state suits the model as a release built it."""
    version, (name, options) = metadata.get("version"), model.recipe  # a copy of the dict has no version
    stored = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
    fits = _fits(stored, model)
    if fits and version is None and "preset" not in options:
        return  # nothing could tell
    for release in [release for release, written in RELEASES.items() if version in (None, written)]:
        with torch.random.fork_rng([]), torch.device("cpu"):
            earlier = rebuild(model, release)
            if earlier.recipe == model.recipe or not _fits(stored, earlier):
                continue
            if fits:  # training moves the constants less than a release did
                then, now = _distance(stored, earlier), _distance(stored, rebuild(model, None))
                if (then > now) if version else (2 * then >= now):
                    continue
        lists[-1].append(
            f"this state dict seems to be from torchsal {release}, whose model had other defaults;"
            f" load it into torchsal.create_model({name!r}, weights='untrained', release={release!r}),"
            " with any options that it was built with"
        )
        return


def _fits(stored: Mapping[str, Tensor], model: nn.Module) -> bool:
    def shapes(state: Mapping[str, Tensor]) -> dict[str, Any]:
        return {key: value.shape for key, value in state.items() if not key.startswith("backbone.")}

    return shapes(stored) == shapes(model.state_dict())


def _distance(stored: Mapping[str, Tensor], model: nn.Module) -> float:
    constants = [(key, value) for key, value in model.state_dict().items() if key.endswith(".raw")]
    return sum(float((stored[key].detach().cpu() - value).abs().sum()) for key, value in constants)
