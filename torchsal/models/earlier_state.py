"""A bare state dict of format 1, which unlike a weight file does not say under which defaults it was made."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import Tensor, nn

from torchsal.models.weights.upgrade import FORMAT_1_DEFAULTS, with_format_1_defaults

type Build = Callable[[str, dict[str, Any]], nn.Module]
OPTIONAL = ("backbone.", "refiner.detail.")  # a state may leave these parts out


def accept_format_1_state(model: Any, build: Build) -> None:
    """Let ``load_state_dict`` give a model the defaults under which such a state was made."""
    if model.recipe[0] in FORMAT_1_DEFAULTS:
        model._version = 2  # PyTorch keeps this in a state dict's metadata
        model.register_load_state_dict_pre_hook(partial(_adopt_defaults, build))


def _adopt_defaults(
    build: Build, model: Any, state: Mapping[str, Tensor], prefix: str, metadata: dict[str, Any], *_: Any
) -> None:
    stored = _shapes(state, prefix)
    if metadata.get("version") != 1 and stored == _shapes(model.state_dict()):
        return
    earlier: Any = build(model.recipe[0], with_format_1_defaults(*model.recipe))
    if stored != _shapes(earlier.state_dict()):
        return
    earlier.to(next(model.parameters())).train(model.training)
    present = dict(model.named_parameters())
    for name, parameter in list(earlier.named_parameters()):
        if name in present:  # an optimiser may hold it already
            present[name].data = parameter.data
            owner, _dot, attribute = name.rpartition(".")
            setattr(earlier.get_submodule(owner), attribute, present[name])
    vars(model).update({key: value for key, value in vars(earlier).items() if "hook" not in key})


def _shapes(state: Mapping[str, Tensor], prefix: str = "") -> dict[str, Any]:
    shapes = {key.removeprefix(prefix): value.shape for key, value in state.items() if key.startswith(prefix)}
    return {key: shape for key, shape in shapes.items() if not key.startswith(OPTIONAL)}
