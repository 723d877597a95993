"""Models by name."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from torch import Tensor, nn

from torchsal.models.earlier_state import accept_format_1_state
from torchsal.models.options import check_options
from torchsal.models.weights.format import read_weights
from torchsal.models.weights.upgrade import with_format_1_defaults
from torchsal.nn import paper_parameters

SHIPPED = Path(__file__).parent / "weights"
DEFAULT_MODEL = "compact"

Shipped = Literal["trained", "tuned"]


class Registered(NamedTuple):
    build: Callable[..., nn.Module]  # its signature lists the model's options
    shipped: Shipped | None = None


MODELS: dict[str, Registered] = {}


def register[Model: type[nn.Module]](
    name: str, shipped: Shipped | None = None, **defaults: Any
) -> Callable[[Model], Model]:
    """A class decorator that makes a model known to ``create_model`` and to every command.

    Args:
        name: what users call it.
        shipped: ``"trained"`` if it loads weights/NAME.pt by default, and ``"tuned"`` if ``weights="tuned"``
            loads weights/NAME-tuned.pt.
        **defaults: options that differ, under this name, from the class's own defaults.
    """

    def add(model: Model) -> Model:
        if name in MODELS:
            raise ValueError(f"a model named {name!r} is registered already")
        MODELS[name] = Registered(partial(model, **defaults) if defaults else model, shipped)
        return model

    return add


def list_models(shipped: Shipped | None = None) -> list[str]:
    """List the names that ``create_model`` accepts, sorted.

    Args:
        shipped: ``"trained"`` or ``"tuned"`` lists only the models that ship with that kind of weights.
    """
    return sorted(name for name, model in MODELS.items() if shipped in (None, model.shipped))


def create_model(
    name: str = DEFAULT_MODEL, *, weights: str | PathLike[str] | None = None, **options: Any
) -> nn.Module:
    """Build a detector that maps (B,3,H,W) RGB in [0,1] to (B,1,H,W) saliency in [0,1].

    Args:
        name: one of ``list_models()``.
        weights: a weight file or a checkpoint; ``"tuned"`` for ``chm`` and ``submodular``; ``"untrained"``
            for fresh parameters. By default a trained model takes the weights that ship with it.
        **options: the model's own, such as ``hard=True`` or ``preset="paper"``. They override stored ones.
            Its class lists them, as in ``help(torchsal.models.CHM)``.
    """
    if name not in MODELS:
        raise ValueError(f"unknown model {name!r}; expected one of {', '.join(list_models())}")
    path = _weights_path(name, weights)
    if path is None:
        return _build(name, options)
    stored = read_weights(path)
    if stored["model"] != name:
        raise ValueError(f"expected weights for {name!r}, but {path} holds weights for {stored['model']!r}")
    model = _build(name, stored["options"] | options)
    state = stored["state_dict"]
    # A constant that the caller sets wins over its stored value.
    if options and MODELS[name].shipped != "trained":
        state = state | _changed_constants(_build(name, stored["options"]), model)
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        reason = " ".join(str(error).split())
        raise ValueError(f"the weights in {path} do not fit {name!r} with these options: {reason}") from None
    return model


def load_model(path: str | PathLike[str], **options: Any) -> nn.Module:
    """Rebuild whichever model a weight file or checkpoint holds.

    Args:
        path: a file written by ``save_weights`` or ``torchsal fit``.
        **options: the model's own options, which override the stored ones.
    """
    return create_model(read_weights(path)["model"], weights=Path(path), **options)


def model_to_resume(model: nn.Module, checkpoint: Path) -> nn.Module:
    """``model``; or the checkpoint's own, if its run began from the same options under earlier defaults."""
    if not checkpoint.exists():
        return model
    stored, recipe = read_weights(checkpoint), cast(tuple[str, dict[str, Any]], model.recipe)
    began = (stored["model"], stored["options"])
    return (
        load_model(checkpoint) if recipe != began == (recipe[0], with_format_1_defaults(*recipe)) else model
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


def _changed_constants(before: nn.Module, after: nn.Module) -> dict[str, Tensor]:
    old, state = paper_parameters(before), after.state_dict()
    changed = [
        name for name, value in paper_parameters(after).items() if not value.equal(old.get(name, -value))
    ]
    return {f"{name}.raw": state[f"{name}.raw"] for name in changed}


def _build(name: str, options: dict[str, Any]) -> nn.Module:
    check_options(name, MODELS[name].build, options)
    model: Any = MODELS[name].build(**options)
    model.recipe = (name, options)  # what a weight file needs to build it again
    accept_format_1_state(model, _build)
    return model.eval()
