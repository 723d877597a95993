"""Models by name."""

from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from torchsal.models.limits import check_options
from torchsal.models.options import as_lists, chosen, resolved, unused
from torchsal.models.weights.earlier_state import refuse_earlier_state
from torchsal.models.weights.format import read_weights
from torchsal.models.weights.upgrade import RELEASES, options_of_release

SHIPPED = Path(__file__).parent / "weights"
DEFAULT_MODEL = "compact"

Shipped = Literal["trained", "tuned"]


class Registered(NamedTuple):
    build: Callable[..., nn.Module]  # its signature lists the model's options
    shipped: Shipped | None = None
    untrained_with: tuple[str, ...] = ()


MODELS: dict[str, Registered] = {}


def register[Model: type[nn.Module]](
    name: str, shipped: Shipped | None = None, untrained_with: tuple[str, ...] = (), **defaults: Any
) -> Callable[[Model], Model]:
    """A class decorator that makes a model known to ``create_model`` and to every command.

    Args:
        name: what users call it.
        shipped: ``"trained"`` if it loads weights/NAME.pt by default, and ``"tuned"`` if ``weights="tuned"``
            loads weights/NAME-tuned.pt.
        untrained_with: for a model that also works untrained, the options that make it do so by default.
        **defaults: options that differ, under this name, from the class's own defaults.
    """

    def add(model: Model) -> Model:
        if name in MODELS:
            raise ValueError(f"a model named {name!r} is registered already")
        MODELS[name] = Registered(partial(model, **defaults) if defaults else model, shipped, untrained_with)
        return model

    return add


def list_models(shipped: Shipped | None = None) -> list[str]:
    """List the names that ``create_model`` accepts, sorted.

    Args:
        shipped: ``"trained"`` or ``"tuned"`` lists only the models that ship with that kind of weights.
    """
    return sorted(name for name, model in MODELS.items() if shipped in (None, model.shipped))


def create_model(
    name: str = DEFAULT_MODEL,
    *,
    weights: str | PathLike[str] | None = None,
    release: str | None = None,
    **options: Any,
) -> nn.Module:
    """Build a detector that maps (B,3,H,W) RGB in [0,1] to (B,1,H,W) saliency in [0,1].

    Args:
        name: one of ``list_models()``.
        weights: a weight file or a checkpoint; ``"tuned"`` for ``chm`` and ``submodular``; ``"untrained"``
            for fresh parameters. By default a trained model takes the weights that ship with it.
        release: such as ``"0.1.0"``, to build the model with that release's defaults, so that a bare state
            dict of that release can be loaded into it.
        **options: the model's own, such as ``hard=True`` or ``preset="paper"``. They override stored ones.
            Its class lists them, as in ``help(torchsal.models.CHM)``.
    """
    if name not in MODELS:
        raise ValueError(f"unknown model {name!r}; expected one of {', '.join(list_models())}")
    build = MODELS[name].build
    check_options(name, build, options)
    if weights is None and chosen(build, options).keys() & MODELS[name].untrained_with:
        weights = "untrained"
    path = _weights_path(name, weights)
    if path is not None and release is not None:
        raise ValueError("release= needs weights='untrained', as a weight file brings its own options")
    with torch.device("cpu"):  # stored weights are checked by their values, which meta tensors lack
        if path is None:
            model = _build(name, options if release is None else options_of_release(release, name, options))
        else:
            model = _with_weights(name, path, options)
    for option, reason in unused(build, model.recipe[1]).items():
        if option in options and release is None:
            raise ValueError(reason)
    model.register_load_state_dict_pre_hook(partial(refuse_earlier_state, _rebuild))
    return model.to(torch.get_default_device())


def load_model(path: str | PathLike[str], **options: Any) -> nn.Module:
    """Rebuild whichever model a weight file or checkpoint holds.

    Args:
        path: a file written by ``save_weights`` or ``torchsal fit``.
        **options: the model's own options, which override the stored ones.
    """
    return create_model(read_weights(path)["model"], weights=Path(path), **options)


def described(name: str, options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A model's name, and those of its options that differ from the defaults."""
    return name, as_lists(chosen(MODELS[name].build, options) if name in MODELS else options)


def model_to_resume(model: Any, given: Mapping[str, Any], checkpoint: Path) -> nn.Module:
    """``model``; or the checkpoint's own, which keeps its run's defaults, if it has the ``given`` options."""
    if not checkpoint.exists():
        return model
    stored, name = read_weights(checkpoint), model.recipe[0]
    began = resolved(MODELS[name].build, stored["options"])
    asked = [as_lists(options_of_release(release, name, given)) for release in RELEASES]
    agrees = any(all(began.get(key) == options[key] for key in given) for options in asked)
    return (
        load_model(checkpoint) if stored["model"] == name and agrees and began != model.recipe[1] else model
    )


def _weights_path(name: str, weights: str | PathLike[str] | None) -> Path | None:
    if weights is None:
        return SHIPPED / f"{name}.pt" if MODELS[name].shipped == "trained" else None
    if weights == "untrained":
        return None
    if weights == "tuned":
        if MODELS[name].shipped != "tuned":
            raise ValueError(
                f"weights='tuned' exists for {' and '.join(list_models('tuned'))}, not for {name!r}"
            )
        return SHIPPED / f"{name}-tuned.pt"
    return Path(weights)


def _with_weights(name: str, path: Path, given: dict[str, Any]) -> Any:
    stored = read_weights(path)
    if stored["model"] != name:
        raise ValueError(f"expected weights for {name!r}, but {path} holds weights for {stored['model']!r}")
    options, state = chosen(MODELS[name].build, stored["options"]), stored["state_dict"]
    model = _build(name, options | given)
    if given and "preset" in model.recipe[1]:
        state = state | _constants_set_by(given, model, _build(name, options), state)
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        reason = " ".join(str(error).split())
        raise ValueError(f"the weights in {path} do not fit {name!r} with these options: {reason}") from None
    return model


def _constants_set_by(
    given: dict[str, Any], model: Any, before: Any, state: dict[str, Tensor]
) -> dict[str, Tensor]:
    """The stored constants, with those that the ``given`` options set put back to these values.

    They are the ones that differ from the model ``before`` those options, or that move when these are nudged.
    """
    name, options = model.recipe
    defaults = resolved(MODELS[name].build, {})
    nudged = {key: _nudged(options[key]) for key in given if _is_real(defaults[key])}
    others = before.state_dict(), _build(name, options | nudged).state_dict()
    constants = {key: value for key, value in model.state_dict().items() if key.endswith(".raw")}
    for key, value in constants.items():
        if key in state and state[key].shape == value.shape:
            constants[key] = torch.where(
                (value == others[0][key]) & (value == others[1][key]), state[key], value
            )
    return constants


def _is_real(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) else value, float)


def _nudged(value: Any) -> Any:
    return [_nudged(part) for part in value] if isinstance(value, list) else value * 0.99


def _rebuild(model: Any, release: str | None) -> nn.Module:
    """A fresh model of the same options, under the defaults of a release or under today's."""
    name, options = described(*model.recipe)
    if release is not None:
        options.pop("head", None)  # which came with today's shipped weights
    return _build(name, options if release is None else options_of_release(release, name, options))


def _build(name: str, options: dict[str, Any]) -> Any:
    build = MODELS[name].build
    check_options(name, build, options)
    idle = unused(build, options)  # which a stored file may hold
    model: Any = build(**{key: value for key, value in options.items() if key not in idle})
    model.recipe = name, resolved(build, options)  # what a weight file needs to build it again
    return model.eval()
